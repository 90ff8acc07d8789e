"""Average precision, curves and thresholds, as `darknet detector map` computes the first.

Each function takes detections in order of falling score: which are hits, and their scores.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from darkcli.common.records import Record
from darkcli.tensor import Array

_CURVE_STEPS = 100

FEWEST_OBJECTS = 5  # by which the recall of a class or a size can be judged
LEAST_AP, LEAST_RECALL = 0.05, 0.1  # of a class that works


@dataclass(kw_only=True)
class Counts(Record):
    """What is right and wrong among the answers that are kept. A ratio of nothing is None."""

    hits: int
    false_alarms: int
    misses: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, hits: int, kept: int, objects: int) -> Counts:
        return cls(
            hits=hits,
            false_alarms=kept - hits,
            misses=objects - hits,
            precision=hits / kept if kept else None,
            recall=hits / objects if objects else None,
            f1=2 * hits / (kept + objects) if objects else None,
        )


@dataclass(kw_only=True)
class BestThreshold(Counts):
    thresh: float  # the scores above it give the best F1


@dataclass(kw_only=True)
class Curve(Record):
    """Points by rising recall, each with the best precision that goes with at least that recall."""

    recall: list[float]
    precision: list[float]
    score: list[float]  # of the detection with which the recall is reached


def average_precision(hit: Array, objects: int, points: int) -> float:
    """The area under the precision envelope; or with `points`, its mean at so many recalls."""
    envelope = _envelope(hit)
    if not points:
        return float(envelope.sum() / objects)
    recalls = np.arange(1, len(envelope) + 1) / objects
    wanted = np.arange(points) * (1 / (points - 1))  # in this form 3 of 10 falls short of 0.3
    return float(np.append(envelope, 0)[np.searchsorted(recalls, wanted)].mean())


def _envelope(hit: Array) -> Array:
    """For each hit, the best precision from there on."""
    ranks = np.flatnonzero(hit) + 1
    precision = np.arange(1, len(ranks) + 1) / ranks
    return np.maximum.accumulate(precision[::-1])[::-1]


def curve(hit: Array, score: Array, objects: int) -> Curve:
    """A point for each hit; of many, only the last in each hundredth of the recall."""
    counts = np.arange(1, np.count_nonzero(hit) + 1)
    steps = (counts * _CURVE_STEPS - 1) // objects
    kept = np.diff(steps, append=_CURVE_STEPS) > 0
    recall, precision, scores = (
        np.round(column[kept].astype(float), 4).tolist()
        for column in (counts / objects, _envelope(hit), score[hit])
    )
    return Curve(recall=recall, precision=precision, score=scores)


def counts_above(thresh: float, hit: Array, score: Array, objects: int) -> Counts:
    kept = int(np.count_nonzero(score > np.float32(thresh)))
    return Counts.of(int(np.count_nonzero(hit[:kept])), kept, objects)


def best_threshold(hit: Array, score: Array, objects: int, floor: float) -> BestThreshold | None:
    """None if there is no hit. Scores at or under `floor` were never seen."""
    if not hit.any():
        return None
    falling = -score
    kept = np.searchsorted(falling, falling[hit], "right")  # equal scores stay or go together
    hits = np.searchsorted(np.flatnonzero(hit), kept)
    count = int(kept[np.argmax(hits / (kept + objects))])
    below = float(score[count]) if count < len(score) else floor
    thresh = _round_between(below, float(score[count - 1]))
    return BestThreshold(thresh=thresh, **vars(counts_above(thresh, hit, score, objects)))


def _round_between(low: float, high: float) -> float:
    """A short number that a score of `high` is above, and one of `low` is not."""
    for digits in range(2, 10):
        middle = round((low + high) / 2, digits)
        if np.float32(low) <= np.float32(middle) < np.float32(high):
            return middle
    return low


def works(objects: int, hits: int, ap: float) -> bool:
    """A class does not if its AP is next to nothing; or its recall, given objects enough."""
    return ap >= LEAST_AP and (objects < FEWEST_OBJECTS or hits >= LEAST_RECALL * objects)
