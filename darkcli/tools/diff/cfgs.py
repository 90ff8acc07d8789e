"""How two cfgs differ in meaning, however each is spelled."""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Mapping
from math import inf
from typing import Any

from darkcli.darknet.cfg.options import Options
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.base import REFERENCES
from darkcli.darknet.network import Network, Slot
from darkcli.project.locate import ModelFiles
from darkcli.tools.diff.alignment import Pairs, align
from darkcli.tools.diff.records import (
    CfgDiff,
    CfgSide,
    Change,
    LayerDiff,
    LayerPair,
    LayerSide,
    WeightsFit,
)

# Keys that are several ways to say one thing, and the attribute that has the thing itself.
_SPELLINGS = {("pad", "padding"): "margin", ("stride", "stride_x", "stride_y"): "strides"}


def diff_cfgs(first: ModelFiles, second: ModelFiles) -> CfgDiff:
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
