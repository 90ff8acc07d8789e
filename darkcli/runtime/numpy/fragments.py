"""Running a fragment of ops, such as a head's decoding, forwards and backwards."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.memory import last_uses
from darkcli.runtime.numpy.backward import step_back
from darkcli.runtime.numpy.steps import prepare
from darkcli.tensor import Array


def literals(fragment: ops.Fragment) -> dict[ops.Const, Array]:
    return {
        const: np.resize(np.array(const.values, np.float32), const.shape)
        for node in fragment.nodes
        for const in ops.constants_of(node.op)
        if isinstance(const, ops.Literal)
    }


class Function:
    """A fragment, ready to call. If its ops keep columns apart, inputs may have fewer columns."""

    def __init__(self, fragment: ops.Fragment) -> None:
        self._nodes, self._constants = fragment.nodes, literals(fragment)
        self._inputs = [value.id for value in fragment.inputs]
        self._outputs = [value.id for value in fragment.outputs]
        uses = [[value.id for value in node.inputs] for node in fragment.nodes]
        self._steps = [
            (prepare(node, self._constants), inputs, node.output.id, done)
            for node, inputs, done in zip(fragment.nodes, uses, last_uses(uses, self._outputs))
        ]

    def __call__(self, *xs: Array) -> list[Array]:
        """The outputs may be views of the inputs."""
        values = self._run(xs, keep=False)
        return [values[output] for output in self._outputs]

    def backward(self, xs: Sequence[Array], seeds: Sequence[Array]) -> list[Array]:
        """The gradient of the sum of each output times its seed, at each input."""
        values, deltas = self._run(xs, keep=True), dict(zip(self._outputs, seeds, strict=True))
        for node in reversed(self._nodes):
            step_back(node, values, deltas, self._constants)
        return [deltas.get(i, np.zeros_like(x)) for i, x in zip(self._inputs, xs)]

    def _run(self, xs: Sequence[Array], keep: bool) -> dict[int, Array]:
        values = dict(zip(self._inputs, xs, strict=True))
        for step, inputs, output, done in self._steps:
            values[output] = step(*[values[i] for i in inputs])
            for value in () if keep else done:
                del values[value]
        return values
