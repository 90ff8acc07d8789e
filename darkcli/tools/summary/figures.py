"""What a network is: shapes, parameters, operations, memory, strides and receptive fields."""

from __future__ import annotations

from typing import Any, NamedTuple

from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.memory import activation_bytes
from darkcli.darknet.network import Network


class Field(NamedTuple):
    """In pixels of the input, down and across: between two outputs, and seen by one."""

    stride: tuple[float, ...]
    size: tuple[float, ...]


def fields(network: Network) -> dict[int, Field]:
    """Of each layer. Where sources differ, the largest; it may be larger than the input."""
    found = {INPUT: Field((1, 1), (1, 1))}
    for layer in network.layers:
        before = [found[source] for source in layer.sources] or [found[INPUT]]
        # A gate's grid is its second source's; otherwise the first that has the output's grid.
        grids = [f for f, shape in zip(before, layer.inputs) if shape.area == layer.shape.area]
        stride, size = (grids or before)[0].stride, tuple(map(max, zip(*(f.size for f in before))))
        if reach := layer.reach():
            size = tuple(n + (span - 1) * s for n, span, s in zip(size, reach.span, stride))
            stride = tuple(s * step for s, step in zip(stride, reach.step))
        elif layer.sources:
            size = tuple(n + (cells - 1) * s for n, cells, s in zip(size, layer.x.area, stride))
            stride = network.input_shape.area
        found[layer.index] = Field(stride, size)
    return found


def summarize(network: Network) -> dict[str, Any]:
    """The document of `summary --json`. Pairs are (rows, columns); anchors (width, height)."""
    reach, (total, peak) = fields(network), activation_bytes(network)
    layers: list[dict[str, Any]] = [
        {
            "index": layer.index,
            "type": layer.kind,
            "line": layer.line,
            "sources": [source for source in layer.sources if source != INPUT],
            "detail": layer.detail(),
            "output": layer.shape,
            "params": layer.param_count,
            "flops": layer.flops(),
            "stride": _whole(reach[layer.index].stride),
            "receptive_field": _whole(reach[layer.index].size),
        }
        for layer in network.layers
    ]
    return {
        "input_shape": network.input_shape,
        "params": sum(layer["params"] for layer in layers),
        "flops": sum(layer["flops"] for layer in layers),
        "weights_bytes": network.weights_bytes,
        "activation_bytes": total,
        "peak_activation_bytes": peak,
        "heads": [_head(head, network) for head in network.heads],
        "layers": layers,
    }


def _head(head: Head, network: Network) -> dict[str, Any]:
    return {
        "index": head.index,
        "type": head.kind,
        "classes": head.classes,
        "grid": head.grid,
        "stride": _whole(tuple(n / m for n, m in zip(network.input_shape.area, head.grid))),
        "anchors": head.anchor_sizes() if isinstance(head, AnchorHead) else [],
    }


def _whole(pair: tuple[float, ...]) -> list[float]:
    return [int(n) if n < 2**53 and n == int(n) else round(n, 3) for n in pair]
