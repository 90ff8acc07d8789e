"""Stored detections, from any program, as those of a split's pictures.

`results_file` and `results_folder` read them, and `results_ids` finds their pictures and classes.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from decimal import ROUND_FLOOR, Context
from functools import cached_property, partial
from typing import Any

import numpy as np

from darkcli.common.files import PathLike
from darkcli.common.progress import tracked
from darkcli.common.wording import listed, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import LEFT_OUT
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.boxes import Found, to_centres, to_corners
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, nearest_objects
from darkcli.tools.evaluate.results_file import ResultsFile, Table, read_table
from darkcli.tools.evaluate.results_folder import ResultsFolder
from darkcli.tools.evaluate.results_ids import (
    match_category_ids,
    match_classes,
    match_image_ids,
    match_paths,
)
from darkcli.tools.evaluate.results_readings import Reading, belong_elsewhere, choose

_BEST = 5000  # boxes, by which readings are judged

Positions = Mapping[Any, list[int]]  # in the split, for each of the file's pictures that it has
Sizes = Mapping[int, tuple[float, float]]  # width and height, by place in the split


def read_results(path: PathLike, split: Split, names: Names, *, clip: bool = False) -> Found:
    """Read COCO results, Darknet's result.json, the lines of `detect --json`, or a folder of text.

    A picture that has no results, or failed, stays in the split, so its objects count as missed.
    Pass `clip` for COCO's metric: the other formats' boxes are then clipped to the picture, as
    `detector valid` would have. The boxes are float64, so that COCO's pixels can be had back.
    """
    split.require_boxes()
    path = os.fspath(path)
    file = ResultsFolder(path, split) if os.path.isdir(path) else ResultsFile(path)
    table = file.table() if isinstance(file, ResultsFolder) else read_table(file)
    trial = _Trial(table, split)
    places: Positions
    if table.has_paths or isinstance(file, ResultsFolder):
        places = _places_of_paths(file.path, table, split)
    else:
        places = match_image_ids(file, table.pictures, split.pictures, trial.fit)
        _refuse_shuffled(file.path, trial, places, split)
    _require_some(file.path, table, places, split)
    sizes = _sizes(file.path, split, places, trial) if table.is_coco else None
    if table.is_coco and isinstance(file, ResultsFile):
        fit = partial(trial.fit_of_categories, places, sizes)
        class_ids = match_category_ids(file, table.classes, split.pictures, names, fit)
    else:
        class_ids = match_classes(file, list(table.classes.places.items()), names)
    _warn_of_unmatched(file.path, table, places, split)
    found = _placed(table, places, class_ids)
    if LEFT_OUT in class_ids:
        others = [
            name for (_, name), own in zip(table.classes.numbers, class_ids) if own == LEFT_OUT
        ]
        note(f"left out the boxes of classes that the labels lack: {listed(others, limit=3)}")
        found = found.take(found.class_id != LEFT_OUT)
    if sizes is not None:
        if inverted := int(np.count_nonzero((found.box[:, 2:] < 0).any(axis=1))):
            count = plural(inverted, "box", "boxes")
            warn(f"{file.path} has {count} of negative size; such a box is a false alarm")
        found = found._replace(box=_in_fractions(found.box, found.picture, sizes))
    _warn_of_cut(file.path, found.score)
    if not table.is_sparse:
        _warn_of_hidden(file.path, found, names)
    if clip and not table.is_coco:
        return found._replace(box=to_centres(np.clip(to_corners(found.box), 0, 1)))
    return found


class _Trial:
    """How a COCO file's best boxes lie on the labels under one reading of it, as a `Fit`."""

    def __init__(self, table: Table, split: Split) -> None:
        self._table, self._split = table, split

    @cached_property
    def best(self) -> Found:
        """In the file's own terms."""
        table = self._table
        columns = table.picture, table.class_, np.reshape(table.box, (-1, 4)), table.score
        rows = np.argsort(-np.asarray(table.score), kind="stable")[:_BEST]
        return Found(*map(np.asarray, columns)).take(rows)

    def owners(self, places: Positions) -> Array:
        """The place in the split of each of the best boxes, or -1."""
        own = [places[key][0] if key in places else -1 for key in self._table.pictures.numbers]
        return np.asarray(np.array(own, int)[self.best.picture])

    def fit(self, places: Positions, sizes: Sizes | None = None, ids: Array | None = None) -> Array:
        """Without the class `ids` of the file's categories, a label of any class will do."""
        best, pictures = self.best, self._split.pictures
        owners = self.owners(places)
        if sizes is None:
            sizes = {}
            for place in set(owners.tolist()) - {-1}:
                with suppress(DarkcliError):  # it may be no picture that the file means
                    sizes[place] = pictures[place].labelled_size
        class_ids = best.class_id if ids is None else ids[best.class_id]
        found = Found(owners, class_ids, _in_fractions(best.box, owners, sizes), best.score)
        truth = Truth.of(pictures)
        overlaps = nearest_objects(truth, found, truth.picture >= 0, any_class=ids is None)[1]
        return np.asarray(best.score * (overlaps > 0.5) / (best.score[owners >= 0].sum() or 1))

    def fit_of_categories(
        self, places: Positions, sizes: Sizes | None, meanings: Mapping[Any, int]
    ) -> Array:
        ids = [meanings[key] for key, _ in self._table.classes.numbers]
        return self.fit(places, sizes, np.array(ids, int))


def _refuse_shuffled(file: str, trial: _Trial, places: Positions, split: Split) -> None:
    misses = places and trial.fit(places).sum() < 0.5
    if misses and belong_elsewhere(trial.best, trial.owners(places), split):
        message = "its image_ids seem to be mixed up: each one's boxes fit another picture's labels"
        hint = 'give each entry the "file_name" of its picture, or give as the labels '
        hint += "the COCO file that these ids come from"
        raise DarkcliError(message, hint=hint, file=file)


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
    if table.is_sparse:
        absent = [picture for picture in absent if picture.counted.any()]
    if absent:
        count = f"{len(absent):,} of {plural(len(split.pictures), 'picture')}"
        objects = plural(sum(int(picture.counted.sum()) for picture in absent), "object")
        warn(f"{file} has nothing for {count}, such as {absent[0].path}; that misses {objects}")


def _title(table: Table, key: Any) -> str:
    return short(key, 200) if table.has_paths else f"image_id {short(str(key))}"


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


def _sizes(file: str, split: Split, places: Positions, trial: _Trial) -> Sizes:
    """What COCO's pixels count in, which is in doubt if pictures were resized after labelling."""
    labelled, real = {}, {}
    for place in tracked(sorted({p for own in places.values() for p in own}), "reading sizes"):
        labelled[place] = real[place] = split.pictures[place].labelled_size
        with suppress(DarkcliError):  # the labels' size will do
            real[place] = split.pictures[place].size
    readings = Reading("the labels' sizes", labelled), Reading("the pictures' sizes", real)
    hint = "state the pictures' real sizes in the labels, and scale their boxes to them"
    return choose(file, "bbox", readings, partial(trial.fit, places), hint).meanings


def _in_fractions(boxes: Array, owners: Array, sizes: Sizes) -> Array:
    """COCO's boxes as `xywhn`; NaN where the size of their picture is not known."""
    places, rows = np.unique(owners, return_inverse=True)
    known = [sizes.get(place, (np.nan, np.nan)) for place in places.tolist()]
    sides = np.maximum(boxes[:, 2:], 0)
    with np.errstate(all="ignore"):
        units = np.tile(np.reshape(known, (-1, 2)), 2)[rows]
        return np.asarray(np.hstack([boxes[:, :2] + sides / 2, sides]) / units)


def _warn_of_cut(file: str, scores: Array) -> None:
    """Unless they were cut, some of 100 scores are under 0.01, and some of fewer under 0.05."""
    if len(scores) and (lowest := scores.min()) >= np.float32(0.01 if len(scores) >= 100 else 0.05):
        floor = Context(prec=2, rounding=ROUND_FLOOR).create_decimal(str(lowest))
        warn(
            f"no score in {file} is under {floor}, so they seem cut at a threshold, "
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
