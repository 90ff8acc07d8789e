"""One box and one score for each object that the tiles have seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from darkcli.predict.tiles.finding import TileBoxes
from darkcli.predict.tiles.grouping import find_links, group
from darkcli.predict.tiles.layout import Layout
from darkcli.tensor import Array

_OUTWARDS = np.array([-1, -1, 1, 1])  # the direction of each edge of a box
_FIRM = 0.5  # of an object's score, from which a tile counts as having found it


def merge(layout: Layout, parts: Sequence[TileBoxes], thresh: float) -> tuple[Array, Array, Array]:
    """Class ids, corners in pixels and scores, from the boxes of each of the layout's windows.

    Some of the scores may be under `thresh`.
    """
    seen = TileBoxes.joined(parts)
    tiles = np.repeat(np.arange(len(parts)), [len(part.score) for part in parts])
    cut = layout.cut_edges(seen.box, tiles)
    is_cut = np.asarray(cut.any(axis=1))
    merit = seen.score * layout.weights(seen.box, tiles)
    links = find_links(seen, tiles, is_cut, layout.windows)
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
    return seen.class_id[leaders[kept]], boxes[kept], scores[kept]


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
