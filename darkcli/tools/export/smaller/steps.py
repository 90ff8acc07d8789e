"""A network step by step, with the value and the gradient of each step on one picture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.shape import Shape
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array

Weighted = ops.Conv | ops.Deconv | ops.Dense  # the ops whose weights become integers


@dataclass(frozen=True)
class Own(ops.Const):
    """The weights or biases of one node, which may be changed without touching any other's."""

    node: int
    name: str


class Steps:
    """A program in which each activation function is a node of its own, as it is in ONNX.

    Values are known by their `id`, and a node by that of its output.
    """

    def __init__(self, runner: Runner) -> None:
        self.runner, self.network, self.constants = runner, runner.network, dict(runner.constants)
        self._ids = count(_last_id(runner.program) + 1)
        nodes = tuple(step for node in runner.program.nodes for step in self._split(node))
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

    def _split(self, node: ops.Node) -> Iterator[ops.Node]:
        op = node.op
        if isinstance(op, Weighted):
            weights, biases = Own(node.output.id, "weights"), Own(node.output.id, "biases")
            self.constants[weights] = self.constants[op.weights]
            self.constants[biases] = self.constants[op.biases]
            op = replace(op, weights=weights, biases=biases)
        if isinstance(op, ops.Conv) and op.activation != ops.LINEAR:
            sums = ops.Value(next(self._ids), node.output.shape)
            yield node._replace(op=replace(op, activation=ops.LINEAR), output=sums)
            yield node._replace(op=ops.Activate(op.activation), inputs=(sums,))
        else:
            yield node._replace(op=op)


def _last_id(program: ops.Program) -> int:
    values = [program.input, *(s.old for s in program.states), *(n.output for n in program.nodes)]
    return max(value.id for value in values)


class Trace:
    """One picture's run, with every value kept."""

    def __init__(self, steps: Steps, x: Array) -> None:
        # A tape gives the value and gradient of each layer, so each node becomes a layer. It has
        # one end, so the outputs are joined.
        last = _last_id(steps.program)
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
