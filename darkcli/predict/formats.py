"""Detections in the formats of other tools."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import InputError
from darkcli.media.frames import frame_stem
from darkcli.predict.boxes import in_fractions, to_coco
from darkcli.predict.records import Detection

_UNUSED_COCO_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_IDS = tuple(i for i in range(1, 91) if i not in _UNUSED_COCO_IDS)


def is_coco(classes: int | None, names: Names) -> bool:
    """80 classes, unless their names show them to be others."""
    return classes == 80 and names[:3] in ((), ("person", "bicycle", "car"))


def category_id(class_id: int, coco: bool) -> int:
    return COCO_IDS[class_id] if coco else class_id + 1


def image_id_of(path: str) -> int | str:
    """The number that the file's name is or ends in after `_`, or else that name."""
    stem = PurePath(path).stem
    number = re.fullmatch(r"(?:.*_)?([0-9]{1,18})", stem)
    return int(number[1]) if number else stem


class ImageIds:
    """COCO's `image_id` for each picture of one run. No two pictures get the same."""

    def __init__(self) -> None:
        self._owners: dict[int | str, str] = {}
        self._playing, self._number = "", 0

    def claim_frame(self, path: str, number: int, alone: bool) -> int | str:
        """A frame's number if its video is the only input, and else a name such as clip_000012."""
        if alone:
            return number
        if path != self._playing or number <= self._number:  # one entry for a whole video
            self._take(frame_stem(path, 0), path, "a frame's id starts with its video's name")
        self._playing, self._number = path, number
        return frame_stem(path, number)

    def claim(self, path: str) -> int | str:
        return self._take(image_id_of(path), path, "the id is the number that a name ends in")

    def _take(self, image_id: int | str, path: str, rule: str) -> int | str:
        if image_id in self._owners:
            message = f"its COCO image_id, {image_id}, is already that of {self._owners[image_id]}"
            hint = f"{rule}; rename one, or use another format"
            raise InputError(message, hint=hint, file=path)
        self._owners[image_id] = path
        return image_id


def coco_results(
    image_id: int | str, detections: Sequence[Detection], coco: bool
) -> list[dict[str, Any]]:
    return [
        {
            "image_id": image_id,
            "category_id": category_id(found.class_id, coco),
            "bbox": [round(n, 3) for n in to_coco(np.array(found.xyxy)).tolist()],
            "score": round(found.confidence, 6),
        }
        for found in detections
    ]


def darknet_frame(number: int, path: str, detections: Sequence[Detection]) -> dict[str, Any]:
    """One entry of Darknet's result.json, which leaves out classes named `dont_show...`."""
    keys = ("center_x", "center_y", "width", "height")
    objects = [
        {
            "class_id": found.class_id,
            "name": found.name,
            "relative_coordinates": {key: round(n, 6) for key, n in zip(keys, found.xywhn)},
            "confidence": round(found.confidence, 6),
        }
        for found in detections
        if not (found.name or "").startswith("dont_show")
    ]
    return {"frame_id": number, "filename": path, "objects": objects}


def yolo_labels(detections: Sequence[Detection], width: int, height: int) -> str:
    """`class x y w h` lines. Boxes are clipped, since training refuses any outside the picture."""
    lines = []
    for found in detections:
        box = in_fractions(np.array(found.xyxy), (height, width))
        if box[2] > 0 and box[3] > 0:
            lines.append(f"{label_line(found.class_id, box.tolist())}\n")
    return "".join(lines)


def label_line(class_id: int, xywhn: Sequence[float]) -> str:
    return f"{class_id} {' '.join(f'{n:.6f}' for n in xywhn)}"
