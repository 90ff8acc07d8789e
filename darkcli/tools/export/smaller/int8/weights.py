"""Rounding a node's weights to integers, and correcting its biases for that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.runtime.kernels.columns import gather
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array
from darkcli.tools.export.smaller.steps import Weighted

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits, and saturates.
# 2 * 255 * 64 = 32,640 still fits, so a file gives the same sums on every processor.
WEIGHT_LIMIT = 64
_BIAS_LIMIT = 2**30  # a bias is an int32, to which the products are added
_BLOCK = 160  # weights of a filter that make up for each other's errors; the work grows with it
_WINDOWS = 16384  # that are sampled, from all the pictures together
_DAMPING = 0.01  # of the mean variance: other pictures vary in ways that these do not
_SMALL_FILTER = 64  # with no more weights than this, one scale may by luck fit much better
_WIDER_SCALES = np.linspace(1, 1.15, 16, dtype=np.float32)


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
