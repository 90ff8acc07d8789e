"""Rounding to bytes: the 256 levels of an activation, and the integers of a node's weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.runtime.kernels.columns import gather
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array
from darkcli.tools.export.steps import Weighted

LEVELS = 255  # steps from the lowest level to the highest
_BINS = 1024
_SHRINKS = np.linspace(1, 0, 40, endpoint=False)[:, None]  # of the extremes, to be tried
_EVEN_WEIGHT = 0.1  # of a histogram: values that did not matter here may on other pictures
_CLIPPING_WEIGHT = 4  # neighbours are clipped together, so those errors add up and do not cancel
_HEADROOM = 2  # standard deviations of the pictures' peaks
# Without VNNI, x86 adds two products of a byte and a weight in 16 bits, and saturates.
# 2 * 255 * 64 = 32,640 still fits, so a file gives the same sums on every processor.
WEIGHT_LIMIT = 64
_BIAS_LIMIT = 2**30  # a bias is an int32, to which the products are added
_BLOCK = 160  # weights of a filter that make up for each other's errors; the work grows with it
_WINDOWS = 16384  # that are sampled, from all the pictures together
_DAMPING = 0.01  # of the mean variance: other pictures vary in ways that these do not
_SMALL_FILTER = 64  # with no more weights than this, one scale may by luck fit much better
_WIDER_SCALES = np.linspace(1, 1.15, 16, dtype=np.float32)


class Range(NamedTuple):
    """The levels of an unsigned byte. Zero is always one of them, as padding needs."""

    scale: float
    zero_point: int

    @classmethod
    def between(cls, low: float, high: float) -> Range:
        low, high = min(low, 0.0), max(high, 0.0)
        scale = max((high - low) / LEVELS, 1e-12)
        return cls(scale, round(-low / scale))

    @classmethod
    def symmetric(cls, peak: float) -> Range:
        """With zero in the middle: as a signed byte, its zero point is 0."""
        return cls(max(peak / (LEVELS // 2), 1e-12), LEVELS // 2 + 1)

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

    def best_range(self, symmetric: bool = False) -> Range:
        """The one with the least error: a narrower one rounds more finely, but clips more."""
        weights = _EVEN_WEIGHT * self._counts / self._counts.sum()
        if self._weights.any():
            weights += (1 - _EVEN_WEIGHT) * self._weights / self._weights.sum()
        centres = self._low + (np.arange(_BINS) + 0.5) * self._width
        lows, highs = self._low * _SHRINKS, self._high * _SHRINKS
        if symmetric:
            highs = np.maximum(highs, -lows)
            lows = -highs
        below = np.maximum(lows - centres, 0) ** 2 @ weights
        above = np.maximum(centres - highs, 0) ** 2 @ weights
        rounding = ((highs.T - lows) / LEVELS) ** 2 / 12
        errors = rounding + _CLIPPING_WEIGHT * (below[:, None] + above)
        stretch = self._stretch()
        if symmetric:
            return Range.symmetric(stretch * float(highs[errors.diagonal().argmin(), 0]))
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        return Range.between(stretch * float(lows[low, 0]), stretch * float(highs[high, 0]))

    def _stretch(self) -> float:
        """A value whose peak differs from picture to picture will go higher still on new ones.

        That is the way of late layers, which answer to objects, and there clipping loses those.
        """
        _, mean, square = self._peak_sums / self._peak_sums[0]
        deviation = max(square - mean**2, 0) ** 0.5
        return float(1 + _HEADROOM * deviation / mean) if mean else 1.0


class Rounded(NamedTuple):
    """Float arrays, in which each weight is a whole multiple of its filter's scale."""

    weights: Array
    biases: Array
    scales: Array


class Windows:
    """How the values under a convolution's filters vary together, in blocks of nearby channels."""

    def __init__(self, node: ops.Node, op: ops.Conv, pictures: int) -> None:
        self._wanted = _WINDOWS // pictures
        self._window, self._area = op.window, node.output.shape.area
        cells, channels = op.window.kernel[0] * op.window.kernel[1], node.inputs[0].shape.c
        counts = range(1, _BLOCK // cells + 1)
        together = max((n for n in counts if channels // op.groups % n == 0), default=0)
        size = together * cells or op.window.kernel[1]  # a huge kernel goes row by row
        self._shape = op.groups, channels // op.groups * cells // size, size
        self._sums, self._products = np.zeros((*self._shape, 1)), np.zeros((*self._shape, size))
        self._count, self._rng = 0, np.random.default_rng(0)

    def add(self, x: Array) -> None:
        columns = gather(x, self._window, self._area)
        if columns.shape[1] > self._wanted:
            columns = columns.take(self._rng.integers(columns.shape[1], size=self._wanted), axis=1)
        blocks = columns.reshape(*self._shape, -1).astype(np.float64, order="C")  # as BLAS needs
        self._sums += blocks.sum(axis=3, keepdims=True)
        self._products += blocks @ blocks.swapaxes(2, 3)
        self._count += blocks.shape[3]

    def covariance(self) -> Array:
        """Groups x blocks x size x size. It can always be inverted."""
        mean, products = self._sums / self._count, self._products / self._count
        covariance = products - mean * mean.swapaxes(2, 3)
        floor = np.einsum("gbii->gb", _DAMPING * covariance + 1e-9 * products) / self._shape[2]
        return np.asarray(covariance + (floor + 1e-20)[..., None, None] * np.eye(self._shape[2]))


def filter_axis(op: Weighted) -> int:
    return 1 if isinstance(op, ops.Deconv) else 0


def round_weights(
    node: ops.Node,
    op: Weighted,
    constants: Constants,
    input_mean: Array,
    input_scale: float,
    windows: Windows | None,
) -> Rounded:
    """`input_mean` has the mean of each channel that it reads."""
    weights, biases = constants[op.weights], constants[op.biases]
    by_filter = np.moveaxis(weights, filter_axis(op), 0)
    rows = by_filter.reshape(len(by_filter), -1)
    scales = np.abs(rows).max(axis=1) / WEIGHT_LIMIT
    # A dead filter has tiny weights, and its bias would not fit in steps as small as theirs.
    scales = np.maximum(scales, np.maximum(np.abs(biases), 1e-6) / (input_scale * _BIAS_LIMIT))
    if windows:
        levels, scales = _best_levels(rows, scales, windows.covariance())
    else:
        levels = np.rint(rows / scales[:, None])
    rounded = np.moveaxis((levels * scales[:, None]).reshape(by_filter.shape), 0, filter_axis(op))

    # What is left of the errors shifts each filter's mean, which its bias can undo.
    average = np.empty(node.inputs[0].shape, np.float32)
    average[:] = input_mean[:, None, None]
    errors = {op.weights: rounded - weights, op.biases: np.zeros_like(biases)}
    shift = prepare(node, errors)(average).mean(axis=(1, 2))
    return Rounded(rounded, biases - shift, scales)


def _best_levels(rows: Array, least_scales: Array, covariance: Array) -> tuple[Array, Array]:
    """Each filter's whole numbers, and their scale."""
    factor = np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
    wider = _WIDER_SCALES if rows.shape[1] <= _SMALL_FILTER else _WIDER_SCALES[:1]
    scales = wider[:, None] * least_scales
    levels, errors = zip(*(_round_in_turn(rows / own[:, None], factor) for own in scales))
    best = np.argmin(np.array(errors) * scales**2, axis=0), np.arange(len(rows))
    return np.array(levels)[best], scales[best]


def _round_in_turn(rows: Array, factor: Array) -> tuple[Array, Array]:
    """Round one weight after another, and let those that remain make up for each one's error.

    Where two inputs rise and fall together, one weight can go down as the other goes up, and the
    sum stays right. The Cholesky `factor` of the inputs' inverse covariance says by how much.
    This is the method known as GPTQ. It also returns the variance of each filter's error.
    """
    groups, count, size, _ = factor.shape
    blocks = rows.reshape(groups, -1, count, size).transpose(0, 2, 3, 1).copy()  # filters last
    errors = np.zeros_like(blocks)
    for i in range(size):
        wanted = blocks[:, :, i] - (factor[:, :, i : i + 1, :i] @ errors[:, :, :i])[:, :, 0]
        blocks[:, :, i] = np.clip(np.rint(wanted), -WEIGHT_LIMIT, WEIGHT_LIMIT)
        errors[:, :, i] = (wanted - blocks[:, :, i]) / factor[:, :, i, i, None]
    variances = np.square(errors, dtype=np.float64).sum(axis=(1, 2)).ravel()
    return blocks.transpose(0, 3, 1, 2).reshape(rows.shape), variances
