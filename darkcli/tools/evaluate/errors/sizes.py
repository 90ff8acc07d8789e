"""How large the objects are to the network, and the tiles in which small ones would be larger."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.darknet.shape import Pair
from darkcli.dataset.geometry import network_sizes
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError
from darkcli.media.fitting import place
from darkcli.predict.tiles.layout import MOST_TILES, SMALLEST, tile_for
from darkcli.tensor import Array
from darkcli.tools.evaluate.errors.records import SizeRecall
from darkcli.tools.evaluate.precision import FEWEST_OBJECTS

SMALL = 32  # pixels of the network's input
_AMPLE = 48  # of those, that a suggested tile should give a typical miss
_LEAST_ZOOM = 1.75  # that is worth the runs of the tiles


class SmallMisses(NamedTuple):
    small: int  # objects
    small_found: int
    large: int
    large_found: int

    @classmethod
    def of(cls, sizes: list[SizeRecall]) -> SmallMisses:
        small = [band for band in sizes if band.least < SMALL]
        large = [band for band in sizes if band.least >= SMALL]
        return cls(
            sum(band.objects for band in small),
            sum(band.found for band in small),
            sum(band.objects for band in large),
            sum(band.found for band in large),
        )

    @property
    def small_lost(self) -> int:
        return self.small - self.small_found

    @property
    def lost(self) -> int:
        return self.small_lost + self.large - self.large_found

    @property
    def stand_out(self) -> bool:
        """They are many of the misses, and are found at most half as often as the rest."""
        if min(self.small, self.large_found) < FEWEST_OBJECTS or 3 * self.small_lost < self.lost:
            return False
        return self.small_found / self.small <= self.large_found / self.large / 2

    @property
    def are_all(self) -> bool:
        """Most of them are missed, and there are too few larger objects to compare them with."""
        few_others = self.large < FEWEST_OBJECTS or 10 * self.large < self.small
        return few_others and self.small_lost >= max(self.small_found, FEWEST_OBJECTS)


def longer_sides(split: Split, canvas: Pair, fit: str, tile: int | None) -> Array:
    """Of each counted object, in pixels of the network's input when it is fed a picture or tile."""
    if tile is None:
        return np.asarray(network_sizes(split, canvas, fit)[1].max(axis=1))
    owners, _, boxes = split.objects()
    scaled = np.zeros((len(split.pictures), 2))  # the picture's size, if all of it were so enlarged
    for owner in np.unique(owners).tolist():
        width, height = split.pictures[owner].size
        part = min(height, tile), min(width, tile)
        scaled[owner] = np.multiply(place(part, canvas, fit).scaled, (height, width)) / part
    return np.asarray((boxes[:, 2:] * scaled[owners, ::-1]).max(axis=1))


def suggest_tile(split: Split, canvas: Pair, misses: Array) -> int | None:
    """A tile in which a typical one of the `misses`, a mask of the counted objects, is ample.

    It is no smaller than the network's input, which would show no more detail. None if the
    pictures are hardly larger than that.
    """
    owners, _, boxes = split.objects()
    try:
        pictures = np.array([split.pictures[owner].size for owner in owners[misses].tolist()])
    except DarkcliError:  # the scores stand without a suggestion
        return None
    side = max(canvas)
    largest = np.median(pictures.max(axis=1)) / _LEAST_ZOOM
    if largest < side:
        return None
    typical = np.median((boxes[misses, 2:] * pictures).max(axis=1))
    tile = int(min(typical * side / _AMPLE, largest)) // SMALLEST * SMALLEST
    width, height = pictures[pictures.prod(axis=1).argmax()].tolist()
    return max(tile, side, tile_for((height, width), MOST_TILES))
