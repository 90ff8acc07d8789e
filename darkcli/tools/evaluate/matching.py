"""Which detections are hits, as `darknet detector map` decides it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from darkcli.dataset.records import LabelledPicture
from darkcli.predict.boxes import Found, overlap, to_corners
from darkcli.tensor import Array

_FEW = 128  # objects of a group, up to which trying each is quicker than a search

PAIRS = 2**18  # of a detection and an object, whose overlaps are held at once


class Truth(NamedTuple):
    """The labelled objects of a split, in the same terms as `Found`."""

    picture: Array
    class_id: Array
    box: Array
    counted: Array  # false for a difficult object or a crowd, which need not be found

    @classmethod
    def of(cls, pictures: Sequence[LabelledPicture]) -> Truth:
        counts = [len(picture.class_ids) for picture in pictures]
        return cls(
            np.repeat(np.arange(len(pictures)), counts),
            np.concatenate([picture.class_ids for picture in pictures]),
            np.concatenate([picture.boxes for picture in pictures]).astype(np.float32),
            np.concatenate([picture.counted for picture in pictures]),
        )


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
    hit = np.zeros(len(picked), bool)
    hit[best_for_each(picked, found.score, picked >= 0)] = True
    on_uncounted = nearest_objects(truth, found, ~truth.counted)[1] > iou
    return Matches(hit, (picked < 0) & on_uncounted, picked)


def best_for_each(targets: Array, scores: Array, among: Array) -> Array:
    """Of the detections that `among` masks, the row of the best that aims at each object."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return np.asarray(rows[np.unique(targets[rows], return_index=True)[1]])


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
        part = found.take(slice(first, first + PAIRS))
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


def nearby(
    truth: Truth | Found, found: Truth | Found, objects: Array, rows: Array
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


def rows_by_class(class_ids: Array, count: int) -> list[Array]:
    """For each of at least `count` classes, its rows in their order."""
    sizes = np.bincount(class_ids, minlength=count)
    rows = np.argsort(class_ids.astype(np.min_scalar_type(len(sizes))), kind="stable")
    return np.split(rows, np.cumsum(sizes)[:-1])


def by_score(found: Found, rows: Array) -> Array:
    """These rows, by falling score."""
    return np.asarray(rows[np.argsort(-found.score[rows], kind="stable")])
