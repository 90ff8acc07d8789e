"""Single places that are worth a look: labels that seem wrong, and a missed object."""

from __future__ import annotations

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import LabelledPicture, Split
from darkcli.errors import DarkcliError
from darkcli.predict.nms import suppress
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.errors.counts import MOST_LISTED, class_name
from darkcli.tools.evaluate.errors.neighbours import SAME, TOUCHING, Neighbours
from darkcli.tools.evaluate.errors.records import LabelFault, MissedObject, Place
from darkcli.tools.evaluate.errors.verdicts import best_for_each

_SURE = 0.5  # the score over which a box casts doubt on the labels
_LEAD = 0.25  # by how much it must outscore the class of a label under it
_BESIDE = 0.3  # the IoU up to which a box may be the neighbour of an object that was found


def label_faults(
    split: Split, names: Names, truth: Truth, found: Found, near: Neighbours
) -> tuple[list[LabelFault], int]:
    """The likeliest, and how many there are. They depend on neither `iou` nor `thresh`."""
    on_own = near.own_iou > SAME
    support = np.zeros(len(truth.box) + 1, np.float32)  # the last is for no object, row -1
    np.maximum.at(support, near.own[on_own], found.score[on_own])

    suspects = np.flatnonzero((found.score > _SURE) & ~on_own & ~near.excused)
    suspects = suspects[np.isfinite(found.box[suspects]).all(axis=1)]
    sure, nearest, iou = found.take(suspects), near.nearest[suspects], near.nearest_iou[suspects]
    on_label = iou > SAME
    doubt = np.where(on_label, sure.score - support[nearest], sure.score)
    other_class = best_for_each(nearest, sure.score, on_label & (doubt > _LEAD))
    no_label = (iou <= TOUCHING) | ((iou <= _BESIDE) & (support[nearest] > _LEAD))
    rows = np.append(other_class, _one_for_each_place(sure, np.flatnonzero(no_label)))
    never_labelled = ~np.isin(sure.class_id[rows], truth.class_id)  # perhaps on purpose
    rows = rows[np.lexsort((-doubt[rows], never_labelled))]

    def fault(row: int) -> LabelFault:
        label = nearest[row]
        box = truth.box[label] if on_label[row] else sure.box[row]
        return LabelFault(
            **vars(_place(split.pictures[sure.picture[row]], box)),
            labelled=class_name(names, truth.class_id[label]) if on_label[row] else None,
            detected=class_name(names, sure.class_id[row]),
            confidence=float(sure.score[row]),
        )

    return list(map(fault, rows[:MOST_LISTED].tolist())), len(rows)


def _one_for_each_place(found: Found, rows: Array) -> Array:
    """Several classes may claim one object. Only the best of them is kept."""
    by_picture: dict[int, list[int]] = {}
    for row in rows[np.argsort(-found.score[rows], kind="stable")].tolist():
        by_picture.setdefault(int(found.picture[row]), []).append(row)
    chosen = [rows[:0]]
    for own in map(np.array, by_picture.values()):
        kept, _ = suppress(found.box[own], found.score[own, None], _SURE, SAME, None)
        chosen.append(own[kept])
    return np.concatenate(chosen)


def largest_miss(split: Split, names: Names, truth: Truth, missed: Array) -> MissedObject | None:
    """Of the class of which most objects were missed."""
    if not missed.any():
        return None
    class_id = int(np.bincount(truth.class_id[missed]).argmax())
    rows = np.flatnonzero(missed & (truth.class_id == class_id))
    row = rows[truth.box[rows, 2:].prod(axis=1).argmax()]
    place = _place(split.pictures[truth.picture[row]], truth.box[row])
    return MissedObject(**vars(place), labelled=class_name(names, class_id))


def _place(picture: LabelledPicture, box: Array) -> Place:
    try:
        x, y = np.clip(box[:2] * picture.size, 0, np.subtract(picture.size, 1)).tolist()
        at = round(x), round(y)
    except DarkcliError:  # stored results are scored without their pictures
        at = None
    xywhn = [round(value, 6) for value in box.tolist()]
    return Place(picture=picture.path, label_file=picture.label_file, xywhn=xywhn, at=at)
