"""Choosing between the readings of a file of results, by how its boxes then lie on the labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from darkcli.errors import DarkcliError, note
from darkcli.tensor import Array

LEAST_FIT = 0.1  # of the boxes' confidence that lies on labels; chance gives less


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
