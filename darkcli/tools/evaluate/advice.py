"""The advice on what to fix first, and the tile size that it may suggest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from darkcli.common.wording import listed, option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.dataset.geometry import network_sizes
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError
from darkcli.media.fitting import place
from darkcli.predict.boxes import Found
from darkcli.predict.thresholds import Thresholds
from darkcli.predict.tiles.layout import MOST_TILES, SMALLEST, tile_for
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, rows_by_class
from darkcli.tools.evaluate.records import ClassName, Mistakes, SizeRecall
from darkcli.tools.evaluate.scores import (
    FEW_OBJECTS,
    FEWEST_OBJECTS,
    LEAST_RECALL,
    average_precision,
    works,
)
from darkcli.tools.evaluate.verdicts import Kind, Verdicts

_SLIGHT = 0.005  # a cost that is not worth any work
_TIGHTEN = "check that the labels are tight and the anchors fit, or train longer"
_RENUMBER = "check that labels and names number the classes as in training, or train longer"

SMALL = 32  # pixels of the network's input
_AMPLE = 48  # of those, that a suggested tile should give a typical miss
_LEAST_ZOOM = 1.75  # that is worth the runs of the tiles


class ClassState(NamedTuple):
    objects: int
    found: int
    small: int  # objects
    loose: int  # objects that were not found, but have a loose box of their class
    ap: float


def class_states(
    truth: Truth, found: Found, verdicts: Verdicts, thresh: Thresholds, longer: Array | None
) -> dict[int, ClassState]:
    """Of each class that has objects. `longer` is the longer side of each counted object."""
    by_class = rows_by_class(truth.class_id[truth.counted], 0)
    states = {}
    for class_id, (own, rows) in enumerate(zip(by_class, verdicts.rankings(found, len(by_class)))):
        if not len(own):
            continue
        kinds, targets = verdicts.take(rows[found.score[rows] > thresh.of(class_id)])
        hits = targets[kinds == Kind.HIT]
        loose = np.setdiff1d(targets[kinds == Kind.LOOSE_BOX], hits)
        small = 0 if longer is None else int((longer[own] < SMALL).sum())
        ap = average_precision(verdicts.kind[rows] == Kind.HIT, len(own), 0)
        states[class_id] = ClassState(len(own), len(hits), small, len(loose), ap)
    return states


def broken_classes(states: dict[int, ClassState]) -> list[int]:
    """Those that do not work, the one with the most objects first."""
    broken = {
        class_id: state.objects
        for class_id, state in states.items()
        if not works(state.objects, state.found, state.ap)
    }
    return sorted(broken, key=lambda class_id: -broken[class_id])


def advise(
    mistakes: Mistakes,
    names: Names,
    judged: dict[int, ClassState],
    training_counts: list[int] | None,
) -> str:
    """It rests on the `judged` classes, which the costs and sizes of `mistakes` must be of."""
    mistakes = replace(
        mistakes,
        confusions=[pair for pair in mistakes.confusions if pair.labelled.class_id in judged],
        label_faults=[own for own in mistakes.label_faults if own.detected.class_id in judged],
    )
    if not judged:
        advice = f"No class has {FEW_OBJECTS} objects to judge it by: score more labelled pictures."
    elif broken := broken_classes(judged):
        untrained = training_counts is not None and not training_counts[broken[0]]
        advice = _on_classes(mistakes, names, broken, judged[broken[0]], untrained)
    else:
        advice = _on_kinds(mistakes)
    return " ".join([_with_tiles(advice, mistakes), *_on_untrained(mistakes)])


def _on_untrained(mistakes: Mistakes) -> Iterator[str]:
    if untrained := mistakes.untrained:
        has, gets, it = ("have", "get", "them") if len(untrained) > 1 else ("has", "gets", "it")
        boxes = plural(sum(own.boxes for own in untrained), "confident box", "confident boxes")
        yield (
            f"{listed(untrained, limit=3)} {has} no training examples, yet {gets} {boxes}: "
            f"ignore those, or add examples of {it} and train again."
        )


def _on_classes(
    mistakes: Mistakes, names: Names, broken: list[int], first: ClassState, untrained: bool
) -> str:
    """Names the classes that do not work, and says what to do about the first of them."""
    name = ClassName.of(names, broken[0])
    subject = listed([ClassName.of(names, class_id) for class_id in broken], limit=3)
    verb, whose = ("do", f"{name}'s") if len(broken) > 1 else ("does", "its")
    facts = f"{first.found:,} of {whose} {first.objects:,} objects found"
    confusion = next((pair for pair in mistakes.confusions if pair.labelled == name), None)
    if first.ap >= 0.5:
        facts += f", though its AP is {first.ap:.1%}"
        remedy = "its scores are just low, so lower the threshold for it"
    elif untrained:
        remedy = "the training set has none of them, so add some and train again"
    elif 2 * first.loose >= first.objects:
        facts += f", {first.loose:,} more with a box too loose for {option('iou', mistakes.iou)}"
        remedy = _TIGHTEN
    elif first.found >= LEAST_RECALL * first.objects:
        facts += f", but its AP is {first.ap:.1%}"
        remedy = "most of its best boxes are false, so see if labels are missing, or train longer"
    elif confusion and 2 * confusion.count >= first.objects:
        facts += f", {confusion.count:,} taken for {confusion.detected}"
        remedy = _RENUMBER
    elif 2 * first.small > first.objects and _for_small_objects(mistakes):
        facts += f", {first.small:,} under {SMALL} pixels"
        remedy = _enlarge(mistakes)
    else:
        facts += f", {confusion.count:,} taken for {confusion.detected}" if confusion else ""
        remedy = "check that the training set has enough of them, and train longer"
    thresh = mistakes.thresh_text if mistakes.class_thresh else mistakes.thresh
    return f"{subject} {verb} not work at {option('thresh', thresh)} ({facts}): {remedy}."


def _on_kinds(mistakes: Mistakes) -> str:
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
        return "Duplicates", "suppress them with a lower NMS threshold, but not 0"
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


def _with_tiles(advice: str, mistakes: Mistakes) -> str:
    """Tiles need no training, so they are named even where something else costs more."""
    if not mistakes.suggested_tile or _enlarge(mistakes) in advice:
        return advice
    return f"{advice} Also, {_for_small_objects(mistakes)}."


class SmallMisses(NamedTuple):
    small: int  # objects
    small_found: int
    large: int
    large_found: int

    @classmethod
    def of(cls, sizes: list[SizeRecall]) -> SmallMisses:
        small = [band for band in sizes if band.least < SMALL]
        large = [band for band in sizes if band.least >= SMALL]
        return cls(
            sum(band.objects for band in small),
            sum(band.found for band in small),
            sum(band.objects for band in large),
            sum(band.found for band in large),
        )

    @property
    def small_lost(self) -> int:
        return self.small - self.small_found

    @property
    def lost(self) -> int:
        return self.small_lost + self.large - self.large_found

    @property
    def stand_out(self) -> bool:
        """They are many of the misses, and are found at most half as often as the rest."""
        if min(self.small, self.large_found) < FEWEST_OBJECTS or 3 * self.small_lost < self.lost:
            return False
        return self.small_found / self.small <= self.large_found / self.large / 2

    @property
    def are_all(self) -> bool:
        """Most of them are missed, and there are too few larger objects to compare them with."""
        few_others = self.large < FEWEST_OBJECTS or 10 * self.large < self.small
        return few_others and self.small_lost >= max(self.small_found, FEWEST_OBJECTS)


def longer_sides(split: Split, canvas: Pair, fit: str, tile: int | None) -> Array:
    """Of each counted object, in pixels of the network's input when it is fed a picture or tile."""
    if tile is None:
        return np.asarray(network_sizes(split, canvas, fit)[1].max(axis=1))
    owners, _, boxes = split.objects()
    scaled = np.zeros((len(split.pictures), 2))  # the picture's size, if all of it were so enlarged
    for owner in np.unique(owners).tolist():
        width, height = split.pictures[owner].size
        part = min(height, tile), min(width, tile)
        scaled[owner] = np.multiply(place(part, canvas, fit).scaled, (height, width)) / part
    return np.asarray((boxes[:, 2:] * scaled[owners, ::-1]).max(axis=1))


def suggest_tile(split: Split, canvas: Pair, misses: Array) -> int | None:
    """A tile in which a typical one of the `misses`, a mask of the counted objects, is ample.

    It is no smaller than the network's input, which would show no more detail. None if the
    pictures are hardly larger than that.
    """
    owners, _, boxes = split.objects()
    try:
        pictures = np.array([split.pictures[owner].size for owner in owners[misses].tolist()])
    except DarkcliError:  # the scores stand without a suggestion
        return None
    side = max(canvas)
    largest = np.median(pictures.max(axis=1)) / _LEAST_ZOOM
    if largest < side:
        return None
    typical = np.median((boxes[misses, 2:] * pictures).max(axis=1))
    tile = int(min(typical * side / _AMPLE, largest)) // SMALLEST * SMALLEST
    width, height = pictures[pictures.prod(axis=1).argmax()].tolist()
    return max(tile, side, tile_for((height, width), MOST_TILES))
