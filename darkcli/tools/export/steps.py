"""A network step by step: which values int8 rounds, and what each holds on some pictures."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from darkcli.common.wording import command
from darkcli.darknet import ops
from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.shape import Shape
from darkcli.runtime.numpy.backward import Tape, unfused
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array

Weighted = ops.Conv | ops.Deconv | ops.Dense  # the ops whose weights become integers
_RELU = ops.Activate(ops.Activation("relu"))


@dataclass(frozen=True)
class Own(ops.Const):
    """The weights or biases of one node, which may be changed without touching any other's."""

    node: int
    name: str


class Steps:
    """A program in which each activation function is a node of its own, as it is in ONNX.

    Values are known by their `id`, and a node by that of its output. With `all_in_integers`, int8
    also rounds the sums that only a head or an output reads.
    """

    symmetric = False  # whether every int8 range has zero in its middle
    no_floats = False  # whether the heads, the decoding, the input and the outputs are int8 too

    def __init__(self, runner: Runner, all_in_integers: bool = False) -> None:
        self.all_in_integers = all_in_integers
        self.runner, self.network, self.constants = runner, runner.network, dict(runner.constants)
        nodes = tuple(map(self._with_own_weights, unfused(runner.program, ["linear"]).nodes))
        self.program = runner.program._replace(nodes=nodes)
        self.outputs = [self.program.layers[index] for index in runner.outputs]
        needed = {value.id for value in self.outputs}
        self.nodes: list[ops.Node] = []  # those that lead to an output
        self.readers: dict[int, list[ops.Node]] = {}
        for node in reversed(nodes):
            if node.output.id in needed:
                self.nodes.insert(0, node)
                for value in node.inputs:
                    needed.add(value.id)
                    self.readers.setdefault(value.id, []).append(node)
        self.weighted = [(node, node.op) for node in self.nodes if isinstance(node.op, Weighted)]

    def _with_own_weights(self, node: ops.Node) -> ops.Node:
        if not isinstance(op := node.op, Weighted):
            return node
        weights, biases = Own(node.output.id, "weights"), Own(node.output.id, "biases")
        self.constants[weights] = self.constants[op.weights]
        self.constants[biases] = self.constants[op.biases]
        return node._replace(op=replace(op, weights=weights, biases=biases))


class Trace:
    """One picture's run, with every value kept."""

    def __init__(self, steps: Steps, x: Array) -> None:
        # A tape gives the value and gradient of each layer, so each node becomes a layer. It has
        # one end, so the outputs are joined.
        values = [*(s.old for s in steps.program.states), *(n.output for n in steps.program.nodes)]
        last = max((value.id for value in values), default=steps.program.input.id)
        flat = [
            ops.Node(ops.Rearrange(), (y,), ops.Value(number, Shape(y.shape.size, 1, 1)), 0)
            for number, y in enumerate(steps.outputs, start=last + 2)
        ]
        joined = ops.Value(last + 1, Shape(sum(y.shape.size for y in steps.outputs), 1, 1))
        join = ops.Node(ops.Concat(0), tuple(node.output for node in flat), joined, 0)
        nodes = [node._replace(layer=i) for i, node in enumerate([*steps.nodes, *flat, join])]
        program = steps.program._replace(nodes=tuple(nodes), layers=tuple(n.output for n in nodes))
        self._steps = steps
        self._tape = Tape(program, steps.constants, x, steps.runner.settings.threads)
        self._ids = {node.layer: node.output.id for node in nodes} | {INPUT: program.input.id}
        self._last = nodes[-1].layer
        self.values = {number: self._tape.output(layer) for layer, number in self._ids.items()}

    def gradients(self, rng: np.random.Generator) -> Iterator[tuple[int, Array]]:
        """For each value, last first: the gradient of the outputs' sum with random signs.

        The signs cancel every cross term. So for a small error `e` in a value, the mean of
        `sum(gradient * e) ** 2` is the sum of the squared errors that it causes in all outputs.
        """
        seed = np.concatenate([importance.ravel() for importance, _ in self._weighed_outputs()])
        seed *= rng.choice(np.array([-1, 1], np.float32), seed.size)
        for layer, gradient in self._tape.backward(self._last, seed.reshape(-1, 1, 1)):
            yield self._ids[layer], gradient

    @property
    def signal(self) -> float:
        """What those squared errors are held against: the sum of the squared scores."""
        return sum(signal for _, signal in self._weighed_outputs())

    def _weighed_outputs(self) -> Iterator[tuple[Array, float]]:
        """A score is objectness times a class's probability, and a box matters as its score does.

        Other outputs count as they are.
        """
        for index, value in zip(self._steps.runner.outputs, self._steps.outputs):
            layer, y = self._steps.network.layers[index], self.values[value.id]
            if not isinstance(layer, AnchorHead) or not layer.classes:
                yield np.ones_like(y), float(np.vdot(y, y))
                continue
            y, first_class = y.reshape(layer.by_anchor), layer.box_entries
            objectness = y[:, first_class - 1 : first_class]
            probability = y[:, first_class:].max(axis=1, keepdims=True)
            score = objectness * probability
            parts = [score, probability, objectness]
            counts = [first_class - 1, 1, layer.classes]
            yield np.concatenate(parts, 1).repeat(counts, 1), float(np.vdot(score, score))


def rounded_values(steps: Steps, float_layers: Collection[int]) -> set[int]:
    """What an int8 layer reads, and all that lies between that and the int8 layers before it.

    So a runtime can stay in integers from one such layer to the next. What leads only to an
    output or to a float layer is not rounded, such as the sums that a head decodes, unless the
    steps are `all_in_integers`.
    """
    nodes = [node for node in steps.nodes if node.layer not in float_layers]
    read: set[int] = set()
    before: set[int] = set()  # what leads to those, by steps without weights
    for node in reversed(nodes):
        if isinstance(node.op, Weighted):
            read.add(node.inputs[0].id)
        elif node.output.id in read or node.output.id in before:
            before.update(value.id for value in node.inputs)
    after = set(read)
    for node in nodes:
        if isinstance(node.op, Weighted) or any(value.id in after for value in node.inputs):
            after.add(node.output.id)
    rounded = read | {value for value in before & after if not only_relu_reads(steps, value)}
    if steps.all_in_integers:
        for sums in (node.output.id for node in nodes if isinstance(node.op, Weighted)):
            folded = sums in steps.readers and only_relu_reads(steps, sums)
            rounded |= {relu.output.id for relu in steps.readers[sums]} if folded else {sums}
    return rounded


def only_relu_reads(steps: Steps, value: int) -> bool:
    """Runtimes fold relu into the rounding of its result, which clips at zero anyway."""
    return all(node.op == _RELU for node in steps.readers[value])


def copies(steps: Steps, rounded: Collection[int]) -> dict[int, int]:
    """Rounded values that only pick or repeat cells of another, and so have its range."""
    copying = ops.MaxPool | ops.Upsample | ops.Slice
    pairs = ((n.output.id, n.inputs[0].id) for n in steps.nodes if isinstance(n.op, copying))
    return {copy: original for copy, original in pairs if copy in rounded and original in rounded}


def runs_in_integers(steps: Steps, node: ops.Node, rounded: Collection[int]) -> bool:
    """For an int8 node. If its sums are not rounded, a runtime multiplies it out in float."""
    readers = steps.readers.get(node.output.id, [])
    relus = [reader.output.id for reader in readers if reader.op == _RELU]
    return any(value in rounded for value in (node.output.id, *relus))


class Channels:
    """The extremes, which include zero, and the means over all the pictures so far."""

    def __init__(self, count: int) -> None:
        self.low, self.high = np.zeros(count), np.zeros(count)
        self.mean, self._pictures = np.zeros(count), 0

    @property
    def extents(self) -> Array:
        return np.asarray(np.maximum(self.high, -self.low))

    def add(self, x: Array) -> None:
        rows = x.reshape(len(x), -1)
        self.low = np.minimum(self.low, rows.min(axis=1))
        self.high = np.maximum(self.high, rows.max(axis=1))
        self._pictures += 1
        with np.errstate(all="ignore"):
            self.mean += (rows.mean(axis=1) - self.mean) / self._pictures

    def multiply(self, gains: Array) -> None:
        self.low, self.high, self.mean = self.low * gains, self.high * gains, self.mean * gains


def measure_channels(steps: Steps, inputs: Iterable[Array]) -> dict[int, Channels]:
    """By the id of each value."""
    values = [steps.program.input, *(node.output for node in steps.nodes)]
    channels = {value.id: Channels(value.shape.c) for value in values}
    for x in inputs:
        trace = Trace(steps, x)
        for value, seen in channels.items():
            seen.add(trace.values[value])
    for node in steps.nodes:
        if not np.isfinite(channels[node.output.id].extents).all():
            message = f"layer {node.layer} gives NaN or infinity, so its range cannot be measured"
            line = steps.network.layers[node.layer].line
            hint = f"{command('weights')} finds damaged weights"
            raise steps.network.document.error(line, message, hint)
    return channels
