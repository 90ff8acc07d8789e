"""How far each layer moved between two checkpoints of one network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from math import inf, sqrt
from typing import Any

import numpy as np

from darkcli.runtime.weights.file import Weights
from darkcli.tensor import Array

_BLOCK = 1 << 18
_MEASURES = ("distance", "max_change", "changed", "statistics_distance", "nonfinite")


def diff_checkpoints(a: Weights, b: Weights) -> dict[str, Any]:
    """Either may be a backbone. The layers that it lacks are `missing`."""
    network, held = a.network, min(a.buffer.size, b.buffer.size)
    layers = []
    for index, group in groupby(network.slots, lambda slot: slot.layer):
        slots = list(group)
        record: dict[str, Any] = {"index": index, "type": network.layers[index].kind}
        record |= {"status": "missing", **dict.fromkeys(_MEASURES)}
        if slots[-1].end <= held:
            pairs = [(slot.param.learned, (a.view(slot), b.view(slot))) for slot in slots]
            learned = _Movement(pair for is_learned, pair in pairs if is_learned)
            rolling = _Movement(pair for is_learned, pair in pairs if not is_learned)
            record |= {
                "status": "moved" if learned.changed else "frozen",
                "distance": learned.distance,
                "max_change": learned.largest,
                "changed": learned.changed / learned.count,
                "statistics_distance": rolling.distance if rolling.count else None,
                "nonfinite": learned.nonfinite + rolling.nonfinite,
            }
        layers.append(record)
    still = all(row["status"] != "moved" and not row["statistics_distance"] for row in layers)
    same = still and a.buffer.size == b.buffer.size and a.header.seen == b.header.seen
    return {"same": same, "layers": layers}


def progress(weights: Weights) -> dict[str, Any]:
    seen = weights.header.seen
    return {"seen": seen, "iterations": weights.network.net.iterations(seen)}


class _Movement:
    """Of some pairs of arrays. NaN and infinity are counted, and left out of the sums."""

    def __init__(self, pairs: Iterable[tuple[Array, Array]]) -> None:
        self.count = self.changed = self.nonfinite = 0
        self.largest = self._moved = self._length = 0.0
        self._broke = False
        for x, y in _blocks(pairs):
            differs = (x != y) & ~(np.isnan(x) & np.isnan(y))
            finite = np.isfinite(x) & np.isfinite(y)
            self.count += x.size
            self.changed += int(differs.sum())
            self.nonfinite += x.size - int(finite.sum())
            self._broke |= bool((differs & ~finite).any())
            start = x[finite].astype(np.float64)
            step = y[finite] - start
            self.largest = max(self.largest, float(np.abs(step).max(initial=0)))
            self._moved += float(np.einsum("i,i->", step, step))
            self._length += float(np.einsum("i,i->", start, start))

    @property
    def distance(self) -> float:
        """|b - a| / |a|. It is infinite if `a` is all zeros, or a value ceased to be finite."""
        if not self.changed:
            return 0.0
        return inf if self._broke or not self._length else sqrt(self._moved / self._length)


def _blocks(pairs: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    for a, b in pairs:
        x, y = a.ravel(), b.ravel()
        for start in range(0, x.size, _BLOCK):
            yield x[start : start + _BLOCK], y[start : start + _BLOCK]
