"""One cause behind most of the wrong boxes, which no training or relabelling would cure.

Each correction that `corrections` offers is tried on the best boxes of a sample of the pictures.
The one that turns enough of their misses into hits names the cause.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from darkcli.common.records import Record
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.dataset.records import LabelledPicture, Split, header_of, upright_size
from darkcli.errors import DarkcliError, warn
from darkcli.predict.boxes import Found
from darkcli.tensor import Array
from darkcli.tools.evaluate.corrections import Correction, Sample, corrections, rotations
from darkcli.tools.evaluate.matching import Truth, match

_MOST_PICTURES = 1000
_MOST_BOXES = 600
_LEAST_GAIN = 8  # in hits; fewer come about by chance when a hundred corrections are tried
_LEAST_GAIN_BY_ROTATION = 3  # since the pictures' tags leave only a few to try


@dataclass
class Cause(Record):
    kind: str  # rotation, unit, box_form, letterbox, size or classes
    message: str  # what is wrong, and the evidence
    hint: str  # what is likelier to be at fault, and what to do


def find_cause(
    split: Split,
    names: Names,
    truth: Truth,
    found: Found,
    *,
    iou: float,
    stored: bool,
    canvas: Pair | None,
) -> Cause | None:
    """`canvas` is the height and width of the network's input, or None for stored results.

    A rotation is also given as a warning, since the score then says nothing of the model.
    """
    places = np.unique(truth.picture[truth.counted])
    if not len(places) or not len(found.score):
        return None
    places = np.random.default_rng(0).permutation(places)[:_MOST_PICTURES]
    sizes, orientations = np.ones((len(split.pictures), 2)), np.ones(len(split.pictures), int)
    for place in places.tolist():
        sizes[place], orientations[place] = _size_and_orientation(split.pictures[place])

    def sample_of(places: Array) -> Sample:
        return Sample(*_best_boxes(truth, found, places), sizes, orientations, stored)

    # Above 0.5, even the corrected boxes of a sound model may be too loose to show anything.
    for level in dict.fromkeys([iou, min(iou, 0.5)]):
        if cause := _rotation(
            [sample_of(places[orientations[places] == tag]) for tag in range(2, 9)], level
        ):
            warn(f"{cause.message}; {cause.hint}")
            return cause
        sample = sample_of(places)
        if best := _best(sample, corrections(sample, names, canvas, level), level, _LEAST_GAIN):
            return _cause(*best, len(sample.found.score))
    return None


def _size_and_orientation(picture: LabelledPicture) -> tuple[tuple[float, float], int]:
    stated = picture.coco.size if picture.coco else None
    try:
        header = header_of(picture.path)
    except DarkcliError:  # stored results are scored without the pictures
        return stated or (1, 1), 1
    return stated or upright_size(header), header.orientation


def _best_boxes(truth: Truth, found: Found, places: Array) -> tuple[Truth, Found]:
    """The objects of some pictures, and those of their boxes that even a weak model gets right.

    They are half as many as the objects, or up to as many if they score above 0.5.
    """
    truth = Truth(*(column[np.isin(truth.picture, places)] for column in truth))
    rows = np.flatnonzero(np.isin(found.picture, places))
    rows = rows[np.argsort(-found.score[rows], kind="stable")]
    objects = int(truth.counted.sum())
    rows = rows[: np.clip((found.score[rows] > 0.5).sum(), (objects + 1) // 2, objects)]
    best = found.take(np.random.default_rng(0).permutation(rows)[:_MOST_BOXES])
    return Truth(*(column[np.isin(truth.picture, best.picture)] for column in truth)), best


def _rotation(samples: list[Sample], iou: float) -> Cause | None:
    """Each sample has the pictures with one tag, since some tags may have been heeded."""
    judged = [(own, _best(own, rotations(own), iou, 1)) for own in samples if len(own.found.score)]
    rows = [(*best, len(sample.found.score)) for sample, best in judged if best]
    if not rows:
        return None
    before, after, boxes = np.sum([row[1:] for row in rows], axis=0).tolist()
    if after - before < max(_LEAST_GAIN_BY_ROTATION, before):
        return None
    correction = max(rows, key=lambda row: row[2] - row[1])[0]
    return _cause(correction, before, after, boxes)


def _best(
    sample: Sample, offered: Iterable[Correction], iou: float, least_gain: int
) -> tuple[Correction, int, int] | None:
    """The correction that explains the misses, with the hits before and after it.

    It must win a third of them, as a weak model has misses of its own, and a tenth of all boxes.
    Of those that do about equally well, the first is taken.
    """
    boxes, before = len(sample.found.score), _hits(sample, iou)
    needed = before + max(least_gain, (boxes - before) / 3, boxes / 10)
    if needed > boxes:
        return None
    with np.errstate(all="ignore"):
        tried = [(correction, _hits(correction.sample, iou)) for correction in offered]
    enough = max(needed, 0.97 * max((hits for _, hits in tried), default=0))
    return next(((own, before, hits) for own, hits in tried if hits >= enough), None)


def _hits(sample: Sample, iou: float) -> int:
    matches = match(sample.truth, sample.found, iou)
    return int((matches.hit | matches.ignored).sum())


def _cause(correction: Correction, before: int, after: int, boxes: int) -> Cause:
    evidence = f"of {boxes:,} confident boxes, {before:,} match a label, and {after:,} would"
    return Cause(correction.kind, f"{correction.fault} ({evidence} if corrected)", correction.hint)
