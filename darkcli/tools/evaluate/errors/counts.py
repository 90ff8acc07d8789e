"""The errors at one threshold, counted by class, by size and by picture."""

from __future__ import annotations

from collections import Counter

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.project.names import name_of
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.errors.records import ClassName, Confusion, PictureErrors, SizeRecall
from darkcli.tools.evaluate.errors.verdicts import Verdicts, best_for_each
from darkcli.tools.evaluate.matching import nearest_objects

MOST_LISTED = 100  # pictures, and faults of labels
_LARGEST_MATRIX = 1000
_BANDS = (0, 16, 32, 64, 128)  # where each starts

Outcomes = Counter[tuple[int, int]]  # by labelled and detected class


def class_name(names: Names, class_id: int) -> ClassName:
    return ClassName(int(class_id), name_of(names, class_id))


def outcomes(truth: Truth, kept: Found, verdicts: Verdicts, classes: int, iou: float) -> Outcomes:
    """Each object and each kept box is counted once. The class `classes` stands for nothing."""
    missed = verdicts.missed(truth)
    nearest, overlap = nearest_objects(truth, kept, missed, any_class=True)
    confused = verdicts.false_alarm & (overlap > iou)
    confused[confused] = kept.class_id[confused] != truth.class_id[nearest[confused]]
    mistaken = best_for_each(nearest, kept.score, confused)
    taken_for = np.where(missed, classes, truth.class_id)
    taken_for[nearest[mistaken]] = kept.class_id[mistaken]
    stray = verdicts.false_alarm
    stray[mistaken] = False
    pairs = Counter(zip(truth.class_id[truth.counted].tolist(), taken_for[truth.counted].tolist()))
    pairs.update((classes, class_id) for class_id in kept.class_id[stray].tolist())
    return pairs


def confusions(pairs: Outcomes, names: Names) -> list[Confusion]:
    return [
        Confusion(class_name(names, labelled), class_name(names, detected), count)
        for (labelled, detected), count in Counter(dict(sorted(pairs.items()))).most_common()
        if labelled != detected and len(names) not in (labelled, detected)
    ]


def confusion_matrix(pairs: Outcomes, classes: int) -> list[list[int]] | None:
    if classes > _LARGEST_MATRIX:
        return None
    return [[pairs[row, column] for column in range(classes + 1)] for row in range(classes + 1)]


def recall_by_size(longer: Array, missed: Array) -> list[SizeRecall]:
    """From each counted object's longer side. Bands without objects are left out."""
    places = np.searchsorted(_BANDS, longer, "right") - 1
    bands = []
    for place, (least, under) in enumerate(zip(_BANDS, [*_BANDS[1:], None])):
        if objects := int((places == place).sum()):
            found = objects - int(missed[places == place].sum())
            bands.append(SizeRecall(least, under, objects, found, found / objects))
    return bands


def worst_pictures(
    split: Split, truth: Truth, kept: Found, verdicts: Verdicts
) -> list[PictureErrors]:
    """Those with the most errors; of equals, the one with the fewest objects."""
    objects, missed, alarms = (
        np.bincount(owners, minlength=len(split.pictures))
        for owners in (
            truth.picture[truth.counted],
            truth.picture[verdicts.missed(truth)],
            kept.picture[verdicts.false_alarm],
        )
    )
    errors = missed + alarms
    order = np.lexsort((objects, -errors))[: min(MOST_LISTED, int(np.count_nonzero(errors)))]
    return [
        PictureErrors(
            split.pictures[i].path,
            split.pictures[i].label_file,
            int(objects[i]),
            int(missed[i]),
            int(alarms[i]),
        )
        for i in order.tolist()
    ]
