"""Strides and receptive fields."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.darknet.layers import INPUT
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
