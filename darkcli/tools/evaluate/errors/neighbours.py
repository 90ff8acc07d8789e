"""The objects that lie under each detection."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import covered, to_corners
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.matching import overlaps_of
from darkcli.tools.evaluate.nearby import nearby

TOUCHING = 0.1  # the IoU up to which a box has nothing to do with an object
SAME = 0.5  # the IoU over which two boxes are of one object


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
    for objects, rows in _by_picture(truth, found):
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


def _by_picture(truth: Truth, found: Found) -> Iterator[tuple[Array, Array]]:
    """The rows of a picture's objects and of its detections; a crowded one comes in parts."""
    objects, rows = (np.argsort(boxes.picture, kind="stable") for boxes in (truth, found))
    pictures, firsts = np.unique(truth.picture[objects], return_index=True)
    spans = np.searchsorted(found.picture[rows], pictures[:, None] + [0, 1])
    for own, (start, end) in zip(np.split(objects, firsts[1:]), spans.tolist()):
        yield from nearby(truth, found, own, rows[start:end])
