"""Running a network as a port would that makes some of the usual mistakes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darkcli.darknet.ops import Program
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.weights.arrays import Weights
from darkcli.runtime.weights.constants import evaluate
from darkcli.tensor import Array
from darkcli.tools.compare.mistakes import Foreign, Mistake


class Trial(NamedTuple):
    mistake: Mistake
    start: int = 0  # the first layer that makes it


class Replay(NamedTuple):
    program: Program
    weights: Weights
    samples: Array  # N x C x H x W; for a recurrent network, a sequence

    def touched(self, mistake: Mistake, last: int) -> list[int]:
        """The layers up to `last` that this mistake would change."""
        nodes = (node for node in self.program.nodes if node.layer <= last)
        return sorted({node.layer for node in nodes if mistake.on_node(node) != node.op})

    def run(self, trials: Sequence[Trial] = (), last: int | None = None) -> list[Array]:
        """The outputs of layers 0 to `last`, each as N x C x H x W."""
        program, samples = self.program, self.samples
        layers = program.layers[: None if last is None else last + 1]
        nodes = [node for node in program.nodes if node.layer < len(layers)]
        states = [state for state in program.states if state.layer < len(layers)]
        for mistake, start in trials:
            samples = np.ascontiguousarray(mistake.on_input(samples), np.float32)
            nodes = [n._replace(op=mistake.on_node(n)) if n.layer >= start else n for n in nodes]
        constants = evaluate(program._replace(nodes=tuple(nodes)), self.weights)
        steps = [n.op.step if isinstance(n.op, Foreign) else prepare(n, constants) for n in nodes]
        memory = {state.old.id: np.zeros(state.old.shape, np.float32) for state in states}
        outputs = [np.empty((len(samples), *value.shape), np.float32) for value in layers]
        for number, x in enumerate(samples):
            values = {program.input.id: x, **memory}
            with np.errstate(all="ignore"):
                for node, step in zip(nodes, steps):
                    values[node.output.id] = step(*[values[value.id] for value in node.inputs])
            memory = {state.old.id: values[state.new.id] for state in states}
            for output, value in zip(outputs, layers):
                output[number] = values[value.id]
        return outputs
