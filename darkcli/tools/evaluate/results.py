"""Stored detections, from any program, as those of a split's pictures.

`results_file` reads them, and `results_ids` finds their pictures and classes.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from darkcli.common.files import PathLike
from darkcli.common.progress import tracked
from darkcli.common.wording import listed, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, warn
from darkcli.predict.boxes import Found, to_centres, to_corners
from darkcli.tensor import Array
from darkcli.tools.evaluate.results_file import ResultsFile, Table, read_table
from darkcli.tools.evaluate.results_ids import (
    match_category_ids,
    match_classes,
    match_image_ids,
    match_paths,
)

Positions = Mapping[Any, list[int]]  # in the split, for each of the file's pictures that it has


def read_results(path: PathLike, split: Split, names: Names, *, clip: bool = False) -> Found:
    """Read COCO results, Darknet's result.json, or the lines of `detect --json`, of up to 1 GiB.

    A picture that has no results, or failed, stays in the split, so its objects count as missed.
    Pass `clip` for COCO's metric: the last two formats' boxes are then clipped to the picture, as
    `detector valid` would have. The boxes are float64, so that COCO's pixels can be had back.
    """
    file = ResultsFile(os.fspath(path))
    table = read_table(file)
    places: Positions
    if table.is_coco:
        places = match_image_ids(file, table.pictures, split.pictures)
        _require_some(file.path, table, places, split)
        class_ids = match_category_ids(file, table.classes, split.pictures, names)
    else:
        places = _places_of_paths(file.path, table, split)
        _require_some(file.path, table, places, split)
        class_ids = match_classes(file, table.classes, names)
    _warn_of_unmatched(file.path, table, places, split)
    found = _placed(table, places, class_ids)
    if table.is_coco:
        _to_fractions(file.path, found, split)
    _warn_of_units(file.path, found, table.is_coco)
    _warn_of_cut(file.path, found.score)
    if not table.is_coco:
        _warn_of_hidden(file.path, found, names)
    if clip and not table.is_coco:
        return found._replace(box=to_centres(np.clip(to_corners(found.box), 0, 1)))
    return found


def _places_of_paths(file: str, table: Table, split: Split) -> Positions:
    paths = [picture.path for picture in split.pictures]
    listings = defaultdict(list)
    for place, path in enumerate(paths):
        listings[os.path.realpath(path)].append(place)
    matched = match_paths(table.pictures.numbers, paths, file)
    return {path: listings[os.path.realpath(picture)] for path, picture in matched.items()}


def _require_some(file: str, table: Table, places: Positions, split: Split) -> None:
    if table.failed and not table.pictures.numbers:
        path, error = next(iter(table.failed.items()))
        raise DarkcliError(f"every input failed, such as {path}: {short(error, 200)}", file=file)
    if table.pictures.numbers and not places:
        theirs = _title(table, next(iter(table.pictures.numbers)))
        message = f"none of its pictures, such as {theirs}, is one of {split.name}"
        hint = f"those are {split.pictures[0].path} and the like; give the pictures that were run"
        raise DarkcliError(message, hint=hint, file=file)


def _warn_of_unmatched(file: str, table: Table, places: Positions, split: Split) -> None:
    if unknown := [key for key in table.pictures.numbers if key not in places]:
        count = f"{plural(len(unknown), 'picture')} that {split.name} lacks"
        warn(f"{file} has {count}, such as {_title(table, unknown[0])}; those are left out")
    if failed := [path for path in table.failed if path not in table.pictures.numbers]:
        example = f"{short(failed[0], 200)}: {short(table.failed[failed[0]], 200)}"
        warn(f"{file} says that {plural(len(failed), 'input')} failed, such as {example}")
    covered = {place for own in places.values() for place in own}
    absent = [picture for place, picture in enumerate(split.pictures) if place not in covered]
    if table.is_coco:  # which has no entry for a picture where nothing was found
        absent = [picture for picture in absent if picture.counted.any()]
    if absent:
        count = f"{len(absent):,} of {plural(len(split.pictures), 'picture')}"
        objects = plural(sum(int(picture.counted.sum()) for picture in absent), "object")
        warn(f"{file} has nothing for {count}, such as {absent[0].path}; that misses {objects}")


def _title(table: Table, key: Any) -> str:
    return f"image_id {short(str(key))}" if table.is_coco else short(key, 200)


def _placed(table: Table, places: Positions, class_ids: list[int]) -> Found:
    """In the order of the split, as a model's detections are; within a picture, the file's."""
    numbers = np.asarray(table.picture)
    rows = np.argsort(numbers, kind="stable")
    counts = np.bincount(numbers, minlength=len(table.pictures.numbers))
    groups = dict(zip(table.pictures.numbers, np.split(rows, np.cumsum(counts)[:-1])))
    by_place = {place: groups[key] for key, own in places.items() for place in own}
    order = sorted(by_place)
    rows = np.concatenate([rows[:0], *(by_place[place] for place in order)])
    return Found(
        np.repeat(np.array(order, np.int32), np.array([len(by_place[p]) for p in order], int)),
        np.array(class_ids, np.int32)[np.asarray(table.class_)[rows]],
        np.asarray(table.box).reshape(-1, 4)[rows],
        np.asarray(table.score)[rows],
    )


def _to_fractions(file: str, found: Found, split: Split) -> None:
    """Turn COCO's boxes into `xywhn`, in place."""
    sizes, resized = np.ones((len(split.pictures), 2)), []
    for place in tracked(np.unique(found.picture).tolist(), "reading sizes"):
        picture = split.pictures[place]
        sizes[place] = picture.labelled_size
        with suppress(DarkcliError):  # the labels' size will do
            if picture.size != picture.labelled_size:
                resized.append(picture.path)
    if resized:
        count = f"{plural(len(resized), 'picture')}, such as {resized[0]}"
        warn(f"the labels state another size for {count}; the pixels in {file} are taken as theirs")
    boxes = found.box
    if inverted := int(np.count_nonzero((boxes[:, 2:] < 0).any(axis=1))):
        count = plural(inverted, "box", "boxes")
        warn(f"{file} has {count} of negative size; such a box is a false alarm")
        np.maximum(boxes[:, 2:], 0, out=boxes[:, 2:])
    with np.errstate(all="ignore"):
        boxes[:, :2] += boxes[:, 2:] / 2
        boxes[:, :2] /= sizes[found.picture]
        boxes[:, 2:] /= sizes[found.picture]


def _warn_of_cut(file: str, scores: Array) -> None:
    """Unless they were cut, some of 100 scores are under 0.01, and some of fewer under 0.05."""
    if len(scores) and (lowest := scores.min()) >= np.float32(0.01 if len(scores) >= 100 else 0.05):
        warn(
            f"no score in {file} is under {lowest:.2g}, so they seem cut at a threshold, "
            "which makes mAP too low; store them with a threshold of 0.001"
        )


def _warn_of_hidden(file: str, found: Found, names: Names) -> None:
    """Darknet writes no box to result.json whose class has a name that starts with `dont_show`."""
    stored = np.bincount(found.class_id, minlength=len(names))
    absent = (name for name, boxes in zip(names, stored) if name and not boxes)
    if hidden := [name for name in absent if name.startswith("dont_show")]:
        warn(
            f"{file} has no box of {listed(hidden)}: Darknet's result.json leaves out such "
            "classes, which makes mAP too low; store them with names that lack dont_show"
        )


def _warn_of_units(file: str, found: Found, is_coco: bool) -> None:
    """A few boxes may be anywhere, but most have their centre on the picture, and some size."""
    if not len(found.box):
        return
    form = "[left, top, width, height] in pixels" if is_coco else "in fractions of the picture"
    centres, sides = found.box[:, :2], found.box[:, 2:]
    if ((centres < 0) | (centres > 1)).any(axis=1).mean() > 0.1:
        warn(f"many boxes in {file} lie outside their pictures; they should be {form}")
    elif is_coco and (np.abs(centres).max() < 0.02 and sides.max() < 0.02):
        warn(f"all boxes in {file} are specks in the top left corner; they should be {form}")
