"""Winograd's F(4x4, 3x3): 36 products instead of 144 for each 4x4 tile of a 3x3 convolution.

Tiles and filters are taken as polynomials and evaluated at six points. There the convolution is
one matrix product for each of the 6x6 pairs of points, and interpolation leads back.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import as_strided

from darkcli.runtime.kernels.columns import band, padded
from darkcli.runtime.kernels.convolution import CACHED, Block, Convolution
from darkcli.tensor import Array

_POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)  # and infinity; they round better than 1 and 2 do


def _evaluation(terms: int) -> Array:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_FILTER, _INPUT, _OUTPUT = _evaluation(3), np.linalg.inv(_evaluation(6)).T, _evaluation(4).T


class Winograd(Convolution):
    """For stride 1 without groups or dilation. Arrays have their channels last."""

    def arrange(self, weights: Array) -> Array:
        """36 matrices of channels x filters."""
        filters, channels = weights.shape[:2]
        self.forth, self.back = (np.array(m, weights.dtype, order="C") for m in (_INPUT, _OUTPUT))
        transform = np.kron(_FILTER, _FILTER).astype(weights.dtype)
        by_channel = np.ascontiguousarray(weights.reshape(filters, -1).T).reshape(channels, 9, -1)
        result = np.empty((36, channels, filters), weights.dtype)
        np.matmul(transform, by_channel, out=result.transpose(1, 0, 2))
        return result

    def columns(self) -> int:
        return -(-self.shape.h // 4) * -(-self.shape.w // 4)

    def band_rows(self) -> int:
        tiles = max(2 * CACHED // (36 * (self.depth // 9 + self.shape.c)), self.shape.c // 4)
        return 4 * -(-tiles // -(-self.shape.w // 4))

    def divide(self, threads: int, unit: int = 4) -> list[Block]:
        return super().divide(threads, unit)

    def sums(self, x: Array, block: Block, out: Array) -> None:
        channels, (filters, rows, cols) = len(x), out.shape
        down, across = -(-rows // 4), -(-cols // 4)
        area = (4 * down, 4 * across)
        cells = padded(*band(x, self.op.window, block[1]), area, self.op.pad_value, True)
        lines = np.ascontiguousarray(cells.transpose(1, 2, 0)).reshape(area[0] + 2, -1)
        # Tiles overlap, so each transform reads a strided view: down first, then across.
        half = self.forth @ _tiles(lines, down)
        half = _tiles(half.reshape(down, 6, -1, channels), across)
        tiles = np.empty((6, 6, down, across, channels), x.dtype)
        np.matmul(self.forth, half, out=tiles.transpose(2, 0, 3, 1, 4))
        products = tiles.reshape(36, -1, channels) @ self.filters[:, :, block[0]]
        half = (self.back @ products.reshape(6, -1)).reshape(4, 6, down, across, filters)
        whole = area == (rows, cols)
        y = out.transpose(1, 2, 0) if whole else np.empty((*area, filters), x.dtype)
        target = y.reshape(down, 4, across, 4, filters)
        np.matmul(self.back, half.transpose(2, 0, 3, 1, 4), out=target)
        if not whole:
            out[...] = y[:rows, :cols].transpose(2, 0, 1)


def _tiles(x: Array, count: int) -> Array:
    """The last axis but one as `count` runs of 6 that start 4 apart."""
    *outer, step, inner = x.strides
    shape = (*x.shape[:-2], count, 6, x.shape[-1])
    return as_strided(x, shape, (*outer, 4 * step, step, inner))
