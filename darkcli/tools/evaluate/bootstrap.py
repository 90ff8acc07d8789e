"""What is owed to chance: of one model's lead over another, and of the F1 at the best threshold.

The pictures are drawn again and again with replacement, and each draw is scored.
A draw is a weight for each picture: how many times it was drawn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import Found
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Matches, Truth, by_score, match, rows_by_class
from darkcli.tools.evaluate.records import Lead

RESAMPLES = 1000
_SEED = 0
_COCO_IOUS = np.linspace(0.5, 0.95, 10).tolist()
_ROWS = 2048  # of weights that are summed at once; so few that the sum fits 16 bits
_CHOICES = 200  # draws in which every class chooses a threshold
_PART = 2**15  # detections that are counted at once, since a copy of all would double the memory
_FEWEST_PICTURES = 6  # from which the draws tell anything
_GROUPS = 500  # more pictures are drawn in so many groups, for the F1 to expect
_STEPS = 100  # thresholds that each draw tries, evenly spaced; and as many again among the hits


def lead(
    truth: Truth,
    best: Found,
    second: Found,
    classes: int,
    pictures: int,
    *,
    iou: float,
    points: int,
    coco_lead: float | None = None,
) -> Lead:
    """The lead of `best` in Darknet's mAP.

    For COCO's mAP, give the difference of the two as `coco_lead`; `iou` and `points` are then
    unused. That is the lead, and only the interval around it is an estimate: it comes from the mean
    AP at COCO's ten IoUs, by Darknet's matching, of each class's better detections.
    """
    weights = draw_weights(pictures)
    if coco_lead is None:
        ours, theirs = (summed_aps(truth, own, weights, iou, points) for own in (best, second))
        return _interval((ours - theirs) / classes, pictures)
    ours, theirs = (_near_coco_map(truth, own, weights) for own in (best, second))
    leads = ours - theirs
    return _interval(leads - leads[0] + coco_lead, pictures)


def _near_coco_map(truth: Truth, found: Found, weights: Array) -> Array:
    """Past ten detections for each object, a hit moves AP little but takes most of the time."""
    objects, kept = _objects(truth, weights), []
    by_class = rows_by_class(found.class_id, max(objects) + 1)
    for class_id, counts in objects.items():
        kept.append(by_score(found, by_class[class_id])[: 100 + 10 * int(counts[0])].copy())
    found = found.take(np.concatenate(kept))
    sums = np.mean([summed_aps(truth, found, weights, iou, 0) for iou in _COCO_IOUS], axis=0)
    return np.asarray(sums / np.maximum(sum(counts > 0 for counts in objects.values()), 1))


def lead_of_hits(best: Array, second: Array) -> Lead:
    """The lead in top-1, from whether each of two classifiers is right about each picture."""
    weights = draw_weights(len(best))
    won = _total(weights, np.flatnonzero(np.greater(best, second)))
    lost = _total(weights, np.flatnonzero(np.less(best, second)))
    return _interval((won - lost) / len(best), len(best))


def expected_f1(truth: Truth, found: Found, pictures: int, iou: float) -> float | None:
    """The F1 that the best threshold will have on new pictures. None if these are too few to tell.

    Each draw chooses its own best threshold, which is counted on the pictures that it left out.
    """
    matches, owners = match(truth, found, iou), truth.picture[truth.counted]
    if len(np.unique(owners)) < _FEWEST_PICTURES or not matches.hit.any():
        return None
    groups = min(pictures, _GROUPS)
    tally = _tally(found, matches, ~matches.ignored, owners, groups)
    draws = draw_weights(groups)[:, 1:]
    return float(_f1(tally.left_out(tally.choose(draws), draws).sum(axis=1)))


def lead_by_class(
    truth: Truth, found: Found, class_ids: list[int], pictures: int, iou: float
) -> Lead:
    """The lead in F1, on new pictures, of these classes' own thresholds over one for all.

    Each draw chooses both, and they are counted on the pictures that it left out. The interval
    comes from drawing those counts again. The other classes keep the threshold for all.
    """
    matches, groups = match(truth, found, iou), min(pictures, _GROUPS)
    weights = draw_weights(groups)
    draws = weights[:, 1 : 1 + _CHOICES]

    def tally(classes: Array | int, thresholds: Array | None = None) -> _Tally:
        rows = np.isin(found.class_id, classes) & ~matches.ignored
        owners = truth.picture[np.isin(truth.class_id, classes) & truth.counted]
        return _tally(found, matches, rows, owners, groups, thresholds)

    classes = np.union1d(found.class_id, truth.class_id)
    whole = tally(classes)
    chosen = whole.choose(draws)
    one = whole.left_out(chosen, draws)
    each = tally(np.setdiff1d(classes, class_ids), whole.thresholds).left_out(chosen, draws)
    for own in map(tally, class_ids):
        each += own.left_out(own.choose(draws), draws)
    return _interval(_f1(each @ weights) - _f1(one @ weights), pictures)


class _Tally(NamedTuple):
    """A row for each group of pictures, and a column for each of the rising thresholds."""

    thresholds: Array
    hits: Array
    totals: Array  # the kept boxes and the objects together

    def choose(self, draws: Array) -> Array:
        """For each draw, the column of its best threshold; of equally good, the one halfway."""
        weights = draws.T.astype(float)
        f1 = _f1((weights @ self.hits, weights @ self.totals))
        best = np.where(f1 == f1.max(axis=1, keepdims=True), self.thresholds, np.nan)
        middle = (np.nanmin(best, axis=1) + np.nanmax(best, axis=1)) / 2
        return np.asarray(np.nanargmin(np.abs(best - middle[:, None]), axis=1))

    def left_out(self, chosen: Array, draws: Array) -> Array:
        """Each group's hits, and its totals, summed over the draws that left it out."""
        counts = self.hits, self.totals
        return np.array([(own[:, chosen] * (draws == 0)).sum(axis=1) for own in counts])


def _tally(
    found: Found,
    matches: Matches,
    among: Array,
    owners: Array,
    groups: int,
    thresholds: Array | None = None,
) -> _Tally:
    """Of the detections that `among` masks, and of objects in the pictures `owners`."""
    hits = found.take(matches.hit & among)
    if thresholds is None:
        steps = np.linspace(0, 1, _STEPS + 1)
        thresholds = np.union1d(steps, np.quantile(hits.score, steps))
    totals = np.bincount(owners % groups, minlength=groups)[:, None] + np.zeros(len(thresholds))
    rows = np.flatnonzero(among)
    for first in range(0, len(rows), _PART):
        totals += _above(thresholds, found.take(rows[first : first + _PART]), groups)
    return _Tally(thresholds, _above(thresholds, hits, groups), totals)


def _f1(counts: Array | tuple[Array, Array]) -> Array:
    hits, totals = counts
    return np.asarray(2 * hits / np.maximum(totals, 1))


def _above(thresholds: Array, found: Found, groups: int) -> Array:
    """For each group of pictures and each of the rising thresholds, how many scores exceed it."""
    counts = np.zeros((groups, len(thresholds) + 1))
    np.add.at(counts, (found.picture % groups, np.searchsorted(thresholds, found.score)), 1)
    return np.asarray(counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1)[:, :-1])


def draw_weights(pictures: int) -> Array:
    """A row for each picture and a column for each draw. The first column is the split itself."""
    random = np.random.default_rng(_SEED)
    weights = np.ones((1 + RESAMPLES, pictures), np.uint8)
    for draw in weights[1:]:
        draw[:] = np.bincount(random.integers(pictures, size=pictures), minlength=pictures)
    return np.ascontiguousarray(weights.T)


def summed_aps(truth: Truth, found: Found, weights: Array, iou: float, points: int) -> Array:
    """For each draw, the sum of the classes' APs."""
    matches, total = match(truth, found, iou), np.zeros(weights.shape[1])
    by_class = rows_by_class(found.class_id, int(truth.class_id.max(initial=0)) + 1)
    for class_id, objects in _objects(truth, weights).items():
        rows = by_class[class_id]
        rows = by_score(found, rows[~matches.ignored[rows]])
        total += _ap(found.picture[rows], matches.hit[rows], objects, weights, points)
    return total


def _objects(truth: Truth, weights: Array) -> dict[int, Array]:
    """How many objects each draw has, for each class that has any."""
    class_ids, owners = truth.class_id[truth.counted], truth.picture[truth.counted]
    by_class = enumerate(rows_by_class(class_ids, 0))
    return {class_id: _total(weights, owners[rows]) for class_id, rows in by_class if len(rows)}


def _ap(owners: Array, hit: Array, objects: Array, weights: Array, points: int) -> Array:
    """One class's AP in each draw, from its detections in order of falling score.

    It walks from the last hit to the first, since a hit is worth the best precision from there on.
    """
    places = np.flatnonzero(hit).tolist()
    area, envelope = np.zeros((2, len(objects)))
    if not places:
        return area
    objects = np.maximum(objects, 1)
    hits, seen = _total(weights, owners[places]), _total(weights, owners[: places[-1] + 1])
    reached = _recall(hits, objects, points)
    for place, before in zip(places[::-1], [*places[-2::-1], -1]):
        np.maximum(envelope, hits / np.maximum(seen, 1), out=envelope)
        hits -= weights[owners[place]]
        seen -= _total(weights, owners[before + 1 : place + 1])
        previous = _recall(hits, objects, points)
        area += envelope * (reached - previous)
        reached = previous
    return np.asarray((area + envelope) / points) if points else area  # the point at recall 0


def _recall(hits: Array, objects: Array, points: int) -> Array:
    """The recall; or with `points`, the number of the last point that it reaches."""
    recall = hits / objects
    if not points:
        return np.asarray(recall)
    nearest = np.rint(recall * (points - 1))
    return np.asarray(nearest - (nearest * (1 / (points - 1)) > recall))  # in Darknet's form


def _total(weights: Array, pictures: Array) -> Array:
    """For each draw, the sum of these pictures' weights."""
    total = np.zeros(weights.shape[1])
    for first in range(0, len(pictures), _ROWS):
        total += weights.take(pictures[first : first + _ROWS], axis=0).sum(axis=0, dtype=np.uint16)
    return total


def _interval(leads: Array, pictures: int) -> Lead:
    """Under six pictures prove nothing: equal models would let one win all five 1 time in 16."""
    low, high = np.percentile(leads[1:], [2.5, 97.5]).round(12).tolist()
    significant = low > 0 and pictures >= _FEWEST_PICTURES
    return Lead(
        lead=float(leads[0]), low=low, high=high, significant=significant, resamples=RESAMPLES
    )
