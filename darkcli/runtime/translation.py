"""From a program to a graph in any format, in which every layer and state has a known name."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Protocol, TypeVar

from darkcli.common.wording import option
from darkcli.darknet import ops
from darkcli.errors import DarkcliError
from darkcli.runtime.npz import layer_key

INPUT, STATE_IN, STATE_OUT = "input", "_in", "_out"
DECODE = "decode"  # the scope of what follows the last layer

T = TypeVar("T")  # what a format's graph calls a tensor
Shapes = dict[str, Sequence[int]]  # by name, without the batch


class Builder(Protocol[T]):
    scope: str  # the start of new tensors' names
    values: dict[int, T]  # the tensor that first holds each value of the program

    def input(self, name: str, shape: Sequence[int]) -> T: ...

    def named(self, tensor: T, name: str) -> T: ...


def state_key(state: ops.State, suffix: str) -> str:
    return f"{layer_key(state.layer)}_{state.name}{suffix}"


def fed_key(index: int) -> str:
    return f"{layer_key(index)}_fed"


def require_unused(input_name: str, names: Collection[str]) -> None:
    if input_name in names:
        message = f"the model already has a tensor named {input_name!r}"
        raise DarkcliError(message, hint=f"choose another {option('input_name')}")


def outputs_of(program: ops.Program, layers: Iterable[int]) -> Shapes:
    """Names and shapes of these layers' outputs, and then of every new state."""
    return {
        **{layer_key(index): program.layers[index].shape for index in layers},
        **{state_key(state, STATE_OUT): state.new.shape for state in program.states},
    }


def add_program(
    g: Builder[T],
    rules: Mapping[type[ops.Op], Callable[..., T]],
    program: ops.Program,
    fed_from: int | None = None,
    input_name: str = INPUT,
) -> None:
    """A rule takes the graph, the op, its node and a tensor for each input, and gives the result.

    Layers from `fed_from` on read other layers' outputs from inputs named by `fed_key`.
    """
    tensors = {program.input.id: g.input(input_name, program.input.shape)}
    for state in program.states:
        tensors[state.old.id] = g.input(state_key(state, STATE_IN), state.old.shape)
    fed, g.values = tensors.copy(), tensors.copy()
    nodes = {layer: list(own) for layer, own in groupby(program.nodes, lambda node: node.layer)}
    for index, output in enumerate(program.layers):
        g.scope = layer_key(index)
        known = tensors if fed_from is None or index < fed_from else fed
        for node in nodes.get(index, ()):
            inputs = [known[value.id] for value in node.inputs]
            result = rules[type(node.op)](g, node.op, node, *inputs)
            known[node.output.id] = g.values[node.output.id] = result
        known[output.id] = g.named(known[output.id], layer_key(index))
        for state in program.states:
            if state.layer == index:
                g.named(known[state.new.id], state_key(state, STATE_OUT))
        fed[output.id] = g.input(fed_key(index), output.shape)
