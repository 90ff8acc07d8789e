"""Non-maximum suppression, class by class, with Darknet's measures of overlap."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from darkcli.predict.boxes import overlap, to_corners
from darkcli.tensor import Array

FEW = 512  # boxes, up to which comparing each with all is quicker than a search
_BAND = 64  # of those, that are compared with the rest at a time
_BATCH = 4096  # scores that are looked at together
_REMEMBERED = 32  # overlaps for each box, on average, that are kept for its other classes

PAIRS = 1 << 15  # of a box and a node, that are compared at a time
_CHILDREN = 8  # of most nodes
_MOST_CHILDREN = 32  # of the root, and of a node above leaves


def nms_bytes(scores: Array, passing: int) -> int:
    """The most that `suppress` takes, if so many of the scores are above its threshold."""
    boxes, classes = min(passing, len(scores)), int(scores.shape[1])
    pairs = min(PAIRS, boxes**2)
    return scores.size + 64 * passing + (400 + 8 * _REMEMBERED + classes) * boxes + 150 * pairs


def suppress(
    boxes: Array, scores: Array, thresh: float, nms: float, penalty: float | None
) -> tuple[Array, Array]:
    """The box and the class of each score above `thresh` that survives, best first.

    A score survives unless a better survivor of its class is in a box that overlaps its own by
    more than `nms`. An `nms` of 0 keeps everything.
    """
    box, cls = np.divmod(np.flatnonzero(scores > thresh), scores.shape[1])
    order = np.argsort(-scores[box, cls], kind="stable")
    box, cls = box[order], cls[order]
    if not nms or len(box) < 2:
        return box, cls
    used = np.zeros(len(boxes), bool)
    used[box] = True
    place, boxes = (np.cumsum(used) - 1)[box], boxes[used]
    with np.errstate(all="ignore"):
        if len(boxes) <= FEW:
            kept = _among_few(_overlap_bits(boxes, nms, penalty), place, cls)
        else:
            kept = _among_many(OverlapIndex(boxes, nms, penalty), place, cls)
    return box[kept], cls[kept]


def _overlap_bits(boxes: Array, nms: float, penalty: float | None) -> list[int]:
    """For each box, the set of boxes that it overlaps too much, as the bits of an integer."""
    columns, close = np.ascontiguousarray(boxes.T), np.zeros((len(boxes), len(boxes)), bool)
    for start in range(0, len(boxes), _BAND):
        part, rest = columns[:, start : start + _BAND], columns[:, start:]
        found = overlap(part[:, :, None], rest[:, None], None) > nms
        if penalty is not None:  # it only lowers the overlap, so few pairs need it
            i, j = np.divmod(np.flatnonzero(found), found.shape[1])
            found[i, j] = overlap(part.take(i, axis=1), rest.take(j, axis=1), penalty) > nms
        close[start : start + _BAND, start:] = found
    rows = np.packbits(close | close.T, axis=1, bitorder="little")
    return [int.from_bytes(row, "little") for row in rows]


def _among_few(overlaps: list[int], box: Array, cls: Array) -> Array:
    """The places of the scores that survive."""
    winners, kept = [0] * (cls.max() + 1), []
    for i, (b, c) in enumerate(zip(box.tolist(), cls.tolist())):
        if not winners[c] & overlaps[b]:
            winners[c] |= 1 << b
            kept.append(i)
    return np.array(kept)


def _among_many(index: OverlapIndex, box: Array, cls: Array) -> Array:
    """The same. Overlaps are sought only for boxes that are unbeaten, so many cost little."""
    beaten, kept = np.zeros((cls.max() + 1, box.max() + 1), bool), np.zeros(len(box), bool)
    by_class, is_known = list(beaten), np.zeros(beaten.shape[1], bool)
    known: dict[int, Array] = {}
    remembered, ahead = 0, _BATCH
    for start in range(0, len(box), _BATCH):
        end = start + _BATCH
        waiting = start + np.flatnonzero(~beaten[cls[start:end], box[start:end]])
        for i, b, c in zip(waiting.tolist(), box[waiting].tolist(), cls[waiting].tolist()):
            if by_class[c][b]:
                continue
            if b not in known:
                if remembered > _REMEMBERED * len(is_known):
                    known, is_known[:], remembered = {}, False, 0
                coming = box[i:end][~(beaten[cls[i:end], box[i:end]] | is_known[box[i:end]])]
                asked = list(dict.fromkeys(coming[:ahead].tolist()))
                found = index.overlapping(np.array(asked))
                known.update(zip(asked, found))
                is_known[asked[: len(found)]] = True
                remembered += sum(map(len, found))
                ahead = len(found) if len(found) < len(asked) else min(2 * ahead, _BATCH)
            kept[i] = True
            by_class[c][known[b]] = True
    return np.flatnonzero(kept)


class OverlapIndex:
    """Finds the boxes whose `overlap` with a given one is above `limit`, without trying every pair.

    The boxes are the leaves of a tree, in which neighbours are alike in place and size. Each node
    has bounds that hold for all boxes below it, so a search can skip those that are far off.
    """

    def __init__(self, boxes: Array, limit: float, penalty: float | None) -> None:
        self._limit, self._penalty = limit, penalty
        self._columns = np.ascontiguousarray(boxes.T)
        self._leaves = _alike_together(boxes)
        self._leaf_columns = self._columns.take(self._leaves, axis=1)
        self._levels: list[Array] = []  # from the root down: bound x parent x child
        self._bounds = _bounds(boxes)
        below = self._bounds.take(self._leaves, axis=1)
        while (nodes := below.shape[1]) > 1:
            children = nodes if nodes <= _MOST_CHILDREN else _CHILDREN
            below = np.fmin.reduce(below, axis=2).reshape(len(below), -1, children)
            self._levels.insert(0, below)

    def overlapping(self, asked: Array) -> list[Array]:
        """For as many of the first boxes as `PAIRS` allows, and for one at least."""
        count = len(asked)
        who, node = np.arange(count), np.zeros(count, int)  # the pairs that are left to look into
        for level in self._levels:
            children = level.shape[2]
            who, node, count = _first_pairs(who, node, count, PAIRS // children)
            own = self._bounds.take(asked[who], axis=1)[:, :, None]
            near = _may_overlap(own, level.take(node, axis=1), self._limit)
            pair, child = np.divmod(np.flatnonzero(near), children)
            who, node = who[pair], node[pair] * children + child
        who, node, count = _first_pairs(who, node, count, PAIRS // self._leaves.shape[1])
        own = self._columns.take(asked[who], axis=1)
        common = overlap(own[:, :, None], self._leaf_columns.take(node, axis=1), None)
        pair, child = np.divmod(np.flatnonzero(common > self._limit), common.shape[1])
        who, found = who[pair], self._leaves[node[pair], child]
        if self._penalty is not None:  # it only lowers the overlap, so few pairs need it
            a, b = own.take(pair, axis=1), self._columns.take(found, axis=1)
            close = overlap(a, b, self._penalty) > self._limit
            who, found = who[close], found[close]
        ends = np.searchsorted(who, np.arange(count + 1)).tolist()
        return [found[start:end] for start, end in pairwise(ends)]


def _first_pairs(who: Array, node: Array, count: int, most: int) -> tuple[Array, Array, int]:
    """All pairs of the first boxes, and how many boxes those are."""
    if len(who) <= most:
        return who, node, count
    count = max(1, int(who[most]))
    end = np.searchsorted(who, count)
    return who[:end], node[:end], count


def _alike_together(boxes: Array) -> Array:
    """The boxes' numbers in equal rows, which a few repeats fill up.

    A row is halved again and again, by that of x, y, width and height in which its boxes differ
    most. Places differ in units of the largest size, and sizes by their ratio.
    """
    rows = 1
    while rows * _MOST_CHILDREN < len(boxes):
        rows *= 2
    order = np.resize(np.arange(len(boxes)), (1, rows * -(-len(boxes) // rows)))
    keys = np.nan_to_num(np.vstack([boxes[:, :2].T, np.log(boxes[:, 2:].T)]))
    while len(order) < rows:
        values = keys.take(order, axis=1)
        most = values.max(axis=2)
        spread = most - values.min(axis=2)
        spread[:2] *= 2 / np.exp(most[2:])
        widest = values[spread.argmax(axis=0), np.arange(len(order))]
        halves = np.argpartition(widest, order.shape[1] // 2, axis=1)
        order = np.take_along_axis(order, halves, axis=1).reshape(2 * len(order), -1)
    return order


def _bounds(boxes: Array) -> Array:
    """Rows of x1, y1, -x2, -y2, -width, -height and area. A node has the least of each.

    They are NaN for a box that can overlap nothing, which then widens no node.
    """
    low, high = np.split(to_corners(boxes).T, 2)
    bounds = np.vstack([low, -high, low - high, boxes[:, 2] * boxes[:, 3]])
    bounds[:, ~(np.isfinite(boxes).all(axis=1) & (low < high).all(axis=0))] = np.nan
    return bounds


def _may_overlap(box: Array, node: Array, limit: float) -> Array:
    """These are the steps of `overlap`, so that rounding cannot put a box above its bound."""
    sides = -np.maximum(box[2:4], node[2:4]) - np.maximum(box[:2], node[:2])
    np.minimum(sides, -node[4:6], out=sides)
    np.maximum(sides, 0, out=sides)
    common = sides[0] * sides[1]
    union = box[6] + node[6] - common
    return np.asarray((common > 0) & ~((union > 0) & (common / union <= limit)))
