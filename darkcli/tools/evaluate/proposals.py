"""Which labels seem wrong, and how to fix each. It depends on neither `iou` nor `thresh`.

The limits favour precision. benchmarks/label_fixes.py measures them, so run it after a change.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import Found, clipped
from darkcli.predict.nms import suppress
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, best_for_each, by_score, overlaps_of
from darkcli.tools.evaluate.verdicts import SAME, TOUCHING, Neighbours, by_picture, find_neighbours

_FOUND = 0.25  # the score over which a label counts as found
_CONFIDENT = 0.5
_RIVAL = 0.1  # the score over which another class for the same box counts against it
_RIVAL_WEIGHT = 0.25

# IoUs of a box with a label.
_BESIDE = 0.3  # up to which it may be the neighbour of an object that was found
_OFF = 0.45  # up to which one of the two is clearly off
_ON = 0.6  # over which they differ only in their class
_REPEAT = 0.7  # over which two labels of a class are of one object


class Proposal(NamedTuple):
    action: str  # as in a `Fix`
    picture: int
    label: int | None  # the row of the truth that changes
    class_id: int
    box: Array
    score: float  # of the detection behind it; for a repeat, the IoU
    sureness: float  # that, less what speaks against it


def propose(
    truth: Truth, found: Found, near: Neighbours, training_counts: Sequence[int] = ()
) -> list[Proposal]:
    """The surest first. No two are for one object, so any of them can be applied together.

    A class without a label here or in training may be left out on purpose, and is not proposed.
    """
    on_own = near.own_iou > SAME
    support = np.zeros(len(truth.box) + 1, np.float32)  # the last is for no label, row -1
    np.maximum.at(support, near.own[on_own], found.score[on_own])
    suspects = found.take((found.score > _CONFIDENT) & ~on_own & ~near.excused)
    is_used = np.isin(suspects.class_id, np.append(truth.class_id, np.flatnonzero(training_counts)))
    suspects = suspects.take(is_used & np.isfinite(suspects.box).all(axis=1))

    truth = truth._replace(box=clipped(truth.box))
    repeats = list(_repeats(truth, support))
    dropped = {repeat.label for repeat in repeats}
    others = _from_detections(truth, found, suspects, support)
    proposals = repeats + [own for own in others if own.label not in dropped]
    return sorted(proposals, key=lambda proposal: -proposal.sureness)


def _least_sureness(truth: Truth, support: Array) -> float:
    """From 0.8 down to 0.5, as the model confirms from half to four fifths of the labels."""
    confirmed = (support[:-1][truth.counted] > _CONFIDENT).sum() / max(truth.counted.sum(), 1)
    return float(np.interp(confirmed, [0.5, 0.8], [0.8, 0.5]))


def _from_detections(
    truth: Truth, found: Found, suspects: Found, support: Array
) -> Iterator[Proposal]:
    """`suspects` are confident, and on no label of their class.

    `support` is the best score with which each label was found.
    """
    rival = _rival_scores(found, suspects)
    suspects = suspects._replace(box=clipped(suspects.box))
    own, own_iou, nearest, iou, _ = find_neighbours(truth, suspects, SAME)
    tests = {  # the first that holds decides
        "relabel": iou > _ON,
        "add": (iou <= TOUCHING) | ((iou <= _BESIDE) & (support[nearest] > _FOUND)),
        "move": (own_iou > TOUCHING) & (iou <= _OFF),
    }
    action = np.select(list(tests.values()), list(tests), "")
    label = np.select(list(tests.values()), [nearest, -1, own], -1)
    sureness = suspects.score - _RIVAL_WEIGHT * rival - support[label]
    boxes = suspects.box.copy()
    boxes[tests["relabel"]] = truth.box[label[tests["relabel"]]]
    new = suspects._replace(box=boxes, score=sureness)

    after = find_neighbours(truth, new, SAME)
    sure = (action != "") & (sureness > _least_sureness(truth, support)) & (suspects.score >= rival)
    sure &= (after.own_iou <= _OFF) & ~after.excused & (boxes[:, 2:] > 0).all(axis=1)
    changes = best_for_each(label, sureness, sure & (label >= 0))
    for row in _one_for_each_place(new, np.append(changes, np.flatnonzero(sure & (label < 0)))):
        yield Proposal(
            str(action[row]),
            int(new.picture[row]),
            int(label[row]) if label[row] >= 0 else None,
            int(new.class_id[row]),
            boxes[row],
            float(suspects.score[row]),
            float(sureness[row]),
        )


def _rival_scores(found: Found, suspects: Found) -> Array:
    """For each, the best score that another class has in its place."""
    rivals = found.take((found.score > _RIVAL) & np.isin(found.picture, suspects.picture))
    scores = np.zeros(len(suspects.score), np.float32)
    for theirs, ours in by_picture(rivals, suspects):
        against = overlaps_of(rivals.box[theirs], suspects.box[ours]) > SAME
        against &= rivals.class_id[theirs, None] != suspects.class_id[ours]
        scores[ours] = (rivals.score[theirs, None] * against).max(axis=0)
    return scores


def _one_for_each_place(found: Found, rows: Array) -> Iterator[int]:
    """Several boxes may claim one object. Only the best of them is kept."""
    in_picture: dict[int, list[int]] = {}
    for row in by_score(found, rows).tolist():
        in_picture.setdefault(int(found.picture[row]), []).append(row)
    for own in map(np.array, in_picture.values()):
        kept, _ = suppress(found.box[own], found.score[own, None], 0.0, _OFF, None)
        yield from own[kept].tolist()


def _repeats(truth: Truth, support: Array) -> Iterator[Proposal]:
    """Of labels for one object, that which the model found stays, or else the first."""
    order = np.argsort(-support[:-1], kind="stable")
    order = order[truth.counted[order]]
    labels = Truth(*(column[order] for column in truth))
    first, ious = np.arange(len(order)), np.zeros(len(order))  # each is its own first, or a repeat
    for theirs, ours in by_picture(labels, labels):
        overlaps = overlaps_of(labels.box[theirs], labels.box[ours])
        same = (overlaps > _REPEAT) & (labels.class_id[theirs, None] == labels.class_id[ours])
        repeated = np.flatnonzero(same.any(axis=0))
        best = same.argmax(axis=0)[repeated]
        first[ours[repeated]], ious[ours[repeated]] = theirs[best], overlaps[best, repeated]
    for row in np.flatnonzero((first < np.arange(len(order))) & (first[first] == first)).tolist():
        picture, class_id = int(labels.picture[row]), int(labels.class_id[row])
        iou = float(ious[row])
        yield Proposal("drop", picture, int(order[row]), class_id, labels.box[first[row]], iou, iou)
