"""Statistics of arrays, taken block by block so that they need no memory of their own."""

from __future__ import annotations

from math import inf, isfinite, nan, sqrt

import numpy as np

from darkcli.kernels import Array

_BLOCK = 1 << 16


class Statistics:
    """Of all the values added so far. NaN and infinity are counted, and otherwise left out."""

    def __init__(self, *arrays: Array) -> None:
        self.nan = self.inf = self._finite = self._zeros = 0
        self._min, self._max, self._mean, self._squares = inf, -inf, 0.0, 0.0
        for array in arrays:
            self.add(array)

    def add(self, array: Array) -> None:
        flat = array.ravel(order="K")
        with np.errstate(all="ignore"):
            for start in range(0, flat.size, _BLOCK):
                self._add_block(flat[start : start + _BLOCK])

    def _add_block(self, block: Array) -> None:
        low, high = float(block.min()), float(block.max())
        if not (isfinite(low) and isfinite(high)):
            finite, nans = block[np.isfinite(block)], int(np.isnan(block).sum())
            self.nan += nans
            self.inf += block.size - finite.size - nans
            return self._add_block(finite) if finite.size else None
        if block.dtype != np.float32 or not 1e-15 < max(-low, high) < 1e15:
            block = block.astype(np.float64)  # or the squares would leave float32's range
        count, mean = block.size, float(np.einsum("i->", block)) / block.size
        centred = block - mean
        rest = float(np.einsum("i->", centred)) / count  # what the first sum lost to rounding
        squares = float(np.einsum("i,i->", centred, centred)) - count * rest * rest
        total, gap = self._finite + count, mean + rest - self._mean
        self._squares += max(squares, 0) + gap * gap * count * self._finite / total
        self._mean += gap * count / total
        self._finite = total
        self._min, self._max = min(self._min, low), max(self._max, high)
        if low <= 0 <= high:
            self._zeros += int(np.count_nonzero(block == 0))
        return None

    def record(self) -> dict[str, float]:
        """min, max, mean, std, the share of zeros, and the counts of nan and inf."""
        n = self._finite
        moments = (self._min, self._max, self._mean, sqrt(self._squares / n)) if n else (nan,) * 4
        return {
            **dict(zip(("min", "max", "mean", "std"), moments)),
            "zeros": self._zeros / max(n + self.nan + self.inf, 1),
            "nan": self.nan,
            "inf": self.inf,
        }
