"""From a network to the program of ops that computes it."""

from __future__ import annotations

from darkcli.darknet.cfg.sidecars import Tree, find_beside, read_tree
from darkcli.darknet.findings import FaultError
from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.network.records import Network
from darkcli.darknet.ops import Program, Rearrange


def lower(network: Network, until: int | None = None, *, distinct: bool = False) -> Program:
    """The program for layers 0 to `until`. Raises if one of them cannot run.

    With `distinct`, a layer that passes its input on still has a value of its own.
    """

    def find_tree(index: int) -> Tree:
        layer = network.layers[index]
        name = layer.value("tree")
        if path := find_beside(name, network.document.path):
            return read_tree(path)
        message = f"{name} is not in the working directory or beside the cfg"
        raise layer.refuse("tree", "tree", message, "put the tree file in one of those places")

    g = Builder(network.input_shape, find_tree)
    for layer in network.layers[: None if until is None else until + 1]:
        if fault := next(layer.faults(), None):
            raise network.error(fault)
        try:
            y = layer.lower(g, [g.input if i == INPUT else g.outputs[i] for i in layer.sources])
        except FaultError as error:
            raise network.error(error.fault) from None
        assert y.shape == layer.shape, f"{layer} was lowered to {y.shape}"
        if distinct and (y == g.input or y in g.outputs):
            y = g.emit(Rearrange(), y.shape, y)
        g.outputs.append(y)
    return g.finish()
