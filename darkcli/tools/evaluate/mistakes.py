"""Where a detector errs.

What each kind of error costs, the errors by class, size and picture, and labels that seem wrong.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.dataset.records import Split
from darkcli.predict.boxes import Found
from darkcli.predict.records import THRESH
from darkcli.predict.thresholds import Thresholds, above
from darkcli.tensor import Array
from darkcli.tools.evaluate.advice import (
    SMALL,
    SmallMisses,
    advise,
    broken_classes,
    class_states,
    longer_sides,
    suggest_tile,
)
from darkcli.tools.evaluate.label_faults import as_fault, as_fixes, once_each, place_of
from darkcli.tools.evaluate.matching import (
    Truth,
    best_for_each,
    nearest_objects,
    rows_by_class,
)
from darkcli.tools.evaluate.proposals import propose
from darkcli.tools.evaluate.records import (
    Cause,
    ClassName,
    Confusion,
    ErrorCost,
    MissedObject,
    Mistakes,
    PictureErrors,
    SizeRecall,
    UntrainedClass,
)
from darkcli.tools.evaluate.scores import FEW_OBJECTS, average_precision, confusion_matrix
from darkcli.tools.evaluate.verdicts import (
    Kind,
    Verdicts,
    find_neighbours,
    judge,
)

_FIXABLE = (Kind.WRONG_CLASS, Kind.LOOSE_BOX)  # these can become hits; the others are just removed

MOST_LISTED = 100  # pictures, and faults of labels
_BANDS = (0, 16, 32, 64, 128)  # where each starts

Outcomes = Counter[tuple[int, int]]  # by labelled and detected class


def analyse(
    split: Split,
    names: Names,
    truth: Truth,
    found: Found,
    *,
    iou: float,
    thresh: Thresholds,
    canvas: Pair | None,
    fit: str | None,
    tile: int | None = None,
    training_counts: list[int] | None = None,
    label_names: Names = (),
) -> Mistakes:
    """`truth` is that of `split`, and `names` has an entry for each class.

    `canvas` is the height and width of the network's input; without it, sizes are left out.
    `tile` is the size of the tiles in which the boxes were found, if any.
    `training_counts` is the training objects of each class, if they are known.
    `label_names` is what the labels call the classes, if not `names`.
    """
    near = find_neighbours(truth, found, iou)
    every = judge(truth, found, near, iou)
    confident = np.flatnonzero(above(found, thresh))
    kept, verdicts = found.take(confident), every.take(confident)
    missed = verdicts.missed(truth)
    pairs = _outcomes(truth, kept, verdicts, len(names), iou)
    longer = longer_sides(split, canvas, fit or "stretch", tile) if canvas else None
    proposals = once_each(split, propose(truth, found, near, training_counts or []))
    fixes = as_fixes(split, label_names or names, truth, proposals)
    faults = [as_fault(split, names, truth, *pair) for pair in zip(proposals[:MOST_LISTED], fixes)]
    states = class_states(truth, found, every, thresh, longer)
    judged = {class_id: own for class_id, own in states.items() if own.objects >= FEW_OBJECTS}
    in_question = list(judged or states)
    telling = missed & np.isin(truth.class_id, broken_classes(judged)[:1] or in_question)
    telling[verdicts.target[verdicts.kind == Kind.LOOSE_BOX]] = False  # `why` would say "found"
    mistakes = Mistakes(
        iou=iou,
        thresh=thresh.rest,
        class_thresh=thresh.named(names),
        kinds=error_costs(truth, found, every, in_question, _count_kinds(truth, verdicts)),
        confusions=_confusions(pairs, names),
        confusion_matrix=confusion_matrix(pairs, len(names), len(names) + 1),
        sizes=None if longer is None else _recall_by_size(longer, missed[truth.counted]),
        worst_pictures=_worst_pictures(split, truth, kept, verdicts),
        label_faults=faults,
        label_fault_count=len(fixes),
        fixes=fixes,
        example_miss=largest_miss(split, names, truth, telling),
        untrained=_untrained(names, found, training_counts or []),
        advice="",
    )
    sizes = []  # of the judged classes alone
    if canvas and longer is not None:
        own, lost = np.isin(truth.class_id[truth.counted], list(judged)), missed[truth.counted]
        sizes = _recall_by_size(longer[own], lost[own])
        small = SmallMisses.of(sizes)
        if tile is None and fit != "crop" and (small.stand_out or small.are_all):
            mistakes.suggested_tile = suggest_tile(split, canvas, own & lost & (longer < SMALL))
    mistakes.advice = advise(replace(mistakes, sizes=sizes), names, judged, training_counts)
    return mistakes


def explained_by(cause: Cause, mistakes: Mistakes) -> Mistakes:
    """The counts stay. All that points at single labels or at the training gives way."""
    return replace(
        mistakes,
        cause=cause,
        label_faults=[],
        label_fault_count=0,
        fixes=[],
        example_miss=None,
        untrained=[],
        advice=f"One cause explains most errors: {cause.message}; {cause.hint}.",
        suggested_tile=None,
    )


def _untrained(names: Names, found: Found, training_counts: list[int]) -> list[UntrainedClass]:
    """Confident boxes are those that `detect` shows unless it is told otherwise."""
    boxes = Counter(found.class_id[found.score > THRESH].tolist())
    without_examples = {class_id for class_id, count in enumerate(training_counts) if not count}
    return [
        UntrainedClass(**vars(ClassName.of(names, class_id)), boxes=count)
        for class_id, count in boxes.most_common()
        if class_id in without_examples
    ]


def _count_kinds(truth: Truth, verdicts: Verdicts) -> dict[str, int]:
    """Of all classes. An object under a loose box or a wrong class is not `missed` as well."""
    missed = verdicts.missed(truth)
    missed[verdicts.target[np.isin(verdicts.kind, _FIXABLE)]] = False
    counts = np.bincount(verdicts.kind, minlength=len(Kind)).tolist()
    return {kind.name.lower(): counts[kind] for kind in Kind} | {"missed": int(missed.sum())}


def error_costs(
    truth: Truth, found: Found, verdicts: Verdicts, class_ids: list[int], counts: dict[str, int]
) -> list[ErrorCost]:
    """What each of TIDE's six kinds of error costs these classes: the AP that fixing it would gain.

    The costliest first. An object is `missed` only if no detection can be fixed to find it.
    The tests hold this against hotcoco's `tide_errors`, which cannot serve here: it takes some 450
    bytes for each detection, and by it a class of which nothing at all is found costs nothing.
    """
    kind, target = verdicts
    objects = np.bincount(truth.class_id[truth.counted])
    missed, near_miss = verdicts.missed(truth), np.isin(kind, _FIXABLE)
    near_miss[near_miss] = missed[target[near_miss]]
    fixable = best_for_each(target, found.score, near_miss)
    missed[target[fixable]] = False
    lost = np.bincount(truth.class_id[missed], minlength=len(objects))

    gains = {name: 0.0 for name in Kind if name < Kind.HIT}
    missed_gain = 0.0
    rankings = verdicts.rankings(found, len(objects))
    fixable_by_class = rows_by_class(truth.class_id[target[fixable]], len(objects))
    for class_id in class_ids:
        rows = rankings[class_id]
        scores, kinds, count = found.score[rows], kind[rows], int(objects[class_id])
        hit = kinds == Kind.HIT
        base = _ap(hit, count)
        fixes = fixable[fixable_by_class[class_id]]
        for name in gains:
            stays, new = kinds != name, found.score[fixes[kind[fixes] == name]]
            places = np.searchsorted(-scores[stays], -new, "right")
            gains[name] += _ap(np.insert(hit[stays], places, True), count) - base
        missed_gain += _ap(hit, count - int(lost[class_id])) - base

    named = {name.name.lower(): gain for name, gain in gains.items()} | {"missed": missed_gain}
    classes = max(len(class_ids), 1)
    costs = [ErrorCost(name, counts[name], gain / classes) for name, gain in named.items()]
    return sorted(costs, key=lambda error: -error.cost)


def _ap(hit: Array, objects: int) -> float:
    """`hit` is by falling score. With nothing left to find, there is nothing to lose."""
    return average_precision(hit, objects, 0) if objects else 1.0


def _outcomes(truth: Truth, kept: Found, verdicts: Verdicts, classes: int, iou: float) -> Outcomes:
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


def _confusions(pairs: Outcomes, names: Names) -> list[Confusion]:
    return [
        Confusion(ClassName.of(names, labelled), ClassName.of(names, detected), count)
        for (labelled, detected), count in Counter(dict(sorted(pairs.items()))).most_common()
        if labelled != detected and len(names) not in (labelled, detected)
    ]


def _recall_by_size(longer: Array, missed: Array) -> list[SizeRecall]:
    """From each counted object's longer side. Bands without objects are left out."""
    places = np.searchsorted(_BANDS, longer, "right") - 1
    bands = []
    for place, (least, under) in enumerate(zip(_BANDS, [*_BANDS[1:], None])):
        if objects := int((places == place).sum()):
            found = objects - int(missed[places == place].sum())
            bands.append(SizeRecall(least, under, objects, found, found / objects))
    return bands


def _worst_pictures(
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


def largest_miss(split: Split, names: Names, truth: Truth, missed: Array) -> MissedObject | None:
    """Of the class of which most objects were missed."""
    if not missed.any():
        return None
    class_id = int(np.bincount(truth.class_id[missed]).argmax())
    rows = np.flatnonzero(missed & (truth.class_id == class_id))
    row = rows[truth.box[rows, 2:].prod(axis=1).argmax()]
    place = place_of(split.pictures[truth.picture[row]], truth.box[row])
    return MissedObject(**vars(place), labelled=ClassName.of(names, class_id))
