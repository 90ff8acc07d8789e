"""Finding the anchors with which boxes have the highest mean IoU.

Darknet's k-means moves each anchor to the mean of its boxes, which is not where their IoU is best.
This clusters by medians from many starts, and then climbs the mean IoU itself, in whole pixels.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from darkcli.predict.boxes import size_overlap
from darkcli.tensor import Array

_STARTS, _CLIMBED, _ROUNDS = 24, 4, 30
_FOR_STARTS, _FOR_CLIMBING = 4000, 20_000  # boxes, at the most
_MOVES = np.array([move for move in product((-1, 0, 1), repeat=2) if any(move)])


def nearest(sizes: Array, anchors: Array) -> tuple[Array, Array]:
    """For each box, the anchor that it overlaps most, and that IoU."""
    parts = np.array_split(sizes, len(sizes) * len(anchors) // 2**20 + 1)
    tables = (size_overlap(part, anchors) for part in parts)
    found = [(table.argmax(axis=1), table.max(axis=1)) for table in tables]
    owners, overlaps = map(np.concatenate, zip(*found))
    return owners, overlaps


def mean_iou(sizes: Array, anchors: Array) -> float:
    return float(nearest(sizes, anchors)[1].mean())


def search(sizes: Array, count: int, known: Array | None = None) -> Array:
    """`count` whole sizes, the smallest first. The order of the boxes makes no difference.

    `known` anchors are one more start.
    """
    rng, ordered = np.random.default_rng(0), sizes[np.lexsort(sizes.T)]
    many, few = (_sample(ordered, most, rng) for most in (_FOR_CLIMBING, _FOR_STARTS))
    starts = [_medians(few, _spread(few, count, rng)) for _ in range(_STARTS)]
    starts.sort(key=lambda anchors: -mean_iou(many, anchors))
    chosen = starts[:_CLIMBED] if known is None else [*starts[:_CLIMBED], known]
    best = max((_climb(many, anchors) for anchors in chosen), key=lambda a: mean_iou(many, a))
    return np.asarray(best[np.lexsort((best[:, 0], best.prod(axis=1)))])


def _sample(sizes: Array, most: int, rng: np.random.Generator) -> Array:
    return sizes if len(sizes) <= most else sizes[rng.choice(len(sizes), most, replace=False)]


def _spread(sizes: Array, count: int, rng: np.random.Generator) -> Array:
    """As in k-means++, a box that fits badly is the likelier to become the next anchor."""
    anchors = [sizes[rng.integers(len(sizes))]]
    misfit = np.ones(len(sizes))
    while len(anchors) < count:
        misfit = np.minimum(misfit, 1 - size_overlap(sizes, anchors[-1][None])[:, 0])
        odds = misfit**2 + 1e-12
        anchors.append(sizes[rng.choice(len(sizes), p=odds / odds.sum())])
    return np.array(anchors)


def _medians(sizes: Array, anchors: Array) -> Array:
    for _ in range(_ROUNDS):
        before, (owners, _) = anchors.copy(), nearest(sizes, anchors)
        for index in np.unique(owners):
            anchors[index] = np.median(sizes[owners == index], axis=0)
        if np.array_equal(before, anchors):
            break
    return anchors


def _climb(sizes: Array, anchors: Array) -> Array:
    """Move one anchor at a time while that helps, in steps that shrink to a single pixel."""
    anchors = np.maximum(np.rint(anchors), 1)
    overlaps = size_overlap(sizes, anchors)
    for fraction in (0.2, 0.08, 0.03, 0.01):
        for _ in range(_ROUNDS):
            if not sum(_move(sizes, anchors, overlaps, i, fraction) for i in range(len(anchors))):
                break
    return np.asarray(anchors)


def _move(sizes: Array, anchors: Array, overlaps: Array, index: int, fraction: float) -> bool:
    """Changes `anchors` and `overlaps` in place, if a step in some direction is a gain."""
    others = np.delete(overlaps, index, axis=1).max(axis=1, initial=0)
    step = np.maximum(np.rint(fraction * anchors[index]), 1)
    tries = np.maximum(np.vstack([anchors[index], anchors[index] + _MOVES * step]), 1)
    tried = size_overlap(sizes, tries)
    best = int(np.maximum(tried, others[:, None]).sum(axis=0).argmax())
    anchors[index], overlaps[:, index] = tries[best], tried[:, best]
    return best > 0
