"""The one sentence that says what to mend first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.common.wording import listed, option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth, rows_by_class
from darkcli.tools.evaluate.errors.counts import class_name
from darkcli.tools.evaluate.errors.records import Mistakes
from darkcli.tools.evaluate.errors.sizes import SMALL, SmallMisses
from darkcli.tools.evaluate.errors.verdicts import Kind, Verdicts
from darkcli.tools.evaluate.precision import FEWEST_OBJECTS, LEAST_RECALL, average_precision, works

_SLIGHT = 0.005  # a cost that is not worth any work
_TIGHTEN = "check that the labels are tight and the anchors fit, or train longer"
_RENUMBER = "check that labels and names number the classes as in training, or train longer"


class ClassState(NamedTuple):
    objects: int
    found: int
    small: int  # objects
    loose: int  # objects that were not found, but have a loose box of their class
    ap: float


def class_states(
    truth: Truth, found: Found, verdicts: Verdicts, thresh: float, longer: Array | None
) -> dict[int, ClassState]:
    """Of each class that has objects. `longer` is the longer side of each counted object."""
    by_class = rows_by_class(truth.class_id[truth.counted], 0)
    states = {}
    for class_id, (own, rows) in enumerate(zip(by_class, verdicts.rankings(found, len(by_class)))):
        if not len(own):
            continue
        kinds, targets = verdicts.take(rows[found.score[rows] > thresh])
        hits = targets[kinds == Kind.HIT]
        loose = np.setdiff1d(targets[kinds == Kind.LOOSE_BOX], hits)
        small = 0 if longer is None else int((longer[own] < SMALL).sum())
        ap = average_precision(verdicts.kind[rows] == Kind.HIT, len(own), 0)
        states[class_id] = ClassState(len(own), len(hits), small, len(loose), ap)
    return states


def broken_classes(states: dict[int, ClassState]) -> list[int]:
    """Those that do not work, the one with the most objects first; none if it has too few."""
    broken = {
        class_id: state.objects
        for class_id, state in states.items()
        if not works(state.objects, state.found, state.ap)
    }
    if max(broken.values(), default=0) < FEWEST_OBJECTS:
        return []
    return sorted(broken, key=lambda class_id: -broken[class_id])


def advise_on_classes(
    mistakes: Mistakes, names: Names, broken: list[int], first: ClassState
) -> str:
    """Names the classes that do not work, and says what to do about the first of them."""
    name = class_name(names, broken[0])
    subject = listed([class_name(names, class_id) for class_id in broken], limit=3)
    verb, whose = ("do", f"{name}'s") if len(broken) > 1 else ("does", "its")
    facts = f"{first.found:,} of {whose} {first.objects:,} objects found"
    rival = next((pair for pair in mistakes.confusions if pair.labelled == name), None)
    if first.ap >= 0.5:
        facts += f", though its AP is {first.ap:.1%}"
        remedy = "its scores are just low, so lower the threshold for it"
    elif 2 * first.loose >= first.objects:
        facts += f", {first.loose:,} more with a box too loose for {option('iou', mistakes.iou)}"
        remedy = _TIGHTEN
    elif first.found >= LEAST_RECALL * first.objects:
        facts += f", but its AP is {first.ap:.1%}"
        remedy = "most of its best boxes are false, so see if labels are missing, or train longer"
    elif rival and 2 * rival.count >= first.objects:
        facts += f", {rival.count:,} taken for {rival.detected}"
        remedy = _RENUMBER
    elif 2 * first.small > first.objects and _for_small_objects(mistakes):
        facts += f", {first.small:,} under {SMALL} pixels"
        remedy = _enlarge(mistakes)
    else:
        facts += f", {rival.count:,} taken for {rival.detected}" if rival else ""
        remedy = "check that the training set has enough of them, and train longer"
    return f"{subject} {verb} not work at {option('thresh', mistakes.thresh)} ({facts}): {remedy}."


def advise_on_kinds(mistakes: Mistakes) -> str:
    """Names the costliest kind of error, and says what to do about it."""
    worst = mistakes.kinds[0]
    if worst.cost >= _SLIGHT:
        subject, remedy = _of_kind(mistakes, worst.kind)
        return f"{subject} cost most, {worst.cost:.1%} of mAP: {remedy}."
    slight = f"No one kind of error costs {_SLIGHT:.1%} of mAP"
    if mistakes.worst_pictures:
        return f"{slight}: for the rest, see the worst pictures or try another {option('thresh')}."
    return f"{slight}, and no picture has an error: to learn more, score harder pictures."


def _of_kind(mistakes: Mistakes, kind: str) -> tuple[str, str]:
    """What to call it, and what to do about it."""
    if kind == "wrong_class":
        return "Wrong classes", _for_wrong_classes(mistakes)
    if kind == "duplicate":
        return "Duplicates", "suppress them with a lower NMS threshold"
    if kind == "both":
        return "Loose boxes of the wrong class", "train longer, on more pictures"
    if kind == "background":
        if any(fault.labelled is None for fault in mistakes.label_faults):
            remedy = "see whether the confident ones lack a label; if not, train on such scenes"
        else:
            remedy = "train on more pictures of such scenes, with empty label files"
        return "Boxes on the background", remedy
    small = _for_small_objects(mistakes)
    if kind == "loose_box":
        return "Loose boxes", small or _TIGHTEN
    return "Missed objects", small or "train on more objects like those of the worst pictures"


def _for_wrong_classes(mistakes: Mistakes) -> str:
    if not mistakes.confusions:
        return "the boxes are in the right places, so train longer, or on more of each class"
    pair, matrix = mistakes.confusions[0], mistakes.confusion_matrix
    objects = sum(matrix[pair.labelled.class_id]) if matrix else 0
    if FEWEST_OBJECTS <= objects <= 2 * pair.count:
        taken = f"{pair.count:,} of {pair.labelled}'s {objects:,} objects are taken for"
        return f"{taken} {pair.detected}, so {_RENUMBER}"
    return (
        f"{pair.labelled} is taken for {pair.detected} {plural(pair.count, 'time')}, "
        "so check the labels of both, then train on more of them"
    )


def _for_small_objects(mistakes: Mistakes) -> str | None:
    misses = SmallMisses.of(mistakes.sizes or [])
    if not (misses.stand_out or mistakes.suggested_tile):
        return None
    return (
        f"{misses.small_lost:,} of the {misses.lost:,} objects not found are under {SMALL} pixels, "
        f"so {_enlarge(mistakes)}"
    )


def _enlarge(mistakes: Mistakes) -> str:
    if mistakes.suggested_tile:
        return f"try {option('tile', mistakes.suggested_tile)}, or a larger {option('size')}"
    return f"try a larger {option('size')}"


def with_tiles(advice: str, mistakes: Mistakes) -> str:
    """Tiles need no training, so they are named even where something else costs more."""
    if not mistakes.suggested_tile or _enlarge(mistakes) in advice:
        return advice
    return f"{advice} Also, {_for_small_objects(mistakes)}."
