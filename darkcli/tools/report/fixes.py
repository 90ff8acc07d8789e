"""The proposed fixes of labels: for each, a crop of its picture and its row of the file."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image

from darkcli.common.text import printable
from darkcli.dataset.fixes_file import HEADER, Fix
from darkcli.dataset.records import LabelledPicture
from darkcli.draw.pictures import open_image
from darkcli.errors import DarkcliError, warn
from darkcli.predict.boxes import to_corners
from darkcli.project.label_paths import PICTURE_FOLDERS
from darkcli.project.splits import split_called
from darkcli.tensor import Array
from darkcli.tools.cures import shell_command
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.report.images import address_within, shrunk
from darkcli.tools.report.page import Facts, FileTitles, class_text, first_within, line_text

_LEAST_BYTES = 12_000  # for one fix, with which its crop can still be judged
_TEXT_BYTES = 1500  # of those, for all but the image
_MOST_NEIGHBOURS = 8
_SURROUNDINGS = 1.8  # a crop's side, in sides of its boxes
_LEAST_SIDE, _LONGEST_SIDE = 64, 480  # pixels


def fix_facts(fixes: Sequence[Fix], pictures: Pictures, title: FileTitles, room: int) -> Facts:
    """As many of the first as fit in `room` bytes."""
    kept = fixes[: room // _LEAST_BYTES]
    places = defaultdict(list)
    for place, fix in enumerate(kept):
        places[fix.picture].append(place)
    labelled = {picture.path: picture for picture in pictures.split.pictures}
    shown = {}
    for path, own in places.items():
        try:
            image = open_image(path, False)
        except DarkcliError as error:
            warn(f"the proposed fixes lack a picture: {error}")
            continue
        for place in own:
            crop = _crop(kept[place], image, labelled[path], pictures, room // len(kept))
            shown[place] = _row(kept[place]) | crop | {"picture": title(path)}
    in_order = first_within((shown[place] for place in sorted(shown)), room)
    return {"header": HEADER, "count": len(fixes), "shown": in_order}


def _row(fix: Fix) -> Facts:
    """Its `id` is the same in every page that proposes the same change."""
    fix = replace(fix, picture=_public_path(fix.picture))
    return {
        "id": sha256(replace(fix, confidence=0).line().encode()).hexdigest()[:16],
        "line": fix.line(),
        "action": fix.action,
        "confidence": fix.confidence,
        "name": line_text(fix.name, 60),
        "old_name": fix.old_name and line_text(fix.old_name, 60),
    }


def _public_path(path: str) -> str:
    """The end that names no folder of the author's, such as valid/images/1.jpg.

    `dataset --apply` finds a picture by its name and checksum. The folders tell it from a copy.
    """
    name, *folders = reversed(Path(path).parts)
    usual = takewhile(lambda own: split_called(own) or own.lower() in PICTURE_FOLDERS, folders)
    return "/".join(reversed([name, *usual]))


def _crop(
    fix: Fix, image: Image.Image, picture: LabelledPicture, pictures: Pictures, room: int
) -> Facts:
    """Its boxes, and the other labels that it shows, are in fractions of the crop."""
    scale = np.tile(image.size, 2)
    new, old = (to_corners(np.array(box)).clip(0, 1) for box in (fix.box, fix.old_box or fix.box))
    frame = _frame_around(new * scale, old * scale, image.size)
    left, top, right, bottom = frame.tolist()

    def in_crop(corners: Array) -> Array:
        return np.asarray((corners * scale - [left, top] * 2) / ([right - left, bottom - top] * 2))

    labels = to_corners(picture.boxes).clip(0, 1)
    others = in_crop(labels)
    in_sight = np.minimum(others[:, 2:], 1 - others[:, :2]).min(axis=1) > 0
    for own in {"add": [], "drop": [old, new]}.get(fix.action, [old]):
        in_sight &= ~np.isclose(labels, own, atol=1e-5).all(axis=1)
    by_distance = np.argsort(abs(others - in_crop(new)).sum(axis=1))
    neighbours = [
        {
            "corners": others[row].round(3).tolist(),
            "text": class_text(pictures.names, int(picture.class_ids[row])),
        }
        for row in by_distance[in_sight[by_distance]][:_MOST_NEIGHBOURS]
    ]
    crop = shrunk(image.crop((left, top, right, bottom)), _LONGEST_SIDE)
    return {
        "image": address_within(crop, room - _TEXT_BYTES),
        "size": crop.size,
        "box": in_crop(new).round(3).tolist(),
        "old_box": fix.old_box and in_crop(old).round(3).tolist(),
        "neighbours": neighbours,
    }


def _frame_around(one: Array, other: Array, size: tuple[int, int]) -> Array:
    """The corners of a square with both boxes in it, moved and cut to lie in the picture."""
    low, high = np.minimum(one[:2], other[:2]), np.maximum(one[2:], other[2:])
    sides = np.minimum(max(_SURROUNDINGS * (high - low).max(), _LEAST_SIDE), size)
    start = np.clip((low + high - sides) / 2, 0, size - sides)
    return np.concatenate([start, start + sides]).round().astype(int)


def apply_facts(given: Sequence[str], folder: str | None) -> Facts:
    """The command that applies the saved file, with the paths `given` as from where it runs.

    That is the project's `folder`, or else where the labelled pictures were given.
    """
    sources = list(takewhile(lambda word: not word.startswith("--"), given))
    first = next(iter(sources), os.curdir)
    home = folder or (first if os.path.isdir(first) else os.path.dirname(first))

    def word(path: str, stand_in: str) -> str:
        whole, start = Path(os.path.abspath(path)), os.path.abspath(home)
        if not whole.is_relative_to(start):
            return stand_in
        return printable(whole.relative_to(start).as_posix())

    words = [word(first, "PICTURES") if len(sources) == 1 else "PICTURES"]
    for own in given[len(sources) :]:
        words.append(own if own.startswith("--") else word(own, words[-1][2:].upper()))
    output = "../fixed" if os.path.isdir(first) else "fixed"  # not among its own pictures
    return {
        "command": shell_command("dataset", *words, "--apply", "fixes.csv", "-o", output),
        "beside": None if folder or os.path.isdir(first) else printable(os.path.basename(first)),
        "in_project": folder is not None,
        "stand_ins": [own for own in words if own in ("PICTURES", "NAMES", "LABELS")],
    }
