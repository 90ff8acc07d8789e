"""Choosing the 256 levels of each activation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.tensor import Array

LEVELS = 255  # steps from the lowest level to the highest
_BINS = 1024
_SHRINKS = np.linspace(1, 0, 40, endpoint=False)[:, None]  # of the extremes, to be tried
_EVEN_WEIGHT = 0.1  # of a histogram: values that did not matter here may on other pictures
_CLIPPING_WEIGHT = 4  # neighbours are clipped together, so those errors add up and do not cancel
_HEADROOM = 2  # standard deviations of the pictures' peaks


class Range(NamedTuple):
    """The levels of an unsigned byte. Zero is always one of them, as padding needs."""

    scale: float
    zero_point: int

    @classmethod
    def between(cls, low: float, high: float) -> Range:
        low, high = min(low, 0.0), max(high, 0.0)
        scale = max((high - low) / LEVELS, 1e-12)
        return cls(scale, round(-low / scale))

    def error(self, x: Array) -> Array:
        """What QuantizeLinear and DequantizeLinear add to `x`."""
        levels = np.rint(x * (1 / self.scale))
        np.clip(levels, -self.zero_point, LEVELS - self.zero_point, out=levels)
        levels *= self.scale
        levels -= x
        return np.asarray(levels)


class Histogram:
    """How often a value has each size, and how much the network's outputs depend on it there."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high
        self._width = max(high - low, 1e-12) / _BINS
        self._counts, self._weights = np.zeros(_BINS), np.zeros(_BINS)
        self._peak_sums = np.zeros(3)  # of each picture's peak to the powers 0, 1 and 2

    def add(self, x: Array, gradient: Array) -> None:
        bins = ((x.ravel() - self._low) * (1 / self._width)).astype(np.intp)
        np.clip(bins, 0, _BINS - 1, out=bins)
        self._counts += np.bincount(bins, minlength=_BINS)
        self._weights += np.bincount(bins, np.square(gradient).ravel(), _BINS)
        self._peak_sums += float(max(x.max(), -x.min())) ** np.arange(3)

    def best_range(self) -> Range:
        """The one with the least error: a narrower one rounds more finely, but clips more."""
        weights = _EVEN_WEIGHT * self._counts / self._counts.sum()
        if self._weights.any():
            weights += (1 - _EVEN_WEIGHT) * self._weights / self._weights.sum()
        centres = self._low + (np.arange(_BINS) + 0.5) * self._width
        lows, highs = self._low * _SHRINKS, self._high * _SHRINKS
        below = np.maximum(lows - centres, 0) ** 2 @ weights
        above = np.maximum(centres - highs, 0) ** 2 @ weights
        rounding = ((highs.T - lows) / LEVELS) ** 2 / 12
        errors = rounding + _CLIPPING_WEIGHT * (below[:, None] + above)
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        stretch = self._stretch()
        return Range.between(stretch * float(lows[low, 0]), stretch * float(highs[high, 0]))

    def _stretch(self) -> float:
        """A value whose peak differs from picture to picture will go higher still on new ones.

        That is the way of late layers, which answer to objects, and there clipping loses those.
        """
        _, mean, square = self._peak_sums / self._peak_sums[0]
        deviation = max(square - mean**2, 0) ** 0.5
        return float(1 + _HEADROOM * deviation / mean) if mean else 1.0
