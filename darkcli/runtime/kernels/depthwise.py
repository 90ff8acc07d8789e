"""Depthwise convolutions, alone and together with the 1x1 convolutions around them."""

from __future__ import annotations

import threading
from collections.abc import Callable

import numpy as np

from darkcli.darknet.ops import Conv
from darkcli.darknet.shape import Shape, Window
from darkcli.runtime.kernels.activations import activate
from darkcli.runtime.kernels.columns import allocate, band_start, taps
from darkcli.runtime.kernels.convolution import (
    CACHED,
    Block,
    Convolution,
    Pointwise,
    useful_threads,
)
from darkcli.runtime.kernels.threads import run_parallel, scratch
from darkcli.tensor import Array

_HEAD_START = 1_000_000  # in the units of `Convolution.cost`


class Depthwise(Convolution):
    """One filter for each channel. With channels last, a tap multiplies a whole row at once."""

    def __init__(
        self, op: Conv, weights: Array, biases: Array, shape: Shape, threads: int, last: bool
    ) -> None:
        super().__init__(op, weights, biases, shape, threads, last=True)

    def arrange(self, weights: Array) -> Array:
        return np.tile(weights[:, 0].transpose(1, 2, 0), self.shape.w)

    def cost(self) -> int:
        return self.shape.size * (10 * self.depth + 32)  # no BLAS here

    def band_rows(self) -> int:
        down, across = self.op.window.stride
        return CACHED // (self.shape.c * self.shape.w * max(down, across))

    def sums(self, x: Array, block: Block, out: Array) -> None:
        cells, total = self.cells(x, block[1], last=True), _lines(out)
        for i, (columns, filters) in enumerate(self.phases(cells)):
            pixels = np.ascontiguousarray(columns.transpose(1, 2, 0))
            _accumulate(self.windows(pixels, filters, len(total)), filters, total, first=not i)

    def phases(self, cells: Array) -> list[tuple[Array, Array]]:
        """Taps that are a stride apart read the same columns: those columns, and those taps."""
        (_, width), (_, stride), _, (_, dilation) = self.op.window
        starts = range(min(stride, width))
        return [(cells[:, :, v * dilation :: stride], self.filters[:, v::stride]) for v in starts]

    def windows(self, pixels: Array, filters: Array, rows: int) -> Array:
        """One phase's contiguous H x W x C cells, seen as kernel row, kernel column, row, line."""
        kernel, (_, (down, _), _, dilation) = filters.shape[:2], self.op.window
        window = Window((kernel[0], kernel[1]), (down, 1), dilation=dilation)
        view = taps(pixels.transpose(2, 0, 1), window, (rows, self.shape.w))
        return view.transpose(1, 2, 3, 4, 0).reshape(*kernel, rows, -1)


def _lines(x: Array) -> Array:
    return x.transpose(1, 2, 0).reshape(x.shape[1], -1)


def _accumulate(windows: Array, filters: Array, total: Array, first: bool) -> None:
    if first:
        np.einsum("uvhn,uvn->hn", windows, filters, out=total)
    else:
        total += np.einsum("uvhn,uvn->hn", windows, filters)


class Bottleneck:
    """A 1x1, a depthwise and another 1x1 convolution, band by band.

    The wide maps between them never leave the cache, and only the narrow input is padded: it gets
    a channel that is 1 inside and 0 outside, whose weights are the biases. So the first activation
    must take 0 to 0.
    """

    def __init__(self, widen: Pointwise, depthwise: Depthwise, narrow: Pointwise, threads: int):
        self.widen, self.depthwise, self.narrow = widen, depthwise, narrow
        self.filters = np.vstack([widen.filters.T, widen.biases[:, 0, 0]])
        self.narrowing = np.ascontiguousarray(narrow.filters.T)
        cost = widen.cost() + depthwise.cost() + narrow.cost()
        self.threads = useful_threads(cost, threads)
        self.bands = [rows for _, rows in depthwise.divide(self.threads)]
        if len(self.bands) == self.threads == 2:  # the caller starts while its helper still wakes
            middle = min(round(narrow.shape.h * (0.5 + _HEAD_START / cost)), narrow.shape.h - 1)
            self.bands = [slice(0, middle), slice(middle, narrow.shape.h)]
        self._prepared = threading.local()

    def __call__(self, x: Array) -> Array:
        y = allocate(self.narrow.shape, self.filters.dtype, self.narrow.last)

        def work(rows: slice) -> None:
            prepared, key = vars(self._prepared), str(rows.start)
            if key not in prepared:
                prepared[key] = self._prepare(rows)
            prepared[key](x, y[:, rows])

        run_parallel(work, self.bands, self.threads)
        return y

    def _prepare(self, rows: slice) -> Callable[[Array, Array], None]:
        """One band's work, with every buffer and view made beforehand in this thread's scratch.

        Python holds its lock between NumPy's calls, and these calls are short: with more than
        this between them, a second thread mostly waits.
        """
        depthwise, narrow, dtype = self.depthwise, self.narrow, self.filters.dtype
        channels, area = depthwise.shape.c, (rows.stop - rows.start, depthwise.shape.w)
        start, window = band_start(depthwise.op.window, rows)
        depth = len(self.filters)  # few channels are quicker to copy as planes
        cells = allocate((depth, *window.extent(area)), dtype, channels_last=depth > 16)
        cells.fill(0)
        (top, left), (height, width) = window.pad, self.widen.shape.area
        inside = cells[:, top : top + max(height - start, 0), left : left + width]
        inside[-1] = 1
        source = (slice(None), slice(start, start + inside.shape[1]), slice(inside.shape[2]))
        total = scratch(0, (area[0], area[1] * channels), dtype)
        phases = []
        for columns, filters in depthwise.phases(cells):
            pixels = scratch(1, (*columns.shape[1:], channels), dtype)
            windows = depthwise.windows(pixels, filters, area[0])
            phases.append((columns, pixels.reshape(-1, channels), windows, filters))
        biases, middle = _lines(depthwise.biases), total.reshape(-1, channels)

        def run(x: Array, out: Array) -> None:
            inside[:-1] = x[source]
            for i, (columns, wide, windows, filters) in enumerate(phases):
                np.matmul(columns.reshape(len(columns), -1).T, self.filters, out=wide)
                activate(wide, self.widen.op.activation)
                _accumulate(windows, filters, total, first=not i)
            activate(np.add(total, biases, out=total), depthwise.op.activation)
            np.matmul(middle, self.narrowing, out=out.reshape(len(out), -1).T)
            narrow.finish((slice(None), rows), out)

        return run
