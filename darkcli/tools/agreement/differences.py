"""How much of the model's predictions for one picture a port has lost.

The drop is the sum of `loss` over the pictures, divided by the sum of `weight`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import overlap
from darkcli.predict.decoding import Candidates
from darkcli.tensor import Array
from darkcli.tools.agreement.records import Tally
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.matching import match

OTHER_BOX, SAME_BOX = 0.5, 0.75  # IoUs; between them, a box counts in part
BORDERLINE = 0.1  # a change of score that only matters beside a threshold
_FAINT = 0.05  # scores up to this are left out; squared, they weigh next to nothing
_MOST = 1000  # of a picture's best detections
_PAIRS = 2**20  # of boxes, whose overlaps are held at once


class Boxes(NamedTuple):
    """What one side sees in one picture."""

    candidates: Candidates  # before NMS
    class_id: Array  # from here on, what NMS leaves, best first
    box: Array
    score: Array

    def above(self, thresh: float) -> Boxes:
        count = min(int(np.count_nonzero(self.score > np.float32(thresh))), _MOST)
        return Boxes(self.candidates, self.class_id[:count], self.box[:count], self.score[:count])


class Largest(NamedTuple):
    """The score that changed most."""

    class_id: int
    model: float
    port: float
    box: Array | None = None


class Difference(NamedTuple):
    tally: Tally
    loss: float
    weight: float
    largest: Largest | None


def box_difference(model: Boxes, port: Boxes, thresh: float) -> Difference:
    """Each box costs the square of the score that it lacks on the other side.

    So 0.26 that became 0.24 costs 0.0004, and a vanished 0.9 costs 0.81. The weight is what the
    loss would be if all the model's boxes had vanished.
    """
    ours, theirs = model.above(_FAINT), port.above(_FAINT)
    in_port, in_model = _support(ours, port.candidates), _support(theirs, model.candidates)
    fallen, risen = np.maximum(ours.score - in_port, 0), np.maximum(theirs.score - in_model, 0)
    lost, new, whole = (float(np.square(x, dtype=float).sum()) for x in (fallen, risen, ours.score))
    largest = None
    if lost and fallen.max() >= risen.max(initial=0):
        i = fallen.argmax()
        largest = Largest(int(ours.class_id[i]), ours.score[i], in_port[i], ours.box[i])
    elif new:
        i = risen.argmax()
        largest = Largest(int(theirs.class_id[i]), in_model[i], theirs.score[i], theirs.box[i])
    tally = _count(ours.above(thresh), theirs.above(thresh), fallen, risen)
    return Difference(tally, lost + new, whole + new, largest)


def _support(found: Boxes, other: Candidates) -> Array:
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


def _count(ours: Boxes, theirs: Boxes, fallen: Array, risen: Array) -> Tally:
    """The port's detections are scored as if the model's were the labels."""
    here, there = (np.zeros(len(side.score), np.int32) for side in (ours, theirs))
    truth = Truth(here, ours.class_id, ours.box, here == 0)
    matches = match(truth, Found(there, theirs.class_id, theirs.box, theirs.score), OTHER_BOX)
    lost = np.setdiff1d(np.arange(len(here)), matches.picked[matches.hit])
    new = np.flatnonzero(~matches.hit)
    borderline = np.count_nonzero(np.concatenate([fallen[lost], risen[new]]) < BORDERLINE)
    return Tally(
        kept=len(here) - len(lost), lost=len(lost), new=len(new), borderline=int(borderline)
    )


def answer_difference(model: Array, port: Array) -> Difference:
    """Another first answer costs how much less the model believes in it than in its own.

    So a swap of 0.41 and 0.40 costs 0.01. Both arguments are probabilities by class.
    """
    ours, theirs = int(model.argmax()), int(port.argmax())
    if ours == theirs and port[theirs] > port.min():
        return Difference(Tally(kept=1), 0.0, float(model[ours]), None)
    # A port that scores all classes alike has no answer, though the first of them may be right.
    loss = float(model[ours] - (model[theirs] if port[theirs] > port.min() else model.min()))
    tally = Tally(lost=1, borderline=int(loss < BORDERLINE))
    return Difference(tally, loss, float(model[ours]), Largest(ours, model[ours], port[ours]))
