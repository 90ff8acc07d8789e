"""Pairing the layers of two networks across insertions and deletions."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from math import inf

Pairs = list[tuple[int | None, int | None]]  # a position in each; None where the other has none
Cost = Callable[[int, int], float]  # of pairing two items; leaving one unpaired costs 1

_FIRST_CELLS = 2**14  # with one doubling, every pair is tried in networks of up to 180 layers
_LEAST_MARGIN = 8
_MOST_CELLS = 2**22  # the search grows no wider than this


def align(a: Sequence[int], b: Sequence[int], cost: Cost) -> list[Pairs]:
    """Cheap pairings. Among repeats, one has its gaps late and the other early."""
    cost = cache(cost)
    mirrored: Pairs = [
        (None if i is None else len(a) - 1 - i, None if j is None else len(b) - 1 - j)
        for i, j in reversed(_aligned(a[::-1], b[::-1], cost))
    ]
    return [_aligned(a, b, cost), mirrored]


def _common(a: Sequence[int], b: Sequence[int]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))


def _aligned(a: Sequence[int], b: Sequence[int], cost: Cost) -> Pairs:
    start = _common(a, b)
    tail = _common(a[start:][::-1], b[start:][::-1])
    xs, ys = a[start : len(a) - tail], b[start : len(b) - tail]
    pairs: Pairs = [(n, n) for n in range(start)]
    for i, j in _widening(xs, ys, cost).pairs():
        pairs.append((None if i is None else start + i, None if j is None else start + j))
    return pairs + [(len(a) - n, len(b) - n) for n in range(tail, 0, -1)]


def _widening(xs: Sequence[int], ys: Sequence[int], cost: Cost) -> _Band:
    """Partners seldom lie far apart, so a narrow band is tried first.

    It is doubled for as long as that helps, or many items have a twin that it cannot reach.
    """
    twins = (Counter(xs) & Counter(ys)).total()
    margin = max(_FIRST_CELLS // (len(xs) + 1), _LEAST_MARGIN)
    band = _Band(xs, ys, cost, margin)
    while margin < len(ys) and 2 * margin * len(xs) <= _MOST_CELLS:
        margin *= 2
        wider = _Band(xs, ys, cost, margin)
        if wider.rest(0, 0) >= band.rest(0, 0) and twins - wider.twins() <= margin:
            return wider
        band = wider
    return band


class _Band:
    """The cheapest pairing that stays within `margin` items of the diagonal."""

    def __init__(self, xs: Sequence[int], ys: Sequence[int], cost: Cost, margin: int) -> None:
        self._xs, self._ys, self._cost = xs, ys, cost
        n, m = len(xs), len(ys)
        self._rows: dict[int, tuple[int, array[float]]] = {}  # the first j, and the costs from it
        for i in reversed(range(n + 1)):
            low = max(i * m // (n + 1) - margin, 0)
            high = min((i + 1) * m // (n + 1) + margin, m)
            below = [self.rest(i + 1, j) for j in range(low, high + 2)]
            row, least = array("d"), inf
            for j in range(high, low - 1, -1):
                least = 0 if (i, j) == (n, m) else min(least, below[j - low]) + 1
                if i < n and j < m:
                    least = min(least, below[j - low + 1] + cost(xs[i], ys[j]))
                row.append(least)
            self._rows[i] = low, row[::-1]

    def rest(self, i: int, j: int) -> float:
        """The least cost of xs[i:] against ys[j:]; infinite outside the band."""
        low, row = self._rows.get(i, (0, ()))
        return row[j - low] if 0 <= j - low < len(row) else inf

    def twins(self) -> int:
        """How many of its pairs are of equal items."""
        pairs = ((i, j) for i, j in self.pairs() if i is not None and j is not None)
        return sum(self._xs[i] == self._ys[j] for i, j in pairs)

    def pairs(self) -> Pairs:
        xs, ys, rest = self._xs, self._ys, self.rest
        pairs: Pairs = []
        i = j = 0
        while i < len(xs) or j < len(ys):
            inside = i < len(xs) and j < len(ys)
            both = inside and rest(i, j) == rest(i + 1, j + 1) + self._cost(xs[i], ys[j])
            left = both or rest(i, j) == rest(i + 1, j) + 1
            right = both or not left
            pairs.append((i if left else None, j if right else None))
            i, j = i + left, j + right
        return pairs
