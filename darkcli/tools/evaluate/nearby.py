"""Pairing detections with the objects that they may touch, without trying every pair."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from darkcli.predict.boxes import to_corners
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth

PAIRS = 2**18  # of a detection and an object, whose overlaps are held at once


def nearby(
    truth: Truth, found: Found, objects: Array, rows: Array
) -> Iterator[tuple[Array, Array]]:
    """The `rows` of `found` in parts, each with those `objects` of `truth` that it may touch.

    A crowd of detections is halved again and again, by the edge in which they differ most, and
    each half keeps the objects within its bounds, in their order. One that has none is left out.
    """
    if not len(objects) or not len(rows):
        return
    if len(objects) * len(rows) <= PAIRS or len(rows) == 1:
        yield objects, rows
        return
    theirs = to_corners(truth.box[objects])
    ours = np.nan_to_num(to_corners(found.box[rows]))
    edge = np.ptp(np.clip(ours, 0, 1), axis=0).argmax()
    for half in np.array_split(np.argsort(ours[:, edge]), 2):
        low, high = ours[half, :2].min(axis=0), ours[half, 2:].max(axis=0)
        within = ((theirs[:, :2] < high) & (theirs[:, 2:] > low)).all(axis=1)
        yield from nearby(truth, found, objects[within], rows[half])
