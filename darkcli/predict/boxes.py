"""Boxes: the arrays of detections, every conversion between their forms, and their overlap.

The last axis of an array holds one box, either as centre and size (x, y, w, h), which is
Darknet's form, or as corners (x1, y1, x2, y2).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.darknet.shape import Pair
from darkcli.media.fitting import Placement
from darkcli.tensor import Array


class Found(NamedTuple):
    """Detections, from NMS to scoring: a row for each box and class."""

    picture: Array  # its place among several pictures; 0 if there is only one
    class_id: Array
    box: Array  # centre and size as fractions of the upright picture, not clipped
    score: Array

    @classmethod
    def in_one_picture(cls, class_id: Array, box: Array, score: Array) -> Found:
        return cls(np.zeros(len(score), np.int32), class_id, box, score)

    def take(self, rows: Array | slice) -> Found:
        return Found(*(column[rows] for column in self))


class Collector:
    """Joins the detections of one picture after another, at 28 bytes each.

    Arrays for each picture, joined at the end, would leave as much memory again in the heap.
    """

    def __init__(self) -> None:
        self._counts: list[int] = []
        self._class_ids, self._boxes, self._scores = bytearray(), bytearray(), bytearray()

    def add(self, found: Found) -> None:
        self._counts.append(len(found.score))
        self._class_ids += found.class_id.astype(np.int32).tobytes()
        self._boxes += found.box.astype(np.float32).tobytes()
        self._scores += found.score.astype(np.float32).tobytes()

    def found(self) -> Found:
        return Found(
            np.repeat(np.arange(len(self._counts), dtype=np.int32), self._counts),
            np.frombuffer(self._class_ids, np.int32),
            np.frombuffer(self._boxes, np.float32).reshape(-1, 4),
            np.frombuffer(self._scores, np.float32),
        )


def _ends(centre: Array, size: Array) -> tuple[Array, Array]:
    half = size / 2
    return centre - half, centre + half


def to_corners(boxes: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.concatenate(_ends(boxes[..., :2], boxes[..., 2:]), axis=-1)


def to_centres(corners: Array) -> Array:
    low, high = corners[..., :2], corners[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def to_coco(corners: Array) -> Array:
    """COCO's form: the top left corner, and the size."""
    return np.concatenate([corners[..., :2], to_centres(corners)[..., 2:]], axis=-1)


def in_pixels(boxes: Array, picture: Pair) -> Array:
    """Centres and sizes from 0 to 1, as corners in pixels, clipped to the picture."""
    return np.asarray(np.clip(to_corners(boxes.astype(np.float64)), 0, 1) * _sides(picture))


def in_fractions(corners: Array, picture: tuple[float, float]) -> Array:
    """Corners in pixels, as centres and sizes from 0 to 1."""
    return to_centres(corners / _sides(picture))


def _sides(picture: tuple[float, float]) -> Array:
    height, width = picture
    return np.array([width, height, width, height])


def on_picture(boxes: Array, placed: Placement) -> Array:
    """Undo the letterbox or crop. Like Darknet, this does not round an odd margin."""
    covered = (np.array(placed.scaled) / placed.canvas)[::-1].astype(np.float32)
    with np.errstate(all="ignore"):
        return np.hstack([(boxes[:, :2] - (1 - covered) / 2) / covered, boxes[:, 2:] / covered])


def clipped(boxes: Array) -> Array:
    """Centres and sizes from 0 to 1, of the part that lies on the picture."""
    return to_centres(np.clip(np.nan_to_num(to_corners(boxes)), 0, 1))


def covered(corners: Array, cover: Array) -> Array:
    """The fraction of each box that lies under another, all as corners."""
    sides = np.minimum(corners[:, 2:], cover[2:]) - np.maximum(corners[:, :2], cover[:2])
    return np.asarray((np.maximum(sides, 0) / (corners[:, 2:] - corners[:, :2])).prod(axis=1))


def overlap(a: Array, b: Array, penalty: float | None) -> Array:
    """IoU of boxes given as (x, y, w, h) along the first axis, which is quicker for many pairs.

    With a `penalty`, less (squared distance of centres / squared enclosing diagonal) ** penalty.
    """
    (low_a, high_a), (low_b, high_b) = _ends(a[:2], a[2:]), _ends(b[:2], b[2:])
    sides = np.minimum(high_a, high_b)
    sides -= np.maximum(low_a, low_b)
    np.maximum(sides, 0, out=sides)
    common = sides[0] * sides[1]
    union = a[2] * a[3] + b[2] * b[3] - common
    iou: Array = np.divide(common, union, out=np.zeros_like(common), where=union != 0)
    if penalty is not None:
        diagonal = np.square(np.maximum(high_a, high_b) - np.minimum(low_a, low_b)).sum(axis=0)
        distance = np.square(a[:2] - b[:2]).sum(axis=0)
        iou -= np.where(diagonal == 0, 0, (distance / diagonal) ** penalty)
    return iou


def size_overlap(sizes: Array, anchors: Array) -> Array:
    """The IoU of each width and height with each anchor, as if they had the same centre."""
    common = np.minimum(sizes[:, :1], anchors[:, 0]) * np.minimum(sizes[:, 1:], anchors[:, 1])
    union = sizes[:, :1] * sizes[:, 1:] + anchors[:, 0] * anchors[:, 1] - common
    return np.asarray(common / union)
