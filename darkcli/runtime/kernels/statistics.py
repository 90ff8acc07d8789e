"""Statistics of arrays, taken block by block so that they need no memory of their own."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, isfinite, nan, sqrt
from typing import NamedTuple

import numpy as np

from darkcli.common.records import Record
from darkcli.runtime.kernels.threads import run_parallel
from darkcli.tensor import Array

_BLOCK = 1 << 17
_ONES = np.ones(_BLOCK, np.float32)  # a dot product is NumPy's quickest sum


@dataclass(kw_only=True)
class Figures(Record):
    """Of some values. The first four leave out NaN and infinity, which the last two count."""

    min: float
    max: float
    mean: float
    std: float
    zeros: float  # a fraction of all the values
    nan: int
    inf: int


class _Moments(NamedTuple):
    finite: int = 0
    low: float = inf
    high: float = -inf
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    zeros: int = 0
    nans: int = 0
    infinities: int = 0

    def joined(self, other: _Moments) -> _Moments:
        total, gap = self.finite + other.finite, other.mean - self.mean
        weight = other.finite / max(total, 1)
        return _Moments(
            total,
            min(self.low, other.low),
            max(self.high, other.high),
            self.mean + gap * weight,
            self.squares + other.squares + gap * gap * self.finite * weight,
            self.zeros + other.zeros,
            self.nans + other.nans,
            self.infinities + other.infinities,
        )


def _moments(block: Array) -> _Moments:
    count, low, high = block.size, float(block.min()), float(block.max())
    if not (isfinite(low) and isfinite(high)):
        finite, nans = block[np.isfinite(block)], int(np.isnan(block).sum())
        rest = _moments(finite) if finite.size else _Moments()
        return rest._replace(nans=nans, infinities=count - finite.size - nans)
    zeros = int(np.count_nonzero(block == 0)) if low <= 0 <= high else 0
    if block.dtype == np.float32 and 1e-15 < max(-low, high) < 1e15:
        mean, raw = float(block @ _ONES[:count]) / count, float(block @ block)
        if count * mean * mean < 0.8 * raw:  # or else the subtraction would lose digits
            return _Moments(count, low, high, mean, raw - count * mean * mean, zeros)
    wide = block.astype(np.float64)
    mean = float(wide.mean())
    wide -= mean
    return _Moments(count, low, high, mean, float(wide @ wide), zeros)


class Statistics:
    """Of all the values added so far. NaN and infinity are counted, and otherwise left out."""

    def __init__(self, *arrays: Array) -> None:
        self._total = _Moments()
        for array in arrays:
            self.add(array)

    @property
    def nan(self) -> int:
        return self._total.nans

    @property
    def inf(self) -> int:
        return self._total.infinities

    def add(self, array: Array, threads: int = 1) -> None:
        flat = array.ravel(order="K")
        starts, found = range(0, flat.size, _BLOCK), {}

        def measure(start: int) -> None:
            found[start] = _moments(flat[start : start + _BLOCK])

        run_parallel(measure, starts, threads if len(starts) > 2 else 1)
        for start in starts:  # in order, so that the rounding is the same every time
            self._total = self._total.joined(found[start])

    def figures(self) -> Figures:
        count, low, high, mean, squares, zeros, *_ = self._total
        return Figures(
            min=low if count else nan,
            max=high if count else nan,
            mean=mean if count else nan,
            std=sqrt(squares / count) if count else nan,
            zeros=zeros / max(count + self.nan + self.inf, 1),
            nan=self.nan,
            inf=self.inf,
        )
