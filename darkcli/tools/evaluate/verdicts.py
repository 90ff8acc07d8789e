"""What became of each detection and each object, in the terms of TIDE (Bolya et al., 2020).

`judge` decides it from the objects under each detection, and `draw_verdicts` shows it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.draw.boxes import Mark, draw_marks, with_key
from darkcli.draw.folders import DrawingFolder, draw_each
from darkcli.predict.boxes import Found, covered, in_pixels, to_corners
from darkcli.predict.thresholds import Thresholds, above
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import (
    Truth,
    by_score,
    match,
    nearby,
    overlaps_of,
    rows_by_class,
)
from darkcli.tools.evaluate.records import ClassName

TOUCHING = 0.1  # the IoU up to which a box has nothing to do with an object
SAME = 0.5  # the IoU over which two boxes are of one object

# Blue, yellow and red of three lightnesses stay apart with every kind of colour blindness.
# Those that come first lie on top.
COLOURS = {
    "missed": (255, 235, 60),
    "false alarm": (215, 45, 0),
    "hit": (50, 160, 255),
    "ignored": (110, 110, 110),
}


class Neighbours(NamedTuple):
    """A row for each detection. Objects are rows of the truth, or -1 where it touches none."""

    own: Array  # the counted object of its class that it overlaps most
    own_iou: Array
    nearest: Array  # the same of any class
    nearest_iou: Array
    excused: Array  # it fits a difficult object or a crowd, or lies within one of its class


def find_neighbours(truth: Truth, found: Found, iou: float) -> Neighbours:
    """All at once, since the overlaps are most of the work of finding errors."""
    own, nearest = np.full((2, len(found.score)), -1, np.int32)
    own_iou, nearest_iou = np.zeros((2, len(found.score)), np.float32)
    excused = np.zeros(len(found.score), bool)
    for objects, rows in by_picture(truth, found):
        boxes, counted = found.box[rows], truth.counted[objects]
        ious = overlaps_of(truth.box[objects], boxes)
        same_class = truth.class_id[objects, None] == found.class_id[rows]
        for i in np.flatnonzero(~counted).tolist():
            with np.errstate(all="ignore"):
                inside = covered(to_corners(boxes), to_corners(truth.box[objects[i]]))
            excused[rows] |= (ious[i] > SAME) | (
                same_class[i] & ((inside > SAME) | (ious[i] > iou))
            )
            ious[i] = 0
        nearest[rows], nearest_iou[rows] = objects[ious.argmax(axis=0)], ious.max(axis=0)
        ious *= same_class
        own[rows], own_iou[rows] = objects[ious.argmax(axis=0)], ious.max(axis=0)
    own[own_iou == 0], nearest[nearest_iou == 0] = -1, -1
    return Neighbours(own, own_iou, nearest, nearest_iou, excused)


def by_picture(truth: Truth | Found, found: Truth | Found) -> Iterator[tuple[Array, Array]]:
    """The rows of a picture's objects and of its detections; a crowded one comes in parts."""
    objects, rows = (np.argsort(boxes.picture, kind="stable") for boxes in (truth, found))
    pictures, firsts = np.unique(truth.picture[objects], return_index=True)
    spans = np.searchsorted(found.picture[rows], pictures[:, None] + [0, 1])
    for own, (start, end) in zip(np.split(objects, firsts[1:]), spans.tolist()):
        yield from nearby(truth, found, own, rows[start:end])


class Kind(IntEnum):
    """Of a detection. The first five are the false alarms."""

    WRONG_CLASS = 0
    LOOSE_BOX = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4
    HIT = 5
    IGNORED = 6  # it lies on a difficult object or a crowd


class Verdicts(NamedTuple):
    """A row for each detection. None depends on a weaker one, so they hold at every threshold."""

    kind: Array
    target: Array  # the row of the object that it found or aimed at, or -1

    @property
    def false_alarm(self) -> Array:
        return np.asarray(self.kind < Kind.HIT)

    def take(self, rows: Array) -> Verdicts:
        return Verdicts(self.kind[rows], self.target[rows])

    def rankings(self, found: Found, classes: int) -> list[Array]:
        """For each class, the rows of its hits and false alarms, by falling score."""
        by_class = rows_by_class(found.class_id, classes)
        return [by_score(found, rows[self.kind[rows] != Kind.IGNORED]) for rows in by_class]

    def missed(self, truth: Truth) -> Array:
        """Which objects had to be found, and were not."""
        missed = truth.counted.copy()
        missed[self.target[self.kind == Kind.HIT]] = False
        return missed


def judge(truth: Truth, found: Found, near: Neighbours, iou: float) -> Verdicts:
    on_own, hit = near.own_iou > iou, np.zeros(len(found.score), bool)
    hit[on_own] = match(truth, found.take(on_own), iou).hit
    tests = {  # the first that holds decides
        Kind.HIT: hit,
        Kind.IGNORED: near.excused,
        Kind.LOOSE_BOX: (near.own_iou > TOUCHING) & ~on_own,
        Kind.WRONG_CLASS: (near.nearest_iou > iou) & (near.nearest_iou > near.own_iou),
        Kind.DUPLICATE: on_own,
        Kind.BOTH: near.nearest_iou > TOUCHING,
    }
    kind = np.select(list(tests.values()), list(map(np.int8, tests)), np.int8(Kind.BACKGROUND))
    other_class = np.isin(kind, (Kind.WRONG_CLASS, Kind.BOTH))
    return Verdicts(kind, np.where(other_class, near.nearest, near.own))


def by_verdict(
    truth: Truth, found: Found, iou: float, thresh: Thresholds
) -> dict[str, tuple[Truth | Found, Array]]:
    """For each key of COLOURS, some boxes, and the rows of those that have that verdict."""
    kept = found.take(by_score(found, np.flatnonzero(above(found, thresh))))
    verdicts = judge(truth, kept, find_neighbours(truth, kept, iou), iou)
    return {
        "missed": (truth, np.flatnonzero(verdicts.missed(truth))),
        "false alarm": (kept, np.flatnonzero(verdicts.false_alarm)),
        "hit": (kept, np.flatnonzero(verdicts.kind == Kind.HIT)),
        "ignored": (truth, np.flatnonzero(~truth.counted)),
    }


def draw_verdicts(
    split: Split,
    names: Names,
    truth: Truth,
    found: Found,
    folder: DrawingFolder,
    *,
    iou: float,
    thresh: Thresholds,
) -> None:
    """Every picture is drawn, with a key below it. A found object shows only its detection."""
    groups = by_verdict(truth, found, iou, thresh)
    places = {picture.path: place for place, picture in enumerate(split.pictures)}

    def draw(path: str, image: Image.Image) -> Image.Image:
        marks, counts = [], Counter[str]()
        for verdict, (boxes, rows) in groups.items():
            for row in rows[boxes.picture[rows] == places[path]].tolist():
                marks.append(_mark(boxes, row, names, verdict, image))
                counts[verdict] += 1
        shown = [verdict for verdict in COLOURS if counts[verdict] or verdict != "ignored"]
        key = [(f"{verdict} {counts[verdict]:,}", COLOURS[verdict]) for verdict in shown]
        _outline(image, marks)
        return with_key(draw_marks(image, marks), key)

    draw_each(list(places), folder, draw)


def _outline(image: Image.Image, marks: list[Mark]) -> None:
    """A dark edge around each miss, whose light colour would be lost on a light picture."""
    pen = ImageDraw.Draw(image)
    for mark in marks:
        if mark.colour == COLOURS["missed"]:
            x1, y1, x2, y2 = map(round, mark.xyxy)
            pen.rectangle((x1 - 1, y1 - 1, x2, y2), outline="black")


def _mark(boxes: Truth | Found, row: int, names: Names, verdict: str, image: Image.Image) -> Mark:
    x1, y1, x2, y2 = in_pixels(boxes.box[row], (image.height, image.width)).tolist()
    if verdict == "false alarm":  # it may be the very box of a hit, with another class
        gap = max(1, round(max(image.size) / 350))
        x1, y1, x2, y2 = x1 - gap, y1 - gap, x2 + gap, y2 + gap
    text = str(ClassName.of(names, boxes.class_id[row]))[:40]
    if isinstance(boxes, Found):
        text += f" {boxes.score[row]:.2f}"
    return Mark((x1, y1, x2, y2), text, COLOURS[verdict], "")
