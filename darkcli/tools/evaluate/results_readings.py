"""Choosing between the readings of a file of results, by how its boxes then lie on the labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, note
from darkcli.predict.boxes import Found
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, overlaps_of

LEAST_FIT = 0.1  # of the boxes' confidence that lies on labels; chance gives less
_FEWEST_PICTURES, _MOST_PICTURES, _MOST_BOXES = 6, 40, 10  # that are tried on other pictures


class Reading(NamedTuple):
    title: str
    meanings: Mapping[Any, Any]


# For each of the best boxes, its share of their confidence if these meanings put it on a label.
Fit = Callable[[Mapping[Any, Any]], Array]


def choose(file: str, field: str, readings: Sequence[Reading], fit: Fit, hint: str) -> Reading:
    """The first, unless another fits clearly better. One that fits a little better is an error."""
    usual = readings[0]
    others = [reading for reading in readings if reading.meanings != usual.meanings]
    if not others:
        return usual
    ours = fit(usual.meanings)
    other, theirs = max(((own, fit(own.meanings)) for own in others), key=lambda own: own[1].sum())
    if theirs.sum() <= max(ours.sum(), LEAST_FIT):
        return usual
    if theirs[ours == 0].sum() < 2 * ours[theirs == 0].sum():
        message = f"{field} could go by {usual.title} or by {other.title}"
        raise DarkcliError(message, hint=hint, file=file)
    note(f"{file}: {field} goes by {other.title}, since the boxes fit that, and not {usual.title}")
    return other


def belong_elsewhere(best: Found, owners: Array, split: Split) -> bool:
    """Whether the boxes of most image ids lie on the labels of another picture than their own.

    `best` are COCO's boxes, the surest first. Among many pictures some fit by chance, but those
    would fit as well if their labels were mirrored.
    """
    truth, sizes = Truth.of(split.pictures), np.full((len(split.pictures), 2), np.nan)
    for place, picture in enumerate(split.pictures):
        with suppress(DarkcliError):
            sizes[place] = picture.labelled_size
    units = np.tile(sizes[truth.picture], 2)
    labels, mirrored = truth.box * units, abs(truth.box - [1, 0, 0, 0]) * units
    places, starts = np.unique(truth.picture, return_index=True)
    sure = np.flatnonzero(owners >= 0)[: len(labels) // 2]
    keys = [key for key, _ in Counter(best.picture[sure].tolist()).most_common(_MOST_PICTURES)]
    if len(keys) < _FEWEST_PICTURES:
        return False

    def fits(objects: Array, rows: Array) -> Array:
        """For each picture with labels, the mean IoU of the boxes with their nearest."""
        corner, size = best.box[rows, :2], best.box[rows, 2:]
        overlaps = overlaps_of(objects, np.hstack([corner + size / 2, size]))
        return np.asarray(np.maximum.reduceat(overlaps, starts).mean(axis=1))

    own, closest, chance = np.zeros((3, len(keys)))
    for index, key in enumerate(keys):
        rows = sure[best.picture[sure] == key][:_MOST_BOXES]
        real = fits(labels, rows)
        own[index], closest[index] = real[places == owners[rows[0]]].sum(), real.max()
        chance[index] = fits(mirrored, rows).max()
    gains = closest - chance
    beats_chance = gains.mean() > max(0.1, 4 * gains.std() / np.sqrt(len(keys)))
    return bool(beats_chance and closest.mean() > max(0.45, 2 * own.mean()))
