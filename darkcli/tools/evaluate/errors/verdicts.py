"""What became of each detection and each object, in the terms of TIDE (Bolya et al., 2020)."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth, rows_by_class
from darkcli.tools.evaluate.errors.neighbours import TOUCHING, Neighbours
from darkcli.tools.evaluate.matching import match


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
        rankings = []
        for rows in rows_by_class(found.class_id, classes):
            ranked = rows[self.kind[rows] != Kind.IGNORED]
            rankings.append(ranked[np.argsort(-found.score[ranked], kind="stable")])
        return rankings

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


def best_for_each(targets: Array, scores: Array, among: Array) -> Array:
    """Of the detections that `among` masks, the row of the best that aims at each object."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return np.asarray(rows[np.unique(targets[rows], return_index=True)[1]])
