"""Labelled pictures as COCO's JSON, with the ids that `detect --format coco` gives."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from darkcli.common.paths import inner_paths
from darkcli.common.progress import tracked
from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import InputError, note
from darkcli.predict.boxes import to_coco, to_corners
from darkcli.predict.formats import ImageIds, category_id, is_coco

if TYPE_CHECKING:
    from darkcli.dataset.records import LabelledPicture

Entry = dict[str, Any]


def coco_document(pictures: Sequence[LabelledPicture], names: Names) -> dict[str, Any]:
    """A picture that is listed twice is written once. A difficult object becomes a crowd."""
    pictures = list({os.path.abspath(picture.path): picture for picture in pictures}.values())
    paths, coco = [picture.path for picture in pictures], is_coco(len(names), names)
    images, annotations = [], []
    rows = list(zip(pictures, _image_ids(paths), inner_paths(paths)))
    for picture, image_id, name in tracked(rows, "reading sizes"):
        width, height = picture.size
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        annotations += _annotations(picture, image_id, coco)
    return {
        "info": {},  # which pycocotools insists on
        "images": images,
        "annotations": [{"id": number, **entry} for number, entry in enumerate(annotations, 1)],
        "categories": [
            {"id": category_id(class_id, coco), "name": name or str(class_id)}
            for class_id, name in enumerate(names)
        ],
    }


def _image_ids(paths: Sequence[str]) -> Sequence[int | str]:
    try:
        return list(map(ImageIds().claim, paths))
    except InputError as error:
        note(f"the images are numbered from 1, since names would give two the id of {error.file}")
        return range(1, len(paths) + 1)


def _annotations(picture: LabelledPicture, image_id: int | str, coco: bool) -> list[Entry]:
    boxes = to_coco(to_corners(picture.boxes) * np.tile(picture.size, 2))
    areas = np.where(np.isnan(picture.areas), boxes[:, 2] * boxes[:, 3], picture.areas)
    columns = (picture.class_ids, boxes.round(3) + 0.0, areas.round(3), picture.counted)
    return [
        {
            "image_id": image_id,
            "category_id": category_id(class_id, coco),
            "bbox": box,
            "area": area,
            "iscrowd": int(not counted),
        }
        for class_id, box, area, counted in zip(*(column.tolist() for column in columns))
    ]
