"""Which boxes of different tiles show the same object.

Two tiles can be compared only where both look. So their boxes are clipped to that region first:
there, the left part of a bus in one tile and its right part in the next are the same box.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darkcli.predict.tiles.finding import SAME, TileBoxes, same_class_pairs
from darkcli.tensor import Array

_WITHIN = 0.6  # of a box, that must lie in another for it to be a piece of that
_MOSTLY = 0.9  # of an object: a tile that holds so much of it has no excuse for finding a piece
_SIZEABLE = 0.15  # of what a tile holds of an object, that a piece covers unless it is cut


class Links(NamedTuple):
    """Pairs of rows of the boxes, which are of one class and of different tiles."""

    same: Array  # N x 2, in both orders
    agreement: Array  # of those: their IoU where both tiles look
    pieces: Array  # M x 2: a box, and one that it lies in, which is too much for the first's tile


def find_links(seen: TileBoxes, tiles: Array, is_cut: Array, windows: Array) -> Links:
    """`tiles` has the row of `windows` for each sighting, in rising order."""
    empty = np.empty((0, 2), np.int32)
    same, agreement, pieces = [empty], [np.empty(0, np.float32)], [empty]
    for first, second, region in _facing_pairs(seen, tiles, windows):
        a, b = _common(seen.box[first], region), _common(seen.box[second], region)
        shared = _area(_common(a, b))
        iou = shared / (_area(a) + _area(b) - shared)
        for one, other, held in ((first, second, _area(b)), (second, first, _area(a))):
            pairs = np.stack([one, other], axis=1).astype(np.int32)
            same.append(pairs[iou > SAME])
            agreement.append(iou[iou > SAME])
            inside = shared > _WITHIN * _area(seen.box[one])
            sticks_out = held < _MOSTLY * _area(seen.box[other])
            pieces.append(pairs[inside & sticks_out & (is_cut[one] | (shared > _SIZEABLE * held))])
    return Links(np.concatenate(same), np.concatenate(agreement), np.concatenate(pieces))


def _facing_pairs(
    seen: TileBoxes, tiles: Array, windows: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """For two tiles that overlap: pairs of their boxes that reach into the overlap, and that."""
    ends = np.searchsorted(tiles, np.arange(len(windows) + 1))

    def reaching(tile: int, region: Array) -> Array:
        own = slice(ends[tile], ends[tile + 1])
        touches = _area(_common(seen.box[own], region)) > 0
        return np.asarray(ends[tile] + np.flatnonzero(touches & seen.votes[own]))

    busy = np.unique(tiles[seen.votes])
    busy_windows = windows[busy]
    for place, tile in enumerate(busy.tolist()):
        regions = _common(busy_windows[:place], windows[tile])
        for other in np.flatnonzero(_area(regions) > 0):
            region = regions[other]
            first, second = reaching(tile, region), reaching(busy[other], region)
            for i, j in same_class_pairs(seen.class_id[first], seen.class_id[second]):
                yield first[i], second[j], region


def group(links: Links, tiles: Array, is_cut: Array, scores: Array, merit: Array) -> Array:
    """For each sighting, the row of the one that leads its group.

    In order of `merit`, each sighting that is still free takes its best match from each other
    tile. It takes only one, so two neighbours that a tile tells apart stay two. A box that is cut
    shows only a part, and so its matches may bring in theirs, along the length of a long object.
    """
    asker, match = links.same.T
    order = np.lexsort((-links.agreement * scores[match], asker))
    ends = np.searchsorted(asker[order], np.arange(len(tiles) + 1))
    linked = np.unique(asker)
    leaders = np.full(len(tiles), -1)
    # These are indexed as quickly as lists, and need no copy.
    leader, tile, cut = leaders.data, tiles.data, is_cut.data
    matches, end = match[order].data, ends.data
    for first in linked[np.argsort(-merit[linked], kind="stable")].data:
        if leader[first] >= 0:
            continue
        leader[first], taken, asking = first, {tile[first]}, [first]
        for row in asking:
            for other in matches[end[row] : end[row + 1]]:
                if leader[other] < 0 and tile[other] not in taken:
                    leader[other] = first
                    taken.add(tile[other])
                    if cut[row]:
                        asking.append(other)
    return np.where(leaders < 0, np.arange(len(tiles)), leaders)


def _common(a: Array, b: Array) -> Array:
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([low, high], axis=-1)


def _area(boxes: Array) -> Array:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 0)
    return np.asarray(sides[:, 0] * sides[:, 1])
