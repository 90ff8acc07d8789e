"""From the gradient at the output of a convolution, pool or softmax to that at its input."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from darkcli.darknet.shape import Pair, Shape, Window
from darkcli.runtime.kernels.columns import padded, scatter, taps
from darkcli.runtime.kernels.convolution import CACHED
from darkcli.runtime.kernels.pooling import LOWEST, cells_inside, max_pool, over_runs
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.tensor import Array

_FEWEST_ROWS = 128
_WORTH_A_THREAD = 8_000_000  # multiply-adds


def _area(x: Array) -> Pair:
    return x.shape[1], x.shape[2]


def _in_blocks(
    part: Callable[[slice], Array], units: int, parts: int, x: Shape, like: Array, threads: int
) -> Array:
    """An input's gradient from those of runs of its channels, each made while in the cache."""
    threads = threads if parts > 1 else 1
    if threads == 1 and parts <= 1:
        return part(slice(0, units))
    result, depth = np.empty(x, like.dtype), x.c // units

    def work(run: slice) -> None:
        result[run.start * depth : run.stop * depth] = part(run)

    run_parallel(work, split(units, -(-parts // threads) * threads), threads)
    return result


def convolve_back(
    delta: Array, weights: Array, window: Window, groups: int, x: Shape, threads: int = 1
) -> Array:
    """col2im of the transposed weights times the delta."""
    out, size = _area(delta), window.kernel[0] * window.kernel[1]
    filters = weights.reshape(groups, len(weights) // groups, -1)
    deltas = delta.reshape(groups, len(weights) // groups, -1)
    inside = all(pad < span for pad, span in zip(window.pad, window.span))

    def image(columns: Array, channels: int) -> Array:
        if window[:3] == ((1, 1), (1, 1), (0, 0)) and out == x.area:
            return columns.reshape(channels, *out)
        return scatter(columns, x._replace(c=channels), window, out)

    def of_channels(run: slice) -> Array:
        transposed = filters[0, :, run.start * size : run.stop * size].T
        return image(transposed @ deltas[0], run.stop - run.start)

    def of_groups(run: slice) -> Array:
        if groups == x.c == len(weights) and window.stride == (1, 1) and inside:
            return _depthwise_back(delta[run], weights[run, 0], window, x.area)
        transposed = filters[run].transpose(0, 2, 1)
        # With one filter in each group there is nothing to sum, and matmul is slow at that.
        columns = transposed * deltas[run] if len(weights) == groups else transposed @ deltas[run]
        return image(columns, len(columns) * x.c // groups)

    blocks = x.c * size * out[0] * out[1] // CACHED
    if groups > 1:
        return _in_blocks(of_groups, groups, blocks, x, delta, threads)
    # Each block reads all of the delta, so a product must not have too few rows.
    blocks = min(blocks, x.c * size // _FEWEST_ROWS) if size > 1 else 1
    shared = threads if weights.size * out[0] * out[1] > _WORTH_A_THREAD else 1
    return _in_blocks(of_channels, x.c, max(blocks, shared), x, delta, threads)


def _depthwise_back(delta: Array, kernels: Array, window: Window, area: Pair) -> Array:
    """At stride 1, col2im is a convolution with the kernels turned half round.

    Each channel is taken as one long row, margins and all, because short loops are slow.
    """
    top, left = (span - 1 - pad for span, pad in zip(window.span, window.pad))
    turned = window._replace(pad=(top, left))
    cells = np.ascontiguousarray(padded(delta, turned, (area[0] + 1, area[1])))
    lines = taps(cells, turned, (1, area[0] * cells.shape[2]))
    rows = np.ascontiguousarray(kernels[:, ::-1, ::-1]).reshape(len(cells), 1, -1)
    sums = rows @ np.ascontiguousarray(lines).reshape(len(cells), rows.shape[2], -1)
    return np.asarray(sums.reshape(len(cells), area[0], -1)[:, :, : area[1]])


def max_pool_back(delta: Array, x: Array, y: Array, window: Window, threads: int = 1) -> Array:
    """Each delta goes to the first largest cell of its window, found row first, then column."""
    (kh, kw), (sh, sw), (top, left) = window.kernel, window.stride, window.pad
    across, down = Window((1, kw), (1, sw), (0, left)), Window((kh, 1), (sh, 1), (top, 0))

    def of_channels(run: slice) -> Array:
        rows = max_pool(x[run], across, (x.shape[1], y.shape[2]))
        to_rows = _to_first_match(delta[run], rows, y[run], down)
        return _to_first_match(to_rows, x[run], rows, across)

    blocks = x.size * kw // sw // CACHED
    return _in_blocks(of_channels, len(x), blocks, Shape(*x.shape), delta, threads)


def _to_first_match(delta: Array, x: Array, y: Array, window: Window) -> Array:
    out = _area(y)
    cells = taps(padded(x, window, out, LOWEST), window, out)
    parts, found = np.empty(cells.shape, delta.dtype), np.zeros(y.shape, bool)
    for u, v in np.ndindex(*window.kernel):
        first = (cells[:, u, v] == y) > found
        found |= first
        np.multiply(delta, first, out=parts[:, u, v])
    return scatter(parts, x.shape, window, out)


def average_pool_back(delta: Array, window: Window, x: Shape) -> Array:
    out = _area(delta)
    parts = delta / cells_inside(x.area, window, out)
    if out == (1, 1) and window.kernel == x.area and window.pad == (0, 0):
        return np.broadcast_to(parts, x)
    every_tap = np.broadcast_to(parts[:, None, None], (x.c, *window.kernel, *out))
    return scatter(every_tap, x, window, out)


def softmax_back(delta: Array, y: Array, runs: Sequence[int]) -> Array:
    # A constant added to a run's deltas changes nothing. Taking off the likeliest class's delta
    # keeps its gradient from cancelling to 0 when its probability rounds to 1.
    likeliest = y == over_runs(y, np.maximum, runs)
    delta = delta - over_runs(np.where(likeliest, delta, -np.inf), np.maximum, runs)
    return np.asarray(y * (delta - over_runs(delta * y, np.add, runs)))
