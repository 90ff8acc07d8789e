"""How much memory a network needs, from its shapes and from how long each value must be kept."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from darkcli.darknet import ops
from darkcli.darknet.layers import INPUT
from darkcli.darknet.network import Network


def activation_bytes(network: Network) -> tuple[int, int]:
    """Of all layers' outputs together, and the most that are needed at once."""
    sizes = {layer.index: layer.shape.size for layer in network.layers}
    uses = [(*layer.sources, layer.index) for layer in network.layers]
    ending = last_uses(uses, kept=network.outputs)
    peak = max(live_sizes(list(sizes), ending, {INPUT: network.input_shape.size, **sizes}))
    return 4 * sum(sizes.values()), 4 * peak


def planned_bytes(network: Network, program: ops.Program, keep_all: bool = False) -> int:
    """The weights, and the most that activations and scratch space take at any one time."""
    nodes = program.nodes
    values = [program.input, *(state.old for state in program.states), *(n.output for n in nodes)]
    sizes = {value.id: value.shape.size for value in values}
    uses = [[value.id for value in node.inputs] for node in nodes]
    ending = last_uses(uses, kept=sizes if keep_all else ())
    live = live_sizes([node.output.id for node in nodes], ending, sizes)
    peaks = (size + _scratch(node) for size, node in zip(live, nodes))
    layers = network.layers[: len(program.layers)]
    weights = sum(param.size for layer in layers for param in layer.params())
    return 4 * (max(peaks, default=program.input.shape.size) + weights)


def _scratch(node: ops.Node) -> int:
    op, out = node.op, node.output.shape
    if not isinstance(op, ops.Conv | ops.Deconv | ops.Local | ops.MaxPool | ops.AvgPool):
        return 0
    x, taps = node.inputs[0].shape, op.window.kernel[0] * op.window.kernel[1]
    if isinstance(op, ops.Deconv):
        return out.c * taps * x.h * x.w + out.size
    rows, cols = op.window.extent(out.area)
    columns = {ops.Conv: out.w, ops.Local: 2 * out.h * out.w}.get(type(op), 0)
    return x.c * (rows * cols + taps * columns)


def last_uses(uses: Sequence[Iterable[int]], kept: Collection[int] = ()) -> list[list[int]]:
    """For each step, the values that it uses and no later step does. `kept` ones never end."""
    last = {value: step for step, values in enumerate(uses) for value in values}
    ending: list[list[int]] = [[] for _ in uses]
    for value, step in last.items():
        if value not in kept:
            ending[step].append(value)
    return ending


def live_sizes(
    made: Sequence[int], ending: Sequence[Iterable[int]], sizes: Mapping[int, int]
) -> Iterator[int]:
    """The size of all that is live during each step, which makes one value and ends others.

    Values that no step makes are there from the start.
    """
    live = sum(sizes.values()) - sum(sizes[value] for value in made)
    for value, ended in zip(made, ending):
        live += sizes[value]
        yield live
        live -= sum(sizes[old] for old in ended)
