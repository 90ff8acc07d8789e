"""The range of the values in one array of a weights file."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.darknet.network import Slot


class Spread(NamedTuple):
    """The values of one array. The first four figures leave out NaN and infinity."""

    slot: Slot
    min: float
    max: float
    mean: float
    std: float
    nan: int
    inf: int
