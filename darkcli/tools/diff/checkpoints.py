"""How far each layer moved between two checkpoints of one network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from math import inf, sqrt

import numpy as np

from darkcli.common.files import PathLike
from darkcli.common.machine import require_memory
from darkcli.common.records import Record
from darkcli.darknet.about import AboutModel
from darkcli.darknet.network import Slot
from darkcli.engines import Settings
from darkcli.model.darknet import DarknetModel
from darkcli.project.locate import ModelFiles
from darkcli.runtime.weights.arrays import Weights
from darkcli.tensor import Array

_BLOCK = 1 << 18


@dataclass(kw_only=True)
class LayerMovement(Record):
    """The figures are None for a layer that is `missing` from a backbone."""

    index: int
    type: str
    status: str  # moved, frozen or missing
    distance: float | None = None
    max_change: float | None = None
    changed: float | None = None
    statistics_distance: float | None = None
    nonfinite: int | None = None


@dataclass(kw_only=True)
class CheckpointSide(AboutModel):
    seen: int
    iterations: int


@dataclass(kw_only=True)
class CheckpointDiff(Record):
    kind: str = "checkpoints"
    a: CheckpointSide
    b: CheckpointSide
    same: bool
    layers: list[LayerMovement]


def diff_checkpoints(files: ModelFiles, second: PathLike, max_memory: int | None) -> CheckpointDiff:
    """The first is among the `files`. Either may be a backbone."""
    network, settings = files.network, Settings(max_memory=max_memory)
    settings.check()
    require_memory(2 * network.weights_bytes, max_memory, "comparing them", network.document.file)
    models = DarknetModel(files, settings), DarknetModel(files.with_weights(second), settings)
    a, b = (model.read(None) for model in models)
    held = min(a.buffer.size, b.buffer.size)
    layers = [
        _layer(a, b, list(slots), held) for _, slots in groupby(network.slots, lambda s: s.layer)
    ]
    still = all(row.status != "moved" and not row.statistics_distance for row in layers)
    return CheckpointDiff(
        a=_side(models[0], a),
        b=_side(models[1], b),
        same=still and a.buffer.size == b.buffer.size and a.seen == b.seen,
        layers=layers,
    )


def _side(model: DarknetModel, weights: Weights) -> CheckpointSide:
    iterations = weights.network.net.iterations(weights.seen)
    return CheckpointSide(**model.about(), seen=weights.seen, iterations=iterations)


def _layer(a: Weights, b: Weights, slots: list[Slot], held: int) -> LayerMovement:
    layer = a.network.layers[slots[0].layer]
    if slots[-1].end > held:
        return LayerMovement(index=layer.index, type=layer.kind, status="missing")
    learned = _Movement((a.view(s), b.view(s)) for s in slots if s.param.learned)
    rolling = _Movement((a.view(s), b.view(s)) for s in slots if not s.param.learned)
    return LayerMovement(
        index=layer.index,
        type=layer.kind,
        status="moved" if learned.changed else "frozen",
        distance=learned.distance,
        max_change=learned.largest,
        changed=learned.changed / learned.count,
        statistics_distance=rolling.distance if rolling.count else None,
        nonfinite=learned.nonfinite + rolling.nonfinite,
    )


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
