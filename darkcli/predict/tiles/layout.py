"""Where the tiles lie, and how well each can see a box. Boxes are corners in pixels."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from darkcli.darknet.shape import Pair
from darkcli.tensor import Array

SMALLEST = 32  # pixels of a tile, which is one cell of most heads
MOST_TILES = 20_000  # of one picture
_OVERLAP = 0.25  # of a tile with the next, at least
_GROWTH = 3  # of the tiles, from one grid to the next
_MARGIN = 0.05  # of a tile: a box that ends so near to its edge may go on beyond it
_CLEAR = 0.4  # of a tile: an object of this size would be no clearer in a smaller one
_CUT_WEIGHT = 0.5  # of a tile that cuts the object


class Axis(NamedTuple):
    """The columns of a grid, or its rows."""

    length: int  # of the picture
    side: int  # of a tile
    starts: Array

    @classmethod
    def of(cls, length: int, tile: int) -> Axis:
        """Spread evenly from edge to edge, so that the last is no sliver."""
        side = min(tile, length)
        count = ceil((length - side) / (side * (1 - _OVERLAP))) + 1
        return cls(length, side, np.linspace(0, length - side, count).round())

    def total_share(self, low: Array, high: Array) -> Array:
        """For each stretch from `low` to `high`, the sum of `_share` over the tiles."""
        total = np.zeros(len(low))
        tile = np.searchsorted(self.starts + self.side, low, "right")
        stop = np.searchsorted(self.starts, high)
        while len(rows := np.flatnonzero(tile < stop)):
            start = self.starts[tile[rows]]
            total[rows] += _share(low[rows], high[rows], start, start + self.side, self.length)
            tile += 1
        return total


class Layout:
    """Grids of tiles. The first has those that were asked for, and the last is the whole picture.

    In a very large picture, an object can be too large for a tile and yet too small to be found
    in the whole. The grids between them, each with larger tiles than the last, are for those.
    """

    def __init__(self, picture: Pair, tile: int) -> None:
        height, width = picture
        self.size = np.array([width, height])
        self._grids = _grids(picture, tile)
        self.windows = np.array(
            [
                (left, top, left + across.side, top + down.side)
                for across, down in self._grids
                for top in down.starts
                for left in across.starts
            ],
            np.float32,
        )

    def cut_edges(self, boxes: Array, tiles: Array) -> Array:
        """Which of the four edges of each box lie on an edge of its tile, within the picture."""
        own = self.windows[tiles]
        return np.hstack(_cuts(boxes[:, :2], boxes[:, 2:], own[:, :2], own[:, 2:], self.size))

    def weights(self, boxes: Array, tiles: Array) -> Array:
        """How well each of these tiles can see its box, from 0 to 1."""
        start, end = np.hsplit(self.windows[tiles].astype(float), 2)
        shares = _share(boxes[:, :2], boxes[:, 2:], start, end, self.size)
        return np.asarray(shares.prod(axis=1) * _clearness(boxes, (end - start).prod(axis=1)))

    def total_weights(self, boxes: Array) -> Array:
        """For each box, the sum of `weights` over all tiles."""
        left, top, right, bottom = boxes.T
        total = np.zeros(len(boxes))
        for across, down in self._grids:
            shares = across.total_share(left, right) * down.total_share(top, bottom)
            total += shares * _clearness(boxes, across.side * down.side)
        return total


def count_tiles(picture: Pair, tile: int) -> int:
    """The runs of the network for one picture, of which the whole picture is one."""
    return sum(len(across.starts) * len(down.starts) for across, down in _grids(picture, tile))


def tile_for(picture: Pair, most: int) -> int:
    """The smallest multiple of 32 that makes at most so many tiles."""
    tile = SMALLEST
    while count_tiles(picture, tile) > most:
        tile += SMALLEST
    return tile


def _grids(picture: Pair, tile: int) -> list[tuple[Axis, Axis]]:
    height, width = picture
    whole = max(picture)
    sides = [int(tile)] if tile < whole else []
    while sides and 1.5 * _GROWTH * sides[-1] < whole:  # or the next would be nearly the whole
        sides.append(_GROWTH * sides[-1])
    return [(Axis.of(width, side), Axis.of(height, side)) for side in (*sides, whole)]


def _cuts(
    low: Array, high: Array, start: Array, end: Array, length: Array | int
) -> tuple[Array, Array]:
    margin = _MARGIN * (end - start)
    return (start > 0) & (low < start + margin), (end < length) & (high > end - margin)


def _share(low: Array, high: Array, start: Array, end: Array, length: Array | int) -> Array:
    """Along one axis. The cube lets a tile that sees half of an object have little say in it."""
    seen = np.maximum(np.minimum(high, end) - np.maximum(low, start), 0) / (high - low)
    is_cut = np.logical_or(*_cuts(low, high, start, end, length))
    return np.asarray(seen**3 * np.where(is_cut, _CUT_WEIGHT, 1))


def _clearness(boxes: Array, tile_area: Array | int) -> Array:
    """It grows with the number of pixels that the network gets of the object."""
    area = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return np.asarray(np.minimum(area / tile_area / _CLEAR**2, 1))
