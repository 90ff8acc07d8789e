"""A forward pass that keeps every value, and the walk back through it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.layers import INPUT
from darkcli.runtime.kernels.derivatives import READ_OFF_RESULT
from darkcli.runtime.kernels.threads import default_threads, serial_blas
from darkcli.runtime.numpy.gradients import step_back
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.numpy.tuning import Tuning
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array


def unfused(program: ops.Program) -> ops.Program:
    """The same program, with a value for each activation's argument that a gradient needs."""
    nodes, ids = [], count(-1, -1)  # the builder counts upwards
    for node in program.nodes:
        op = node.op
        if isinstance(op, ops.Conv) and op.activation.name not in READ_OFF_RESULT:
            sums = ops.Value(next(ids), node.output.shape)
            nodes.append(node._replace(op=replace(op, activation=ops.LINEAR), output=sums))
            node = node._replace(op=ops.Activate(op.activation), inputs=(sums,))
        nodes.append(node)
    return program._replace(nodes=tuple(nodes))


class Tape:
    """One sample's run through a program, in which recurrent layers start from zero.

    Layers that share a value also share a gradient, so lower the program with `distinct`.
    """

    def __init__(
        self, program: ops.Program, constants: Constants, x: Array, threads: int | None = None
    ) -> None:
        self.program, self._constants = unfused(program), constants
        self._threads = threads or default_threads()
        self._values = {
            state.old.id: np.zeros(state.old.shape, x.dtype) for state in program.states
        }
        self._values[program.input.id] = x
        with serial_blas(), np.errstate(all="ignore"):
            for node in self.program.nodes:
                step = prepare(node, constants, Tuning(self._threads))
                self._values[node.output.id] = np.ascontiguousarray(step(*self._inputs(node)))

    def _inputs(self, node: ops.Node) -> list[Array]:
        return [self._values[value.id] for value in node.inputs]

    def _id(self, layer: int) -> int:
        return (self.program.input if layer == INPUT else self.program.layers[layer]).id

    def output(self, layer: int) -> Array:
        """Of a layer, or the input for INPUT. It must not be changed."""
        return self._values[self._id(layer)]

    def backward(self, last: int, seed: Array) -> Iterator[tuple[int, Array]]:
        """The gradient of `sum(seed * output(last))` at each layer's output, then at INPUT.

        Layers come last first, and those that do not lead to `last` are left out. The arrays must
        not be changed.
        """
        deltas, nodes = {self._id(last): seed}, list(self.program.nodes)
        with serial_blas():
            for layer in range(last, INPUT - 1, -1):
                with np.errstate(all="ignore"):
                    while nodes and nodes[-1].layer > layer:
                        step_back(nodes.pop(), self._values, deltas, self._constants, self._threads)
                if self._id(layer) in deltas:
                    yield layer, deltas[self._id(layer)]
