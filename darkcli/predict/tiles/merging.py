"""One box and one score for each object that the tiles have seen. Boxes are corners in pixels.

Two tiles can be compared only where both look. So their boxes are clipped to that region first:
there, the left part of a bus in one tile and its right part in the next are the same box.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import Found
from darkcli.predict.tiles.layout import Layout
from darkcli.tensor import Array

_OUTWARDS = np.array([-1, -1, 1, 1])  # the direction of each edge of a box
_FIRM = 0.5  # of an object's score, from which a tile counts as having found it

SAME = 0.5  # the IoU over which two boxes show the same object
_PAIRS = 1 << 18  # that are compared at a time
_WITHIN = 0.6  # of a box, that must lie in another for it to be a piece of that
_MOSTLY = 0.9  # of an object: a tile that holds so much of it has no excuse for finding a piece
_SIZEABLE = 0.15  # of what a tile holds of an object, that a piece covers unless it is cut


def merge(layout: Layout, seen: Found, votes: Array, thresh: float) -> Found:
    """In `seen`, each of the layout's windows is a picture, and they come in order.

    `votes` is false for a box too faint to be merged. Some results may be under `thresh`.
    """
    tiles = seen.picture
    cut = layout.cut_edges(seen.box, tiles)
    is_cut = np.asarray(cut.any(axis=1))
    merit = seen.score * layout.weights(seen.box, tiles)
    links = find_links(seen, votes, is_cut, layout.windows)
    leader = group(links, tiles, is_cut, seen.score, merit)

    # No group scores more than its best member, so at a usual threshold most are done with here.
    leaders = np.unique(leader[seen.score > thresh])
    number = np.full(len(leader), -1)
    number[leaders] = np.arange(len(leaders))
    groups = number[leader]
    rows = np.flatnonzero(groups >= 0)
    boxes, is_open = _joint_boxes(groups[rows], seen.box[rows], cut[rows], merit[rows])
    scores = _joint_scores(layout, boxes, groups[rows], tiles[rows], seen.score[rows])

    firm = rows[seen.score[rows] > _FIRM * scores[groups[rows]]]
    kept = ~_are_pieces(groups[links.pieces], scores, is_open, groups[firm], tiles[firm])
    return Found.in_one_picture(seen.class_id[leaders[kept]], boxes[kept], scores[kept])


def _joint_boxes(groups: Array, boxes: Array, cut: Array, merit: Array) -> tuple[Array, Array]:
    """Each edge is the weighted mean from the tiles that see it. If none does, it is the outermost.

    Also returns which boxes have such an edge.
    """
    shape = groups.max(initial=-1) + 1, 4
    outermost, sums, totals = np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape)
    np.maximum.at(outermost, groups, boxes * _OUTWARDS)
    outermost *= _OUTWARDS
    weights = np.where(cut, 0, merit[:, None])
    np.add.at(sums, groups, weights * boxes)
    np.add.at(totals, groups, weights)
    means = np.divide(sums, totals, out=outermost.copy(), where=totals > 0)
    crossed = (means[:, 2:] <= means[:, :2]).any(axis=1)  # the edges come from different boxes
    means[crossed] = outermost[crossed]
    return means, np.asarray((totals == 0).any(axis=1))


def _joint_scores(
    layout: Layout, boxes: Array, groups: Array, tiles: Array, scores: Array
) -> Array:
    """The geometric mean of the best score, and of the mean score of all tiles that see the box.

    A tile counts in that mean by how well it can see the box, and with 0 if it found nothing.
    Every tile brings its own false alarms, and this lowers those that its neighbours do not share.
    """
    best = np.zeros(len(boxes))
    np.maximum.at(best, groups, scores)
    votes = np.bincount(groups, scores * layout.weights(boxes[groups], tiles), len(boxes))
    mean = np.minimum(votes / layout.total_weights(boxes), best)  # but for rounding, it is anyway
    return np.asarray(np.sqrt(best * mean), np.float32)


def _are_pieces(pairs: Array, scores: Array, is_open: Array, groups: Array, tiles: Array) -> Array:
    """For each group, whether it is only a piece of a better one, such as the corner of a table.

    `pairs` has groups that may be, each with the one that it lies in. A child in front of an adult
    is no piece: some tile has a box for each of them, and some tile sees all of the child.
    `groups` and `tiles` say which tile has found which.
    """
    inner, outer = np.unique(pairs[(pairs >= 0).all(axis=1)], axis=0).T
    worse = scores[inner] < scores[outer]
    inner, outer = inner[worse], outer[worse]
    involved = np.isin(groups, np.append(inner, outer))
    tiles_of = defaultdict(set)
    for own, tile in zip(groups[involved].tolist(), tiles[involved].tolist()):
        tiles_of[own].add(tile)
    pieces = np.zeros(len(scores), bool)
    for piece, whole in zip(inner.tolist(), outer.tolist()):
        pieces[piece] |= is_open[piece] or tiles_of[piece].isdisjoint(tiles_of[whole])
    return pieces


class Links(NamedTuple):
    """Pairs of rows of the boxes, which are of one class and of different tiles."""

    same: Array  # N x 2, in both orders
    agreement: Array  # of those: their IoU where both tiles look
    pieces: Array  # M x 2: a box, and one that it lies in, which is too much for the first's tile


def find_links(seen: Found, votes: Array, is_cut: Array, windows: Array) -> Links:
    empty = np.empty((0, 2), np.int32)
    same, agreement, pieces = [empty], [np.empty(0, np.float32)], [empty]
    for first, second, region in _facing_pairs(seen, votes, windows):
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
    seen: Found, votes: Array, windows: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """For two tiles that overlap: pairs of their boxes that reach into the overlap, and that."""
    ends = np.searchsorted(seen.picture, np.arange(len(windows) + 1))

    def reaching(tile: int, region: Array) -> Array:
        own = slice(ends[tile], ends[tile + 1])
        touches = _area(_common(seen.box[own], region)) > 0
        return np.asarray(ends[tile] + np.flatnonzero(touches & votes[own]))

    busy = np.unique(seen.picture[votes])
    busy_windows = windows[busy]
    for place, tile in enumerate(busy.tolist()):
        regions = _common(busy_windows[:place], windows[tile])
        for other in np.flatnonzero(_area(regions) > 0):
            region = regions[other]
            first, second = reaching(tile, region), reaching(busy[other], region)
            for i, j in same_class_pairs(seen.class_id[first], seen.class_id[second]):
                yield first[i], second[j], region


def same_class_pairs(first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    """The rows of `first` and of `second` whose class ids are equal, some at a time."""
    step = max(1, _PAIRS // max(len(second), 1))
    for start in range(0, len(first), step):
        i, j = np.nonzero(first[start : start + step, None] == second)
        yield start + i, j


def group(links: Links, tiles: Array, is_cut: Array, scores: Array, merit: Array) -> Array:
    """For each box, the row of the one that leads its group.

    In order of `merit`, each box that is still free takes its best match from each other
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
