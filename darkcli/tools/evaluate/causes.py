"""One cause behind most of the wrong boxes, which no training or relabelling would cure.

Each correction that `corrections` offers is tried on the best boxes of a sample of the pictures.
The one that turns enough of their misses into hits names the cause.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.dataset.records import LabelledPicture, Split, header_of, upright_size
from darkcli.errors import DarkcliError, warn
from darkcli.predict.boxes import Found
from darkcli.tensor import Array
from darkcli.tools.evaluate.corrections import Correction, Sample, corrections, rotations
from darkcli.tools.evaluate.matching import Truth, match
from darkcli.tools.evaluate.records import Cause

_MOST_PICTURES = 1000
_MOST_BOXES = 600
_LEAST_GAIN_BY_ROTATION = 3  # in hits, over all orientations


class _Trial(NamedTuple):
    correction: Correction
    boxes: int
    before: int  # hits among those boxes
    after: int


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

    A cause is also given as a warning, since the score then says little of the model.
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

    # A gross fault shows best at 0.5, which sound boxes pass; a slight one only at a higher IoU.
    for level in dict.fromkeys([min(iou, 0.5), iou]):
        turned = [sample_of(places[orientations[places] == tag]) for tag in range(2, 9)]
        sample = sample_of(places)
        offered = corrections(sample, names, canvas, level)
        if best := _best_rotation(turned, level) or _best(sample, offered, level):
            correction, boxes, before, after = best
            warn(f"the score is too low, since {correction.fault}")
            evidence = f"{before:,} of {boxes:,} confident boxes match, and {after:,} if corrected"
            return Cause(correction.kind, f"{correction.fault} ({evidence})", correction.hint)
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


def _best_rotation(samples: list[Sample], iou: float) -> _Trial | None:
    """Each sample has the pictures with one tag, since some tags may have been heeded."""
    tried = [_best(sample, rotations(sample), iou) for sample in samples if len(sample.found.score)]
    if not (trials := [trial for trial in tried if trial]):
        return None
    boxes, before, after = np.sum([trial[1:] for trial in trials], axis=0).tolist()
    if after - before < max(_LEAST_GAIN_BY_ROTATION, before / 2):
        return None
    return _Trial(max(trials, key=lambda trial: trial.after).correction, boxes, before, after)


def _best(sample: Sample, offered: Iterable[Correction], iou: float) -> _Trial | None:
    """The correction that explains the misses; of those that do about equally well, the first.

    It must win a tenth of all boxes, and a fifth of the misses, as a weak model has its own too.
    """
    boxes, before = len(sample.found.score), _hits(sample, iou)
    needed = before + max(1, (boxes - before) / 5, boxes / 10)
    if needed > boxes:
        return None
    with np.errstate(all="ignore"):
        trials = [_Trial(own, boxes, before, _hits(own.sample, iou)) for own in offered]
    trials = [own for own in trials if own.after >= max(needed, before + own.correction.least_gain)]
    most = max((trial.after for trial in trials), default=0)
    return next((trial for trial in trials if trial.after >= 0.97 * most), None)


def _hits(sample: Sample, iou: float) -> int:
    matches = match(sample.truth, sample.found, iou)
    return int((matches.hit | matches.ignored).sum())
