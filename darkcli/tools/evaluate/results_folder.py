"""A folder of results as text: Darknet's file for each class, or a file for each picture."""

from __future__ import annotations

import os
import re
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import PurePath
from typing import Any

import numpy as np

from darkcli.common.paths import ByEnding
from darkcli.common.progress import tracked
from darkcli.common.text import split_lines
from darkcli.common.wording import listed, plural, short
from darkcli.dataset.classes import LabelError
from darkcli.dataset.coco import as_id
from darkcli.dataset.documents import number, read_document
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, note
from darkcli.predict.boxes import Found, to_centres
from darkcli.project.label_paths import is_of_a_picture
from darkcli.project.names import name_of, read_class_names
from darkcli.project.pictures import files_in
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, nearest_objects
from darkcli.tools.evaluate.results_file import LARGEST, Place, Table
from darkcli.tools.evaluate.results_readings import LEAST_FIT

_OF_A_CLASS = re.compile(r"comp[0-9]_(?:.*_)?det_(?:test|val|train|trainval)_(.+)\.txt")
_BOXES = ("x y w h", "left top right bottom", "left top w h")
_MOST_FRACTION = 2  # a box may reach over the edge; where most have a larger number, all are pixels
_LINE = "a line is a class, four numbers of a box, and a score before or after those"
_NO_SCORE = "Ultralytics writes scores with save_conf=True, and `darkcli detect` with --json"


class ResultsFolder:
    """A `Place` in it is a file's number and a line."""

    def __init__(self, path: str, split: Split) -> None:
        self.path, self._split = path, split
        paths = [own for own in files_in(path, recursive=True) if own.lower().endswith(".txt")]
        self._by_class = [own for own in paths if _OF_A_CLASS.fullmatch(os.path.basename(own))]
        stems = {PurePath(own.path).stem for own in split.pictures}  # one may be called train
        others = [own for own in paths if PurePath(own).stem in stems or is_of_a_picture(own)]
        self._files = self._by_class or others
        if not self._files:
            hint = "name a folder of comp4_det_test_CLASS.txt, or with a .txt for each picture"
            raise DarkcliError("it holds no results as text", hint=hint, file=path)
        self._pictures = {own.path: place for place, own in enumerate(split.pictures)}

    def error(self, place: Place, message: str, hint: str = "") -> DarkcliError:
        return DarkcliError(message, hint=hint, file=self._files[place.number], line=place.offset)

    def table(self) -> Table:
        """While it is read, its `box` holds the five numbers of each line as they come."""
        table = Table(is_sparse=True)
        if self._by_class:
            self._read_classes(table)
        else:
            self._read_pictures(table)
        owners = np.array([self._pictures.get(own, -1) for own in table.pictures.numbers], int)
        owners, numbers = owners[np.asarray(table.picture)], np.reshape(table.box, (-1, 5))
        if self._by_class:  # Darknet counts these pixels from 1, as Pascal VOC does
            scores, boxes = numbers[:, 0], to_centres(numbers[:, 1:] - 1) / self._sizes(owners)
            boxes[:, 2:] = np.maximum(boxes[:, 2:], 0)  # one outside the picture is clipped past 0
        else:
            scores, boxes = self._best_reading(numbers, owners)
        table.box, table.score = array("d", boxes.tobytes()), array("f", scores.tolist())
        return table

    def _read_classes(self, table: Table) -> None:
        """Darknet cuts a picture's name at its first dot."""
        stems = ByEnding(((PurePath(own).stem,), own) for own in self._pictures)
        cut = ByEnding(((PurePath(own).name.split(".")[0],), own) for own in self._pictures)

        @cache
        def picture_of(name: str) -> list[str]:
            return stems.closest([name])[1] or cut.closest([name])[1]

        seen: dict[str, str] = {}
        for index, path in enumerate(tracked(self._files, "reading results")):
            name = _OF_A_CLASS.sub(r"\1", os.path.basename(path))
            if seen.setdefault(name, path) != path:
                message = f"both {seen[name]} and {path} have the boxes of {name}"
                raise DarkcliError(message, hint="keep one run in the folder", file=self.path)
            for place, first, numbers in self._lines(index):
                if not 0 <= numbers[0] <= 1.001:
                    raise self.error(place, f"its score is {numbers[0]:g}, not from 0 to 1")
                picture = self._only(picture_of(first), first, place)
                _add(table, place, picture, (None, name), numbers)

    def _read_pictures(self, table: Table) -> None:
        """The classes' numbers go by a classes.txt in the folder, if there is one."""
        names_file = os.path.join(self.path, "classes.txt")
        names = read_class_names(names_file if os.path.isfile(names_file) else None).names
        pictures = ByEnding(
            (PurePath(os.path.abspath(name)).parts, path)
            for path in self._pictures
            for name in (os.path.splitext(path)[0], path)  # for 1.txt and 1.jpg.txt
        )
        matches = [pictures.closest(PurePath(path[: -len(".txt")]).parts) for path in self._files]
        # Of train/1.txt and valid/1.txt, the one with more of the picture's folders is its own.
        depths: dict[str, int] = {}
        for ending, found in matches:
            for home in map(os.path.dirname, found[:1]):
                depths[home] = max(depths.get(home, 0), len(ending))
        for index, (ending, found) in enumerate(tracked(matches, "reading results")):
            found = [own for own in found if len(ending) >= depths.get(os.path.dirname(own), 0)]
            start = Place(index, 1)
            picture = self._only(found, self._files[index], start)
            if other := table.pictures.places.get(picture):
                message = f"both it and {self._files[other.number]} could be of {picture}"
                raise self.error(start, message, "keep one run in the folder")
            table.pictures.number(picture, start)
            for place, first, numbers in self._lines(index):
                own = as_id(first.removesuffix(".0"))
                key = (own, name_of(names, own)) if isinstance(own, int) else (None, first)
                _add(table, place, picture, key, numbers)

    def _only(self, pictures: list[str], name: str, place: Place) -> str:
        if len(pictures) > 1:
            message = f"{short(name, 200)} could be {listed(pictures, 'or', 3)}"
            raise self.error(place, message, "give the pictures other names")
        return pictures[0] if pictures else name

    def _lines(self, index: int) -> Iterator[tuple[Place, str, list[float]]]:
        """Each has a first column, which may have blanks in it, and five numbers."""
        text = read_document(self._files[index], "results", copies=12)
        for line, content in enumerate(split_lines(text), 1):
            if not (words := content.split()) or words[0].startswith("#"):
                continue
            place = Place(index, line)
            if len(words) < 6 or (len(words) > 6 and words[0].isdigit() and not self._by_class):
                hint = f"{_LINE}; {_NO_SCORE}" if len(words) == 5 else _LINE
                raise self.error(place, f"it has {plural(len(words), 'column')}, not 6", hint)
            try:
                numbers = [number(word.rstrip(","), "a column") for word in words[-5:]]
            except LabelError as error:
                raise self.error(place, error.message) from None
            if max(map(abs, numbers)) > LARGEST:
                raise self.error(place, "it has a vast number in it")
            yield place, " ".join(words[:-5]).rstrip(","), numbers

    def _sizes(self, owners: Array) -> Array:
        """Width, height, width and height for each box; 1 for those of no picture."""
        sizes = np.ones((len(self._split.pictures) + 1, 2))
        for place in tracked(np.unique(owners[owners >= 0]).tolist(), "reading sizes"):
            sizes[place] = self._split.pictures[place].size
        return np.tile(sizes[owners], 2)

    def _best_reading(self, numbers: Array, owners: Array) -> tuple[Array, Array]:
        """The only one that is possible, or the one whose best boxes clearly lie on the labels."""
        readings = dict(self._readings(numbers, owners))
        if not readings:
            message = "no column of its files is a score from 0 to 1 beside a box"
            raise DarkcliError(message, hint=_LINE, file=self.path)
        if len(readings) == 1 or not (owners >= 0).any():
            return next(iter(readings.values()))
        truth = Truth.of(self._split.pictures)
        count = min(int((owners >= 0).sum()), max(int(np.isin(truth.picture, owners).sum()), 1))

        def hits(scores: Array, boxes: Array) -> dict[int, float]:
            rows = np.argsort(np.where(owners >= 0, -scores, 1), kind="stable")[:count]
            best = Found(owners, owners, boxes, scores).take(rows)
            overlaps = nearest_objects(truth, best, truth.picture >= 0, any_class=True)[1]
            return {row: iou for row, iou in zip(rows.tolist(), overlaps.tolist()) if iou > 0.5}

        fits = {title: hits(*reading) for title, reading in readings.items()}
        first, second = sorted(fits, key=lambda title: -sum(fits[title].values()))[:2]
        ours, theirs = fits[first], fits[second]
        wins = sum(iou > theirs.get(row, 0) for row, iou in ours.items())
        losses = sum(iou > ours.get(row, 0) for row, iou in theirs.items())
        if len(ours) < LEAST_FIT * count or wins <= 3 * losses:
            message = f"its lines could be {first} or {second}, and the labels do not settle it"
            hint = "store them as COCO's results, whose fields have names"
            raise DarkcliError(message, hint=hint, file=self.path)
        note(f"{self.path} is read as {first}, since the boxes fit that")
        return readings[first]

    def _readings(self, numbers: Array, owners: Array) -> Iterator[tuple[str, tuple[Array, Array]]]:
        """The title, scores and `xywhn` of each one that the numbers allow."""
        orders = {
            "class {} score": (numbers[:, 4], numbers[:, :4]),
            "class score {}": (numbers[:, 0], numbers[:, 1:]),
        }
        for (order, (scores, box)), form in product(orders.items(), _BOXES):
            if form == "left top w h":
                box = np.hstack([box[:, :2] + box[:, 2:] / 2, box[:, 2:]])
            elif form == "left top right bottom":
                box = to_centres(box)
            # Clipping can turn a box outside the picture inside out, but only a few.
            inverted = (box[:, 2:] < 0).any(axis=1).sum()
            if ((scores >= 0) & (scores <= 1.001)).all() and inverted <= len(box) / 100:
                in_pixels = len(box) and np.median(box.max(axis=1)) > _MOST_FRACTION
                box = np.hstack([box[:, :2], np.maximum(box[:, 2:], 0)])
                title = f"`{order.format(form)}` in {'pixels' if in_pixels else 'fractions'}"
                yield title, (scores, box / self._sizes(owners) if in_pixels else box)


def _add(table: Table, place: Place, picture: str, class_key: Any, numbers: list[float]) -> None:
    table.picture.append(table.pictures.number(picture, place))
    table.class_.append(table.classes.number(class_key, place))
    table.box.extend(numbers)
