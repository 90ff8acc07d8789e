"""What a detector keeps at each threshold. The page works out the ratios."""

from __future__ import annotations

from collections.abc import Sequence

from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth, rows_by_class
from darkcli.tools.evaluate.detectors import ranked
from darkcli.tools.evaluate.matching import match
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.precision import BestThreshold, counts_above
from darkcli.tools.evaluate.records import ClassScores, Evaluation
from darkcli.tools.evaluate.scoring import Scoring

Sweep = list[tuple[float, int, int]]  # a threshold, and the hits and false alarms above it
_MANY_CLASSES = 200  # beyond which each gets coarser steps


def sweeps(
    pictures: Pictures,
    found: Found,
    scoring: Scoring,
    scores: Evaluation,
    classes: Sequence[ClassScores],
) -> tuple[Sweep, list[Sweep]]:
    """Of all detections, and of each of `classes`."""
    matches = match(Truth.of(pictures.split.pictures), found, scoring.iou)
    order = ranked(found, matches)
    hit, score = matches.hit[order], found.score[order]
    rows = list(rows_by_class(found.class_id[order], len(pictures.names)))
    steps = 100 if len(classes) <= _MANY_CLASSES else 20
    return _sweep(hit, score, 100, scores.best), [
        _sweep(hit[rows[own.class_id]], score[rows[own.class_id]], steps, own.best)
        for own in classes
    ]


def _sweep(hit: Array, score: Array, steps: int, best: BestThreshold | None) -> Sweep:
    """The best threshold is among them, so that the curve of F1 reaches its peak."""
    thresholds = {step / steps for step in range(steps + 1)} | ({best.thresh} if best else set())
    counted = ((thresh, counts_above(thresh, hit, score, 0)) for thresh in sorted(thresholds))
    return [(thresh, counts.hits, counts.false_alarms) for thresh, counts in counted]
