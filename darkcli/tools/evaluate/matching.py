"""Which detections are hits, as `darknet detector map` decides it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import overlap
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.nearby import PAIRS, nearby

_FEW = 128  # objects of a group, up to which trying each is quicker than a search


class Matches(NamedTuple):
    """A row for each detection. One that is neither a hit nor ignored is a false alarm."""

    hit: Array
    ignored: Array  # it has no object, but lies on a difficult one or a crowd of its class
    picked: Array  # the row of the object that it picked, though another may have it; or -1


def match(truth: Truth, found: Found, iou: float) -> Matches:
    """Each detection picks the object of its class that it overlaps most, by more than `iou`.

    The best detection to pick an object is a hit. The others get no second choice.
    """
    rows, overlaps = nearest_objects(truth, found, truth.counted)
    picked = np.where(overlaps > iou, rows, -1)
    pickers = np.flatnonzero(picked >= 0)
    pickers = pickers[np.argsort(-found.score[pickers], kind="stable")]
    hit = np.zeros(len(picked), bool)
    hit[pickers[np.unique(picked[pickers], return_index=True)[1]]] = True
    on_uncounted = nearest_objects(truth, found, ~truth.counted)[1] > iou
    return Matches(hit, (picked < 0) & on_uncounted, picked)


def nearest_objects(
    truth: Truth, found: Found, among: Array, any_class: bool = False
) -> tuple[Array, Array]:
    """For each detection, the object in its picture and of its class that it overlaps most.

    Returns the objects' rows, with -1 where it touches none, and the IoUs. `among` masks `truth`.
    """
    keys = _groups(truth, any_class)
    objects = np.flatnonzero(among)[np.argsort(keys[among], kind="stable")]
    keys = keys[objects]
    rows, best = np.full(len(found.score), -1, np.int32), np.zeros(len(found.score), np.float32)
    for first in range(0, len(rows), PAIRS):
        part = Found(*(column[first : first + PAIRS] for column in found))
        wanted = _groups(part, any_class)
        starts = np.searchsorted(keys, wanted)
        counts = np.searchsorted(keys, wanted, "right") - starts
        asking, step = first + np.flatnonzero((counts > 0) & (counts <= _FEW)), 0
        while len(asking):  # each tries its group's first object, then its second, and so on
            tried = objects[starts[asking - first] + step]
            with np.errstate(all="ignore"):
                overlaps = overlap(found.box[asking].T, truth.box[tried].T, None)
            better = overlaps > best[asking]
            rows[asking[better]], best[asking[better]] = tried[better], overlaps[better]
            step += 1
            asking = asking[counts[asking - first] > step]
        crowded = np.flatnonzero(counts > _FEW)
        crowded = crowded[np.argsort(starts[crowded], kind="stable")]
        for group in np.split(crowded, np.unique(starts[crowded], return_index=True)[1])[1:]:
            start, count = starts[group[0]], counts[group[0]]
            for near, own in nearby(truth, found, objects[start : start + count], first + group):
                ious = overlaps_of(truth.box[near], found.box[own])
                best[own] = ious.max(axis=0)
                rows[own] = np.where(best[own] > 0, near[ious.argmax(axis=0)], -1)
    return rows, best


def overlaps_of(objects: Array, boxes: Array) -> Array:
    """IoUs, with a row for each object. A box that is not finite touches nothing."""
    with np.errstate(all="ignore"):
        ious = overlap(objects.T.copy()[..., None], boxes.T.copy()[:, None], None)
    return np.asarray(np.fmax(ious, 0, out=ious))


def _groups(boxes: Truth | Found, any_class: bool) -> Array:
    pictures = boxes.picture.astype(np.int64)
    return pictures if any_class else pictures * 2**32 + boxes.class_id
