"""How much of the model's predictions for one picture a port has lost.

The drop is the sum of `loss` over the pictures, divided by the sum of `weight`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from darkcli.darknet.shape import Pair
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import Found, in_pixels, overlap
from darkcli.predict.classify import class_scores
from darkcli.predict.decoding import Candidates
from darkcli.predict.detect import find_candidates, survivors
from darkcli.predict.records import THRESH
from darkcli.runtime.metadata import BuiltInNms
from darkcli.runtime.predictor import Outputs, Predictor
from darkcli.tensor import Array
from darkcli.tools.agreement.records import Change, Tally
from darkcli.tools.evaluate.matching import Truth, match
from darkcli.tools.evaluate.scoring import PROTOCOLS

OTHER_BOX, SAME_BOX = 0.5, 0.75  # IoUs; between them, a box counts in part
BORDERLINE = 0.1  # a change of score that only matters beside a threshold
FAINT = 0.05  # scores up to this are left out; squared, they weigh next to nothing
_MOST = 1000  # of a picture's best detections
_PAIRS = 2**20  # of boxes, whose overlaps are held at once

Cutoffs = tuple[float, ...]  # by class, a port's own thresholds; empty if it gives every box


class Boxes(NamedTuple):
    """What one side sees in one picture."""

    candidates: Candidates  # before NMS
    found: Found  # what NMS leaves, best first
    picture: Pair  # its height and width


class ClassLoss(NamedTuple):
    """One class's part of a `Difference`."""

    predictions: int  # as in `ClassAgreement`
    loss: float
    weight: float


class Difference(NamedTuple):
    tally: Tally
    by_class: dict[int, ClassLoss]
    largest: Change | None
    model: Any  # for scoring by labels: its detections, or a classifier's first answer
    port: Any

    @property
    def loss(self) -> float:
        return sum(own.loss for own in self.by_class.values())

    @property
    def weight(self) -> float:
        return sum(own.weight for own in self.by_class.values())


def boxes_in(
    predictor: Predictor, outputs: Outputs, placed: Placement, like: BuiltInNms | None = None
) -> Boxes:
    """Those that `eval` keeps. A score that is NaN or infinite is no detection.

    A port's NMS that was asked to be stricter is no fault of it, so the model's is made `like` it.
    """
    floor, nms = PROTOCOLS["darknet"].floor, PROTOCOLS["darknet"].nms
    nms, agnostic = (min(nms, like.iou or nms), like.agnostic) if like else (nms, False)
    candidates = find_candidates(predictor, outputs, placed, floor)
    np.nan_to_num(candidates.scores, copy=False, posinf=0, neginf=0)
    found = candidates.chosen(*survivors(predictor, outputs, candidates, floor, nms, agnostic))
    return Boxes(candidates, found, placed.original)


def probabilities(model: Predictor, output: Array) -> Array:
    """Of a classifier or its port, either of which may end before its softmax."""
    values = np.nan_to_num(output.astype(np.float64).ravel(), posinf=0, neginf=0)
    if values.min() < 0 or values.max() > 1:
        values = np.exp(values - values.max())
        values /= values.sum()
    scores = class_scores(model, values)
    if tree := model.tree:
        scores[[parent for parent in tree.parents if parent >= 0]] = 0  # as `eval` does
    return scores


def box_difference(model: Boxes, port: Boxes, thresh: float, cutoffs: Cutoffs = ()) -> Difference:
    """Each box costs the square of the score that it lacks on the other side.

    So 0.26 that became 0.24 costs 0.0004, and a vanished 0.9 costs 0.81. The weight is what the
    loss would be if all the model's boxes had vanished. The port lists nothing under its `cutoffs`,
    so those are left out, and one that lies just above may have slipped under.
    """
    limits = np.array(cutoffs) if cutoffs else np.zeros(model.candidates.scores.shape[1])
    listed = np.flatnonzero(model.found.score >= limits[model.found.class_id])
    model = model._replace(found=model.found.take(listed))
    ours, theirs = _above(model.found, FAINT), _above(port.found, FAINT)
    in_port, in_model = _support(ours, port.candidates), _support(theirs, model.candidates)
    limit = limits[ours.class_id].astype(np.float32)
    in_port = np.maximum(in_port, np.where(ours.score < limit + BORDERLINE, limit, 0))
    fallen, risen = np.maximum(ours.score - in_port, 0), np.maximum(theirs.score - in_model, 0)
    by_class = {}
    for class_id in np.union1d(ours.class_id, theirs.class_id).tolist():
        in_ours, in_theirs = ours.class_id == class_id, theirs.class_id == class_id
        scores = ours.score[in_ours], theirs.score[in_theirs]
        count = max(int(np.count_nonzero(own > np.float32(thresh))) for own in scores)
        lost, new, whole = map(_squares, (fallen[in_ours], risen[in_theirs], scores[0]))
        by_class[class_id] = ClassLoss(count, lost + new, whole + new)
    largest = None
    if fallen.any() and fallen.max() >= risen.max(initial=0):
        i = fallen.argmax()
        largest = _change(ours, i, ours.score[i], in_port[i], model.picture)
    elif risen.any():
        i = risen.argmax()
        largest = _change(theirs, i, in_model[i], theirs.score[i], model.picture)
    tally = _count(_above(ours, thresh), _above(theirs, thresh), fallen, risen)
    return Difference(tally, by_class, largest, model.found, port.found)


def counted_from(cutoffs: Cutoffs) -> float:
    """The score above which boxes are counted as kept, lost or new."""
    return max(THRESH, min(cutoffs, default=0.0))


def _squares(values: Array) -> float:
    return float(np.square(values, dtype=float).sum())


def _change(found: Found, row: int, model: float, port: float, picture: Pair) -> Change:
    xyxy = tuple(in_pixels(found.box[row], picture).tolist())
    return Change(
        class_id=int(found.class_id[row]), model=float(model), port=float(port), xyxy=xyxy
    )


def _above(found: Found, thresh: float) -> Found:
    return found.take(np.flatnonzero(found.score > np.float32(thresh))[:_MOST])


def _support(found: Found, other: Candidates) -> Array:
    """For each detection, the other side's best score for its class at its place.

    Boxes before NMS are asked, since the least noise changes which of two neighbours wins.
    """
    best, columns = np.zeros(len(found.score), np.float32), np.ascontiguousarray(other.boxes.T)
    step = max(_PAIRS // max(len(other.boxes), 1), 1)
    for start in range(0, len(best), step):
        part = slice(start, start + step)
        with np.errstate(all="ignore"):
            iou = overlap(found.box[part].T[:, :, None], columns[:, None], None)
            # Equal boxes are the same, even if they have no area or an infinite one.
            equal = (found.box[part].T[:, :, None] == columns[:, None]).all(axis=0)
            likeness = np.clip((iou - OTHER_BOX) / (SAME_BOX - OTHER_BOX), 0, 1)
        likeness = np.where(equal, 1, np.nan_to_num(likeness))
        best[part] = (likeness * other.scores[:, found.class_id[part]].T).max(axis=1, initial=0)
    return best


def _count(ours: Found, theirs: Found, fallen: Array, risen: Array) -> Tally:
    """The port's detections are scored as if the model's were the labels."""
    count = len(ours.score)
    truth = Truth(ours.picture, ours.class_id, ours.box, np.ones(count, bool))
    matches = match(truth, theirs, OTHER_BOX)
    lost = np.setdiff1d(np.arange(count), matches.picked[matches.hit])
    new = np.flatnonzero(~matches.hit)
    borderline = np.count_nonzero(np.concatenate([fallen[lost], risen[new]]) < BORDERLINE)
    return Tally(kept=count - len(lost), lost=len(lost), new=len(new), borderline=int(borderline))


def answer_difference(model: Array, port: Array) -> Difference:
    """Another first answer costs how much less the model believes in it than in its own.

    So a swap of 0.41 and 0.40 costs 0.01. Both arguments are probabilities by class.
    """
    ours, theirs = int(model.argmax()), int(port.argmax())
    weight = float(model[ours])
    if ours == theirs and port[theirs] > port.min():
        return Difference(Tally(kept=1), {ours: ClassLoss(1, 0.0, weight)}, None, ours, theirs)
    # A port that scores all classes alike has no answer, though the first of them may be right.
    loss = float(model[ours] - (model[theirs] if port[theirs] > port.min() else model.min()))
    tally = Tally(lost=1, borderline=int(loss < BORDERLINE))
    largest = Change(class_id=ours, model=float(model[ours]), port=float(port[ours]))
    return Difference(tally, {ours: ClassLoss(1, loss, weight)}, largest, ours, theirs)
