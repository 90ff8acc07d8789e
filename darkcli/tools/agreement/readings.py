"""The ways in which converters write a detector's decoded outputs.

An ONNX file does not say which it uses. So every reading that its shapes and values allow is
listed here, and the caller takes the one under which the port agrees best with the model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from darkcli.darknet.shape import Shape
from darkcli.predict.boxes import to_centres
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS
from darkcli.tensor import Array

Outputs = Mapping[str, Array]
Split = Callable[[Outputs], tuple[Array, Array]]  # N x 4 numbers, and N x classes scores

_FORMS: dict[str, Callable[[Array], Array]] = {  # each gives centres and sizes
    "corners": to_centres,
    "centres and sizes": lambda boxes: boxes,
    "corners with y first": lambda boxes: to_centres(boxes[:, [1, 0, 3, 2]]),
    "top left corners and sizes": lambda b: np.hstack([b[:, :2] + b[:, 2:] / 2, b[:, 2:]]),
}
_SLACK = 0.05  # by which quantisation may put a score outside 0 to 1
_MOST_PARTS = 8  # outputs, among which boxes and scores are sought


class Layout(NamedTuple):
    """Where the outputs hold the boxes and the scores."""

    text: str
    split: Split


class Reading(NamedTuple):
    layout: Layout
    form: str
    in_pixels: bool  # of the network's input; or else fractions of it

    def __str__(self) -> str:
        return f"{self.layout.text}; {self.form}, in {'pixels' if self.in_pixels else 'fractions'}"

    def read(self, outputs: Outputs, canvas: Shape) -> tuple[Array, Array]:
        """Centres and sizes as fractions of the network's input, and the scores by class."""
        with np.errstate(all="ignore"):
            numbers, scores = self.layout.split(outputs)
            if len(numbers) != len(scores):
                raise ValueError("the counts of boxes and of scores differ")
            boxes = _FORMS[self.form](numbers)
            if self.in_pixels:
                boxes = boxes / np.array([canvas.w, canvas.h] * 2, np.float32)
        return boxes, scores


def readings(outputs: Outputs, classes: int, bounded: bool, floor: float) -> list[Reading]:
    """The commonest first. If `bounded`, the model's scores lie from 0 to 1, as the port's must.

    Scores up to the `floor` are of no interest.
    """
    found = []
    for layout in _layouts(outputs, classes, floor):
        with np.errstate(all="ignore"):
            _, scores = layout.split(outputs)
        if not (bounded and np.any((scores < -_SLACK) | (scores > 1 + _SLACK))):
            found += [Reading(layout, form, unit) for unit, form in product((False, True), _FORMS)]
    return found


class _Table(NamedTuple):
    """Outputs as one array with a row for each box."""

    names: tuple[str, ...]
    width: int
    transposed: bool = False

    def __call__(self, outputs: Outputs) -> Array:
        parts = (outputs[name].astype(np.float32, copy=False) for name in self.names)
        if self.transposed:
            return np.concatenate([part.reshape(self.width, -1).T for part in parts])
        return np.concatenate([part.reshape(-1, self.width) for part in parts])

    def text(self, columns: object) -> str:
        shape = f"{columns} x N" if self.transposed else f"N x {columns}"
        return f"{', '.join(self.names)} as {shape}"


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


def _layouts(outputs: Outputs, classes: int, floor: float) -> Iterator[Layout]:
    boxes, confs, count = (np.size(outputs.get(name, ())) for name in (BOXES, CONFS, OBJECTNESS))
    if count and (boxes, confs) == (4 * count, classes * count):
        yield Layout(f"{BOXES}, {CONFS} and {OBJECTNESS}", partial(_from_exported, classes, floor))
    if len(outputs) <= _MOST_PARTS:
        yield from _in_parts(outputs, classes)
    for table in _tables(outputs, 5 + classes):
        text = table.text(f"(4 + objectness + {classes} classes)")
        yield Layout(text, partial(_with_objectness, table, True))
        text += ", the classes already times the objectness"  # as OpenCV has them
        yield Layout(text, partial(_with_objectness, table, False))
    for table in _tables(outputs, 4 + classes):
        yield Layout(table.text(f"(4 + {classes} classes)"), partial(_without_objectness, table))
    for text, width, box, score, class_id in (
        ("(4 + score + class)", 6, 0, 4, 5),
        ("(sample + 4 + class + score)", 7, 1, 6, 5),
    ):
        for table in _tables(outputs, width):
            if _are_classes(table(outputs)[:, class_id], classes):
                split = partial(_from_list, table, box, score, class_id, classes)
                yield Layout(table.text(text), split)


def _in_parts(outputs: Outputs, classes: int) -> Iterator[Layout]:
    """Boxes in one output, and their scores in one or two others."""
    for boxes in (table for table in _tables(outputs, 4) if len(table.names) == 1):
        count = len(boxes(outputs))
        rest = {name: array for name, array in outputs.items() if name not in boxes.names}
        singles = [t for t in _tables(rest, 1) if len(t(outputs)) == count]
        for scores in (t for t in _tables(rest, classes) if len(t(outputs)) == count):
            text = f"{boxes.text(4)} and {scores.text(classes)}"
            yield Layout(text, partial(_from_parts, boxes, scores, None))
            for objectness in (t for t in singles if t.names != scores.names):
                product_text = f"{text}, times {objectness.names[0]}"
                yield Layout(product_text, partial(_from_parts, boxes, scores, objectness))
        for score, class_id in permutations(singles, 2):
            if _are_classes(class_id(outputs), classes):
                text = f"{boxes.text(4)}, a score in {score.names[0]}"
                text += f" and a class in {class_id.names[0]}"
                yield Layout(text, partial(_from_lists, boxes, score, class_id, classes))


def _are_classes(values: Array, classes: int) -> bool:
    """A list of fixed length may be filled up with -1."""
    return bool(np.isin(values, np.arange(-1, classes)).all())


def _with_objectness(table: _Table, multiply: bool, outputs: Outputs) -> tuple[Array, Array]:
    rows = table(outputs)
    return rows[:, :4], rows[:, 5:] * rows[:, 4:5] if multiply else rows[:, 5:]


def _without_objectness(table: _Table, outputs: Outputs) -> tuple[Array, Array]:
    rows = table(outputs)
    return rows[:, :4], rows[:, 4:]


def _from_parts(
    boxes: _Table, scores: _Table, objectness: _Table | None, outputs: Outputs
) -> tuple[Array, Array]:
    return boxes(outputs), scores(outputs) * (objectness(outputs) if objectness else 1)


def _from_list(
    table: _Table, box: int, score: int, class_id: int, classes: int, outputs: Outputs
) -> tuple[Array, Array]:
    rows = table(outputs)
    return rows[:, box : box + 4], _by_class(rows[:, [score]], rows[:, [class_id]], classes)


def _from_lists(
    boxes: _Table, score: _Table, class_id: _Table, classes: int, outputs: Outputs
) -> tuple[Array, Array]:
    return boxes(outputs), _by_class(score(outputs), class_id(outputs), classes)


def _by_class(scores: Array, class_ids: Array, classes: int) -> Array:
    return np.where(class_ids == np.arange(classes), scores, np.float32(0))


def _from_exported(classes: int, floor: float, outputs: Outputs) -> tuple[Array, Array]:
    """Where `export` writes an objectness, the scores leave it out, but it has to pass too."""
    boxes, confs = _Table((BOXES,), 4)(outputs), _Table((CONFS,), classes)(outputs)
    return boxes, np.where(outputs[OBJECTNESS].reshape(-1, 1) > floor, confs, np.float32(0))
