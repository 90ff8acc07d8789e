"""Settings of `detect` that would do better than one threshold and NMS by class."""

from __future__ import annotations

import numpy as np

from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.predict.boxes import Found
from darkcli.predict.nms import suppress
from darkcli.predict.thresholds import Thresholds, above
from darkcli.tools.evaluate.bootstrap import lead_by_class
from darkcli.tools.evaluate.matching import Truth, match, rows_by_class
from darkcli.tools.evaluate.records import BestByClass, Counts, Evaluation
from darkcli.tools.evaluate.scores import FEW_OBJECTS

_LEAST_GAIN = 0.02  # in F1, for which agnostic NMS is advised
_FEWEST_REMOVED = 5  # false alarms


def best_by_class(
    scores: Evaluation, names: Names, truth: Truth, found: Found, pictures: int, iou: float
) -> BestByClass | None:
    """Each class's best threshold, if together they beat one for all by more than chance.

    A class with too few objects to choose by keeps the best threshold of all.
    """
    objects = np.bincount(truth.class_id[truth.counted], minlength=len(names))
    enough = [row for row in scores.classes if objects[row.class_id] >= FEW_OBJECTS]
    own = {row.class_id: row.best.thresh for row in enough if row.best}
    if not scores.best or not own:
        return None
    thresholds = Thresholds(scores.best.thresh, own)
    counts = _counts(truth, found.take(above(found, thresholds)), iou)
    if (counts.f1 or 0) <= (scores.best.f1 or 0):
        return None
    lead = lead_by_class(truth, found, list(own), pictures, iou)
    if not lead.significant:
        return None
    named = thresholds.named(names) or {}
    return BestByClass(**vars(counts), thresh=thresholds.rest, class_thresh=named, lead=lead)


def agnostic_advice(
    truth: Truth, found: Found, thresholds: Thresholds, nms: float, iou: float
) -> str | None:
    """If one object is so often reported as two classes that NMS across classes would pay.

    The figures are estimates, since these boxes have been through NMS by class already.
    """
    found = found.take(found.score > thresholds.lowest)
    stays = np.ones(len(found.score), bool)
    for rows in rows_by_class(found.picture, 0):
        if len(np.unique(found.class_id[rows])) > 1:
            winners, _ = suppress(found.box[rows], found.score[rows, None], 0, nms, None)
            stays[np.delete(rows, winners)] = False
    passes = above(found, thresholds)
    before, after = (_counts(truth, found.take(rows), iou) for rows in (passes, passes & stays))
    removed = before.false_alarms - after.false_alarms
    if removed < _FEWEST_REMOVED or (after.f1 or 0) < (before.f1 or 0) + _LEAST_GAIN:
        return None
    return (
        f"One object is often reported as two classes: {option('agnostic_nms', True)} would "
        f"remove about {removed:,} false alarms, and raise F1 from {before.f1:.0%} to about "
        f"{after.f1:.0%}."
    )


def _counts(truth: Truth, kept: Found, iou: float) -> Counts:
    matches = match(truth, kept, iou)
    return Counts.of(
        int(matches.hit.sum()), int((~matches.ignored).sum()), int(truth.counted.sum())
    )
