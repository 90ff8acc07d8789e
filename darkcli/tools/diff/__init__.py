"""How two cfgs differ in meaning, however each is spelled; or how two checkpoints differ."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import TYPE_CHECKING, Any

from darkcli.common.arguments import check_path
from darkcli.common.files import File, path_of
from darkcli.common.records import Record
from darkcli.common.wording import command
from darkcli.darknet.about import AboutModel
from darkcli.darknet.cfg.options import Options
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.base import REFERENCES
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.network.build import Size
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError
from darkcli.project.kinds import file_type, is_weights
from darkcli.project.locate import ModelFiles

if TYPE_CHECKING:
    from darkcli.tools.diff.checkpoints import CheckpointDiff

# Keys that are several ways to say one thing, and the attribute that has the thing itself.
_SPELLINGS = {("pad", "padding"): "margin", ("stride", "stride_x", "stride_y"): "strides"}
Pairs = list[tuple[int | None, int | None]]  # a position in each; None where the other has none
Cost = Callable[[int, int], float]  # of pairing two items; leaving one unpaired costs 1

_FIRST_CELLS = 2**14  # with one doubling, every pair is tried in networks of up to 180 layers
_LEAST_MARGIN = 8
_MOST_CELLS = 2**22  # the search grows no wider than this


@dataclass
class Change(Record):
    """A key's two values; None where a side does not read it. References are layer numbers."""

    key: str
    a: object
    b: object


@dataclass(kw_only=True)
class LayerSide(Record):
    index: int
    line: int
    output: Shape
    params: int
    flops: int


@dataclass(kw_only=True)
class LayerDiff(Record):
    status: str  # same, changed, added, removed, or affected by other layers
    type: str
    a: LayerSide | None
    b: LayerSide | None
    changes: list[Change]


@dataclass
class LayerPair(Record):
    a: int
    b: int


@dataclass(kw_only=True)
class WeightsFit(Record):
    whole: bool
    same_size: bool
    until: LayerPair | None


@dataclass(kw_only=True)
class CfgSide(AboutModel):
    input_shape: Shape
    layer_count: int
    params: int
    flops: int
    weights_bytes: int


@dataclass(kw_only=True)
class CfgDiff(Record):
    kind: str = "cfgs"
    a: CfgSide
    b: CfgSide
    same: bool
    net: list[Change]
    layers: list[LayerDiff]
    weights_fit: WeightsFit


def diff(
    a: File,
    b: File,
    *,
    cfg: File | None = None,
    dialect: str = "auto",
    size: Size = None,
    max_memory: int | None = None,
) -> CfgDiff | CheckpointDiff:
    """Compare two cfgs by their meaning, or two checkpoints layer by layer.

    They are checkpoints if they are named so, or if their `cfg` is given; or else it is found.
    """
    check_path("a", a, stream=True)
    check_path("b", b, stream=True)
    first, second = path_of(a), path_of(b)
    if cfg is None and not any(is_weights(path) for path in (first, second) if path):
        return _diff_cfgs(*(ModelFiles(file, dialect=dialect, size=size) for file in (a, b)))
    if not (first and second) or "cfg" in (file_type(first), file_type(second)):
        raise pair_needed(with_weights=True)
    from darkcli.tools.diff.checkpoints import diff_checkpoints  # cfgs do without NumPy

    return diff_checkpoints(ModelFiles(cfg, first, dialect=dialect, size=size), second, max_memory)


def pair_needed(with_weights: bool) -> DarkcliError:
    hint = f"to see whether weights fit a cfg, give both to {command('check')}"
    message = "two cfgs, or two weights files of one cfg, are needed"
    return DarkcliError(message, hint=hint if with_weights else "")


def _diff_cfgs(first: ModelFiles, second: ModelFiles) -> CfgDiff:
    a, b = first.network, second.network
    layers = min((_layer_records(a, b, pairs) for pairs in _alignments(a, b)), key=_change_count)
    net = _changes(a.net, b.net, {})
    alike = not net and all(row.status == "same" for row in layers)
    return CfgDiff(
        a=_totals(first),
        b=_totals(second),
        same=alike and a.dialect == b.dialect,
        net=net,
        layers=layers,
        weights_fit=_weights_fit(a, b),
    )


def _totals(files: ModelFiles) -> CfgSide:
    network = files.network
    return CfgSide(
        **files.about(),
        input_shape=network.input_shape,
        layer_count=len(network.layers),
        params=network.params,
        flops=network.flops,
        weights_bytes=network.weights_bytes,
    )


def _change_count(layers: list[LayerDiff]) -> int:
    return sum(len(row.changes) if row.a and row.b else 1 for row in layers)


def _alignments(a: Network, b: Network) -> list[Pairs]:
    """Layers of one type may be paired. The fewer options differ, the sooner they are."""
    known: dict[tuple[str, frozenset[Hashable], Hashable, Hashable], int] = {}

    def number(layer: Layer) -> int:
        values = {key: _exact(v) for key, v in layer.values().items() if key not in REFERENCES}
        offsets = tuple(layer.index - source for source in layer.sources)
        features = layer.kind, frozenset(values.items()), (layer.inputs, layer.shape), offsets
        return known.setdefault(features, len(known))

    xs, ys = ([number(layer) for layer in network.layers] for network in (a, b))
    features = list(known)

    def cost(x: int, y: int) -> float:
        (kind, values, *rest), (other_kind, other_values, *other_rest) = features[x], features[y]
        if kind != other_kind:
            return inf
        hints = sum(p != q for p, q in zip(rest, other_rest))
        return min(len(values ^ other_values) / 8, 1.5) + hints / 16

    return align(xs, ys, cost)


def _exact(value: Any) -> Hashable:
    """What Darknet stores: floats have 32 bits, and NaN is the same as NaN."""
    if isinstance(value, tuple):
        return tuple(map(_exact, value))
    return repr(array("f", [value + 0.0])[0]) if isinstance(value, float) else value


def _values(options: Options) -> dict[str, Any]:
    """With references as lists of layer numbers."""
    values = options.values()
    if isinstance(options, Layer):
        for key in values.keys() & REFERENCES:
            values[key] = options.leads_to(key) or values[key]
    return values


def _changes(a: Options, b: Options, moved: Mapping[int | None, int | None]) -> list[Change]:
    """`moved` gives the number in the second network of each layer of the first."""
    old, new = _values(a), _values(b)
    keys = []
    for key in {**old, **new}:
        value = old.get(key)
        if key in REFERENCES and isinstance(value, tuple):
            value = tuple(moved.get(n, n) for n in value)
        if _exact(value) != _exact(new.get(key)):
            keys.append(key)
    for spellings, attribute in _SPELLINGS.items():
        if hasattr(a, attribute) and getattr(a, attribute) == getattr(b, attribute):
            keys = [key for key in keys if key not in spellings]
    # A default that follows another key, or the dialect, is no news beside that key.
    shown = [key for key in keys if a.entry(key) or b.entry(key)]
    if not shown and a.dialect == b.dialect:
        shown = keys
    return [Change(key, old.get(key), new.get(key)) for key in shown]


def _side(layer: Layer) -> LayerSide:
    return LayerSide(
        index=layer.index,
        line=layer.line,
        output=layer.shape,
        params=layer.param_count,
        flops=layer.flops(),
    )


def _layer_records(a: Network, b: Network, pairs: Pairs) -> list[LayerDiff]:
    moved, records = dict(pairs), []
    for i, j in pairs:
        x, y = None if i is None else a.layers[i], None if j is None else b.layers[j]
        old, new, layer = _side(x) if x else None, _side(y) if y else None, x or y
        assert layer
        changes = _changes(x, y, moved) if x and y else []
        if not (old and new):
            status = "removed" if old else "added"
        elif changes:
            status = "changed"
        else:
            alike = (old.output, old.params, old.flops) == (new.output, new.params, new.flops)
            status = "same" if alike else "affected"
        records.append(LayerDiff(status=status, type=layer.kind, a=old, b=new, changes=changes))
    return records


def _weights_fit(a: Network, b: Network) -> WeightsFit:
    """Weights are read array after array, so they fit as far as the arrays are alike."""

    def layout(network: Network) -> list[tuple[int, list[Hashable]]]:
        by_layer: dict[int, list[Hashable]] = {}
        for slot in network.slots:
            by_layer.setdefault(slot.layer, []).append(_form(slot))
        return list(by_layer.items())

    xs, ys = layout(a), layout(b)
    until = None
    for (i, x), (j, y) in zip(xs, ys):
        if x != y:
            break
        until = LayerPair(i, j)
    whole = [arrays for _, arrays in xs] == [arrays for _, arrays in ys]
    return WeightsFit(whole=whole, same_size=a.weights_bytes == b.weights_bytes, until=until)


def _form(slot: Slot) -> Hashable:
    return slot.param.name, slot.param.shape, slot.param.flipped


def align(a: Sequence[int], b: Sequence[int], cost: Cost) -> list[Pairs]:
    """Cheap pairings across insertions and deletions.

    Among repeats, one has its gaps late and the other early.
    """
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
