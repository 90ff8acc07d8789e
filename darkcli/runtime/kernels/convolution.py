"""Convolutions in blocks: each is gathered, multiplied and activated while it is in the cache."""

from __future__ import annotations

import numpy as np

from darkcli.darknet.ops import Conv
from darkcli.darknet.shape import Shape
from darkcli.runtime.kernels.activations import activate
from darkcli.runtime.kernels.columns import allocate, band, padded, taps
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.tensor import Array

CACHED = 1 << 17  # floats that one core works on at a time
_WORTH_A_THREAD = 4_000_000  # multiply-adds, with a value's bias and activation counted as 32
_LONG_ENOUGH = 640  # columns

Block = tuple[slice, slice]  # filters, rows


def useful_threads(cost: int, threads: int) -> int:
    return max(1, min(threads, cost // _WORTH_A_THREAD))


class Convolution:
    """One layer's filters, ready to be called on inputs. Subclasses compute a block of sums."""

    def __init__(
        self, op: Conv, weights: Array, biases: Array, shape: Shape, threads: int, last: bool
    ) -> None:
        self.op, self.shape, self.last = op, shape, last
        self.depth: int = weights[0].size  # multiply-adds for one output
        self.threads = useful_threads(self.cost(), threads)
        self.biases = allocate((shape.c, 1, shape.w if last else 1), biases.dtype, last)
        self.biases[...] = biases.reshape(-1, 1, 1)  # a whole row, so that its loop is long
        self.filters = self.arrange(weights)
        self.blocks = self.divide(self.threads)

    def arrange(self, weights: Array) -> Array:
        return weights.reshape(len(weights), -1)

    def cost(self) -> int:
        return self.shape.size * (self.depth + 32)

    def band_rows(self) -> int:
        """Rows that fit the cache; but enough that reading the filters again is worth it."""
        return max(CACHED // max(self.depth, self.shape.c), _LONG_ENOUGH) // self.shape.w

    def divide(self, threads: int, unit: int = 1) -> list[Block]:
        """Bands of whole `unit`s of rows. A small map with many filters is split by those."""
        c, h, _ = self.shape
        units = -(-h // unit)
        count = -(-units // max(self.band_rows() // unit, 1))
        by_filters = count < threads and self.op.groups == 1 and c >= self.columns() // 2
        count = count if by_filters else -(-count // threads) * threads
        bands = [slice(b.start * unit, min(b.stop * unit, h)) for b in split(units, count)]
        return [(f, rows) for rows in bands for f in split(c, threads if by_filters else 1)]

    def columns(self) -> int:
        """Of the matrix that the filters multiply."""
        return self.shape.h * self.shape.w

    def sums(self, x: Array, block: Block, out: Array) -> None:
        raise NotImplementedError

    def finish(self, block: Block, out: Array) -> None:
        out += self.biases[block[0]]
        activate(out, self.op.activation)

    def __call__(self, x: Array) -> Array:
        y = allocate(self.shape, self.filters.dtype, self.last)

        def work(block: Block) -> None:
            out = y[block]
            self.sums(x, block, out)
            self.finish(block, out)

        run_parallel(work, self.blocks, self.threads)
        return y

    def cells(self, x: Array, rows: slice, last: bool | None = None) -> Array:
        """The padded input that some rows of the output see."""
        out = (rows.stop - rows.start, self.shape.w)
        return padded(*band(x, self.op.window, rows), out, self.op.pad_value, last)


class Pointwise(Convolution):
    """1x1 at stride 1: the input already is the matrix of columns."""

    def sums(self, x: Array, block: Block, out: Array) -> None:
        columns = x[:, block[1]].reshape(len(x), -1)
        np.matmul(self.filters[block[0]], columns, out=out.reshape(len(out), -1))


class Columns(Convolution):
    """Any convolution, as a product with im2col's matrix; groups make a stack of products."""

    def arrange(self, weights: Array) -> Array:
        # A copy is quick if its runs are long: of channels if there are many, or else of columns.
        self.by_pixel = self.last and self.op.groups == 1 and weights.shape[1] >= 8
        return super().arrange(weights.transpose(0, 2, 3, 1) if self.by_pixel else weights)

    def band_rows(self) -> int:
        return super().band_rows() // (2 if self.op.groups > 1 else 1)

    def sums(self, x: Array, block: Block, out: Array) -> None:
        area, groups = (out.shape[1], out.shape[2]), self.op.groups
        view = taps(self.cells(x, block[1], self.by_pixel), self.op.window, area)
        columns: Array
        if self.by_pixel:
            columns = view.transpose(3, 4, 1, 2, 0).copy().reshape(-1, self.depth).T
        else:
            columns = view.copy().reshape(groups, self.depth, -1)
        filters = self.filters[block[0]].reshape(groups, -1, self.depth)
        np.matmul(filters, columns, out=out.reshape(groups, len(out) // groups, -1))
