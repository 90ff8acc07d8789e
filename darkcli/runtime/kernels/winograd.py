"""Winograd's 3x3 convolution, which takes 36 products instead of 144 for a tile of 4x4 outputs.

Tiles and filters are taken as polynomials and evaluated at six points. There the convolution is
one matrix product for each of the 6x6 pairs of points, and interpolation leads back. Smaller tiles
need fewer points and save less.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import as_strided

from darkcli.darknet.shape import Shape
from darkcli.runtime.kernels.columns import band, padded
from darkcli.runtime.kernels.convolution import CACHED, Block, Convolution
from darkcli.tensor import Array

# For each side of a tile. Infinity is the last point of each. Thirds round better than 1 and 2 do.
_POINTS = {2: (0, 1, -1), 4: (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)}


def tile_side(shape: Shape) -> int:
    """A small map has few tiles, so its time goes to reading filters, which grow with the side."""
    return 4 if shape.h * shape.w > 16 * 16 else 2


def _evaluation(side: int, terms: int) -> Array:
    return np.vstack([np.vander(_POINTS[side], terms, increasing=True), np.eye(terms)[-1]])


class Winograd(Convolution):
    """For stride 1 without groups or dilation. Arrays have their channels last."""

    def arrange(self, weights: Array) -> Array:
        """For each pair of points, a matrix of channels x filters."""
        (filters, channels), dtype = weights.shape[:2], weights.dtype
        self.side = side = tile_side(self.shape)
        self.forth = np.array(np.linalg.inv(_evaluation(side, side + 2)).T, dtype, order="C")
        self.back = np.array(_evaluation(side, side).T, dtype, order="C")
        transform = np.kron(_evaluation(side, 3), _evaluation(side, 3)).astype(dtype)
        by_channel = np.ascontiguousarray(weights.reshape(filters, -1).T).reshape(channels, 9, -1)
        result = np.empty((len(transform), channels, filters), dtype)
        np.matmul(transform, by_channel, out=result.transpose(1, 0, 2))
        return result

    def columns(self) -> int:
        return -(-self.shape.h // self.side) * -(-self.shape.w // self.side)

    def band_rows(self) -> int:
        floats = len(self.filters) * (self.depth // 9 + self.shape.c)  # of one tile
        tiles = max(4 * CACHED // floats, self.shape.c // 4)
        return self.side * -(-tiles // -(-self.shape.w // self.side))

    def divide(self, threads: int, unit: int = 1) -> list[Block]:
        return super().divide(threads, self.side)

    def sums(self, x: Array, block: Block, out: Array) -> None:
        channels, (filters, rows, cols) = len(x), out.shape
        side, points = self.back.shape
        down, across = -(-rows // side), -(-cols // side)
        area = (side * down, side * across)
        cells = padded(*band(x, self.op.window, block[1]), area, self.op.pad_value, True)
        lines = np.ascontiguousarray(cells.transpose(1, 2, 0)).reshape(area[0] + 2, -1)
        # Tiles overlap, so each transform reads a strided view: down first, then across.
        half = self.forth @ _tiles(lines, down, side)
        half = _tiles(half.reshape(down, points, -1, channels), across, side)
        tiles = np.empty((points, points, down, across, channels), x.dtype)
        np.matmul(self.forth, half, out=tiles.transpose(2, 0, 3, 1, 4))
        products = tiles.reshape(points**2, -1, channels) @ self.filters[:, :, block[0]]
        half = self.back @ products.reshape(points, -1)
        half = half.reshape(side, points, down, across, filters)
        whole = area == (rows, cols)
        y = out.transpose(1, 2, 0) if whole else np.empty((*area, filters), x.dtype)
        target = y.reshape(down, side, across, side, filters)
        np.matmul(self.back, half.transpose(2, 0, 3, 1, 4), out=target)
        if not whole:
            out[...] = y[:rows, :cols].transpose(2, 0, 1)


def _tiles(x: Array, count: int, side: int) -> Array:
    """The last axis but one as `count` runs that start `side` apart, and overlap by 2."""
    *outer, step, inner = x.strides
    shape = (*x.shape[:-2], count, side + 2, x.shape[-1])
    return as_strided(x, shape, (*outer, side * step, step, inner))
