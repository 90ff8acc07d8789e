"""From a program to a graph in which every layer's output and every state has a known name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from darkcli.darknet.ops import Program, State
from darkcli.runtime.arrays.dump import layer_key
from darkcli.runtime.onnx.graph import INPUT, Graph
from darkcli.runtime.onnx.rules import RULES
from darkcli.runtime.weights.constants import Constants

STATE_IN, STATE_OUT = "_in", "_out"


def state_key(state: State, suffix: str) -> str:
    return f"{layer_key(state.layer)}_{state.name}{suffix}"


def fed_key(index: int) -> str:
    return f"{layer_key(index)}_fed"


def translate(
    program: Program,
    constants: Constants,
    batch: int | None = 1,
    fed_from: int | None = None,
    for_cpu: bool = False,
) -> Graph:
    """Layers from `fed_from` on read other layers' outputs from inputs named by `fed_key`."""
    g = Graph(constants, batch, for_cpu)
    tensors = {program.input.id: g.input(INPUT, program.input.shape)}
    for state in program.states:
        tensors[state.old.id] = g.input(state_key(state, STATE_IN), state.old.shape)
    fed, g.values = tensors.copy(), tensors.copy()
    nodes = {layer: list(own) for layer, own in groupby(program.nodes, lambda node: node.layer)}
    for index, output in enumerate(program.layers):
        g.scope = layer_key(index)
        known = tensors if fed_from is None or index < fed_from else fed
        for node in nodes.get(index, ()):
            inputs = [known[value.id] for value in node.inputs]
            result = RULES[type(node.op)](g, node.op, node, *inputs)
            known[node.output.id] = g.values[node.output.id] = result
        known[output.id] = g.named(known[output.id], layer_key(index))
        for state in program.states:
            if state.layer == index:
                g.named(known[state.new.id], state_key(state, STATE_OUT))
        fed[output.id] = g.input(fed_key(index), output.shape)
    return g


def outputs_of(program: Program, layers: Iterable[int]) -> dict[str, Sequence[int]]:
    """Names and shapes of these layers' outputs, and then of every new state."""
    return {
        **{layer_key(index): program.layers[index].shape for index in layers},
        **{state_key(state, STATE_OUT): state.new.shape for state in program.states},
    }
