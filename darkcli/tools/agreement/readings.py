"""The ways in which converters write a detector's outputs.

A port does not say which it uses. So every reading that its shapes and values allow is listed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from darkcli.darknet.shape import Shape
from darkcli.predict.boxes import to_corners
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS, Outputs
from darkcli.tensor import Array

_FORMS: dict[str, Callable[[Array], Array]] = {  # each gives corners
    "corners": lambda boxes: boxes,
    "centres and sizes": to_corners,
    "corners with y first": lambda boxes: boxes[:, [1, 0, 3, 2]],
    "top left corners and sizes": lambda b: np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]),
}
_SLACK = 0.05  # by which quantisation may put a score outside 0 to 1
_MOST_PARTS = 8  # outputs, among which boxes and scores are sought


class _Table(NamedTuple):
    """Outputs as one array with a row for each box, or some of its columns."""

    names: tuple[str, ...]
    width: int
    transposed: bool = False
    columns: slice = slice(None)

    def __call__(self, outputs: Outputs) -> Array:
        parts = (outputs[name].astype(np.float32, copy=False) for name in self.names)
        w = self.width
        rows = [part.reshape(w, -1).T if self.transposed else part.reshape(-1, w) for part in parts]
        return np.concatenate([part[:, self.columns] for part in rows])

    def part(self, first: int, count: int) -> _Table:
        return self._replace(columns=slice(first, first + count))

    def text(self, columns: object) -> str:
        shape = f"{columns} x N" if self.transposed else f"N x {columns}"
        return f"{', '.join(self.names)} as {shape}"


class Reading(NamedTuple):
    """Where the outputs hold the boxes and the scores, and in what form."""

    text: str
    boxes: _Table
    scores: _Table
    times: _Table | None = None  # an objectness that the scores are multiplied by
    class_ids: _Table | None = None  # if each box has only one score
    objectness: _Table | None = None  # that only has to pass the threshold, as `export` writes it
    first_class: int = 0  # among the `class_ids`
    form: str = "corners"
    in_pixels: bool = False  # of the network's input; or else fractions of it

    def __str__(self) -> str:
        return f"{self.text}; {self.form}, in {'pixels' if self.in_pixels else 'fractions'}"

    @property
    def names(self) -> set[str]:
        """Of the outputs that it reads."""
        return {name for part in self if isinstance(part, _Table) for name in part.names}

    def decoded(self, outputs: Outputs, canvas: Shape, classes: int) -> Outputs:
        """As an exported file has them. A ValueError if the shapes do not allow that."""
        with np.errstate(all="ignore"):
            boxes, scores = _FORMS[self.form](self.boxes(outputs)), self.scores(outputs)
            if len(boxes) != len(scores):
                raise ValueError("the counts of boxes and of scores differ")
            if self.in_pixels:
                boxes = boxes / np.array([canvas.w, canvas.h] * 2, np.float32)
            if self.times:
                scores = scores * self.times(outputs)
        if self.class_ids:
            class_ids = self.class_ids(outputs) - self.first_class
            scores = np.where(class_ids == np.arange(classes), scores, np.float32(0))
        found = {BOXES: boxes[:, None], CONFS: scores}
        return found | {OBJECTNESS: self.objectness(outputs)} if self.objectness else found


def box_readings(outputs: Outputs, canvas: Shape, classes: int, bounded: bool) -> Iterator[Reading]:
    """The commonest first. If `bounded`, the model's scores lie from 0 to 1, as the port's must."""
    for layout in _layouts(outputs, classes):
        scores = layout.decoded(outputs, canvas, classes)[CONFS]
        if not (bounded and np.any((scores < -_SLACK) | (scores > 1 + _SLACK))):
            for in_pixels, form in product((False, True), _FORMS):
                yield layout._replace(form=form, in_pixels=in_pixels)


def _layouts(outputs: Outputs, classes: int) -> Iterator[Reading]:
    corners, confs, count = (np.size(outputs.get(name, ())) for name in (BOXES, CONFS, OBJECTNESS))
    if count and (corners, confs) == (4 * count, classes * count):
        text, objectness = f"{BOXES}, {CONFS} and {OBJECTNESS}", _Table((OBJECTNESS,), 1)
        yield Reading(text, _Table((BOXES,), 4), _Table((CONFS,), classes), objectness=objectness)
    if len(outputs) <= _MOST_PARTS:
        yield from _in_parts(outputs, classes)
    for table in _tables(outputs, 5 + classes):
        text = table.text(f"(4 + objectness + {classes} classes)")
        boxes, scores = table.part(0, 4), table.part(5, classes)
        yield Reading(text, boxes, scores, times=table.part(4, 1))
        # As OpenCV has them.
        yield Reading(f"{text}, the classes already times the objectness", boxes, scores)
    for table in _tables(outputs, 4 + classes):
        text = table.text(f"(4 + {classes} classes)")
        yield Reading(text, table.part(0, 4), table.part(4, classes))
    for text, width, box, score, class_id, first in (
        ("(4 + score + class)", 6, 0, 4, 5, 0),
        ("(sample + 4 + class + score)", 7, 1, 6, 5, 0),
        ("(class from 1 + score + 4)", 6, 2, 1, 0, 1),  # ncnn's Yolov3DetectionOutput
    ):
        for table in _tables(outputs, width):
            boxes, scores, ids = table.part(box, 4), table.part(score, 1), table.part(class_id, 1)
            if _are_classes(ids(outputs) - first, classes):
                yield Reading(table.text(text), boxes, scores, class_ids=ids, first_class=first)


def _in_parts(outputs: Outputs, classes: int) -> Iterator[Reading]:
    """Boxes in one output, and their scores in one or two others."""
    for boxes in (table for table in _tables(outputs, 4) if len(table.names) == 1):
        count = len(boxes(outputs))
        rest = {name: array for name, array in outputs.items() if name not in boxes.names}
        singles = [t for t in _tables(rest, 1) if len(t(outputs)) == count]
        for scores in (t for t in _tables(rest, classes) if len(t(outputs)) == count):
            text = f"{boxes.text(4)} and {scores.text(classes)}"
            yield Reading(text, boxes, scores)
            for times in (t for t in singles if t.names != scores.names):
                yield Reading(f"{text}, times {times.names[0]}", boxes, scores, times)
        for score, class_ids in permutations(singles, 2):
            if _are_classes(class_ids(outputs), classes):
                text = f"a score in {score.names[0]} and a class in {class_ids.names[0]}"
                yield Reading(f"{boxes.text(4)}, {text}", boxes, score, class_ids=class_ids)


def _tables(outputs: Outputs, width: int) -> Iterator[_Table]:
    """Each output that has this many values for each box, and all of those joined: one a head."""
    rows = [name for name, array in outputs.items() if width == 1 or _ends_in(array, width)]
    columns = [name for name, array in outputs.items() if width > 1 and _starts_with(array, width)]
    for names, transposed in ((rows, False), (columns, True)):
        if len(names) > 1 and width > 1:
            yield _Table(tuple(names), width, transposed)
        yield from (_Table((name,), width, transposed) for name in names)


def _ends_in(array: Array, width: int) -> bool:
    return array.shape[-1:] == (width,)


def _starts_with(array: Array, width: int) -> bool:
    sides = [side for side in array.shape if side != 1]
    return len(sides) == 2 and sides[0] == width


def _are_classes(values: Array, classes: int) -> bool:
    """A list of fixed length may be filled up with -1."""
    return bool(np.isin(values, np.arange(-1, classes)).all())
