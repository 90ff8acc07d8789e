"""What the network finds in one tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from darkcli.media.feed import Feed
from darkcli.predict.boxes import overlap, to_centres, to_corners
from darkcli.predict.decoding import Candidates
from darkcli.predict.detect import find_candidates, survivors
from darkcli.predict.outputs import run_feed
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array

SAME = 0.5  # the IoU over which two boxes show the same object
# Which scores have a say in other boxes must not depend on the threshold. If it did, `detect`
# would give other results than those from which `eval` chose that threshold.
_FLOOR = 0.005
_MOST_VOTERS = 4096  # in a tile. Only an untrained network has more scores above the floor
_PAIRS = 1 << 18  # that are compared at a time


class TileBoxes(NamedTuple):
    """A row for each box and class."""

    class_id: Array
    box: Array  # corners, in pixels of the picture
    score: Array
    votes: Array  # false if it is too faint to be merged with others

    @classmethod
    def joined(cls, parts: Sequence[TileBoxes]) -> TileBoxes:
        return cls(*map(np.concatenate, zip(*parts)))

    def take(self, rows: Array) -> TileBoxes:
        return TileBoxes(*(column[rows] for column in self))


def plain_boxes(
    predictor: Predictor, feed: Feed, thresh: float, nms: float, classes: Sequence[int] | None
) -> tuple[Array, Array, Array]:
    """Class ids, boxes and scores, as without tiles."""
    outputs, placed = run_feed(predictor, feed)
    found = find_candidates(predictor, outputs, placed, thresh)
    _keep_only(found, classes)
    box, cls = survivors(predictor, outputs, found, thresh, nms)
    return cls, found.boxes[box], found.scores[box, cls]


def look(
    predictor: Predictor,
    feed: Feed,
    window: Array,
    thresh: float,
    nms: float,
    classes: Sequence[int] | None,
) -> TileBoxes:
    """Unless `nms` is 0, boxes are clipped to the `window`, and some are under `thresh`."""
    left, top, right, bottom = window.astype(int)
    part = replace(feed, originals=feed.originals[:, top:bottom, left:right])
    if nms:
        seen = _steady_boxes(predictor, part, thresh, nms, classes)
    else:
        cls, boxes, scores = plain_boxes(predictor, part, thresh, nms, classes)
        seen = TileBoxes(cls, to_corners(boxes), scores, np.zeros(len(cls), bool))
    corner, size = window[:2], window[2:] - window[:2]
    seen = seen._replace(box=seen.box * np.tile(size, 2) + np.tile(corner, 2))
    if not nms:
        return seen
    return seen.take(np.flatnonzero((seen.box[:, 2:] > seen.box[:, :2]).all(axis=1)))


def _steady_boxes(
    predictor: Predictor, feed: Feed, thresh: float, nms: float, classes: Sequence[int] | None
) -> TileBoxes:
    """As fractions of the tile. A box that survives NMS becomes the mean of those that it beat.

    One anchor's box jitters with where the object lies on the grid of cells; the mean does less.
    """
    outputs, placed = run_feed(predictor, feed)
    found = find_candidates(predictor, outputs, placed, min(thresh, _FLOOR))
    floor = _floor_of_voters(found.scores)
    _keep_only(found, classes)
    box, cls = survivors(predictor, outputs, found, min(thresh, floor), nms)
    corners = np.clip(np.nan_to_num(to_corners(found.boxes)), 0, 1)
    scores = found.scores[box, cls]
    seen = TileBoxes(cls, corners[box], scores, scores > floor)

    voter, voter_class = np.nonzero(found.scores > floor)
    columns, winners = to_centres(corners).T, np.flatnonzero(seen.votes)
    sums, totals = np.zeros((len(box), 4)), np.zeros(len(box))
    for i, j in same_class_pairs(cls[winners], voter_class):
        agree = overlap(columns[:, box[winners[i]]], columns[:, voter[j]], None) > max(nms, SAME)
        winner, row = winners[i[agree]], voter[j[agree]]
        weight = found.scores[row, cls[winner]].astype(float) ** 2
        np.add.at(sums, winner, weight[:, None] * corners[row])
        np.add.at(totals, winner, weight)
    voted = totals > 0
    seen.box[voted] = sums[voted] / totals[voted, None]
    return seen


def _floor_of_voters(scores: Array) -> float:
    above = scores[scores > _FLOOR]
    if len(above) <= _MOST_VOTERS:
        return _FLOOR
    return float(np.partition(above, -_MOST_VOTERS - 1)[-_MOST_VOTERS - 1])


def _keep_only(found: Candidates, classes: Sequence[int] | None) -> None:
    if classes is not None:
        found.scores[:, ~np.isin(np.arange(found.scores.shape[1]), classes)] = 0


def same_class_pairs(first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    """The rows of `first` and of `second` whose class ids are equal, some at a time."""
    step = max(1, _PAIRS // max(len(second), 1))
    for start in range(0, len(first), step):
        i, j = np.nonzero(first[start : start + step, None] == second)
        yield start + i, j
