"""Pairing the layers of two networks across insertions and deletions."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from functools import cache

from darkcli.errors import DarkcliError

Pairs = list[tuple[int | None, int | None]]  # a position in each; None where the other has none
Cost = Callable[[int, int], float]  # of pairing two items; leaving one unpaired costs 1

MAX_SPAN = 2000


def align(a: Sequence[int], b: Sequence[int], cost: Cost) -> list[Pairs]:
    """The cheapest pairings. Among repeats, one has its gaps late and the other early."""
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
    if len(xs) * len(ys) > MAX_SPAN**2:
        raise DarkcliError(f"the cfgs differ over more than the limit of {MAX_SPAN:,} layers")
    # rest[i][j] is the least cost of xs[i:] against ys[j:]
    rest = [array("d", range(len(ys), -1, -1))]
    for x in reversed(xs):
        below, row = rest[-1], array("d", rest[-1])
        row[-1] += 1
        for j in reversed(range(len(ys))):
            row[j] = min(below[j + 1] + cost(x, ys[j]), below[j] + 1, row[j + 1] + 1)
        rest.append(row)
    rest.reverse()
    pairs: Pairs = [(n, n) for n in range(start)]
    i = j = 0
    while i < len(xs) or j < len(ys):
        both = i < len(xs) and j < len(ys) and rest[i][j] == rest[i + 1][j + 1] + cost(xs[i], ys[j])
        left = both or (i < len(xs) and rest[i][j] == rest[i + 1][j] + 1)
        right = both or not left
        pairs.append((start + i if left else None, start + j if right else None))
        i, j = i + left, j + right
    return pairs + [(len(a) - n, len(b) - n) for n in range(tail, 0, -1)]
