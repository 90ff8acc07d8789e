"""Pools, which take rows and columns in turn, and the softmax."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from darkcli.darknet.shape import Pair, Window
from darkcli.runtime.kernels.columns import padded
from darkcli.tensor import Array

LOWEST = float(np.finfo(np.float32).min)


def _slide(cells: Array, combine: np.ufunc, window: Window, out: Pair) -> Array:
    for axis, size, stride, count in zip((1, 2), window.kernel, window.stride, out):
        if count == 1:
            cells = combine.reduce(cells, axis, keepdims=True)
            continue
        reach = (count - 1) * stride + 1
        first, *rest = (
            cells[(slice(None),) * axis + (slice(tap, tap + reach, stride),)] for tap in range(size)
        )
        cells = combine(first, rest[0]) if rest else first.copy(order="K")
        for other in rest[1:]:
            combine(cells, other, out=cells)
    return cells


def max_pool(x: Array, window: Window, out: Pair) -> Array:
    return _slide(padded(x, window, out, LOWEST), np.maximum, window, out)


def cells_inside(area: Pair, window: Window, out: Pair) -> Array:
    """How many cells of each window lie inside the input, as 1 x Ho x Wo."""
    return _slide(padded(np.ones((1, *area), np.float32), window, out), np.add, window, out)


def average_pool(x: Array, window: Window, out: Pair) -> Array:
    total = _slide(padded(x, window, out), np.add, window, out)
    total /= cells_inside((x.shape[1], x.shape[2]), window, out)
    return total


def over_runs(x: Array, combine: np.ufunc, runs: Sequence[int]) -> Array:
    """Each run along axis 1 reduced to one value, in a form that broadcasts back onto `x`."""
    if len(runs) == 1:
        return np.asarray(combine.reduce(x, 1, keepdims=True))
    return np.repeat(combine.reduceat(x, np.cumsum([0, *runs[:-1]]), 1), runs, 1)


def softmax(x: Array, runs: Sequence[int]) -> Array:
    e: Array = np.exp(x - over_runs(x, np.maximum, runs))
    e /= over_runs(e, np.add, runs)
    return e
