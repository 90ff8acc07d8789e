"""Running a network as a port would that makes some of the usual mistakes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from darkcli.darknet.ops import Program
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.weights.arrays import Weights
from darkcli.runtime.weights.constants import evaluate
from darkcli.tensor import Array
from darkcli.tools.compare.mistakes import Foreign, Mistake

# The order in which a port prepares its input. A dump's own input is the result of them all.
_ORDER = {"resize": 0, "input-range": 1, "bgr": 2, "input": 4}


class Trial(NamedTuple):
    mistake: Mistake
    start: int = 0  # the first layer that makes it


class Replay(NamedTuple):
    program: Program
    weights: Weights
    samples: Array  # N x C x H x W; for a recurrent network, a sequence

    def touched(self, mistake: Mistake, last: int) -> list[int]:
        """The layers up to `last` that this mistake would change."""
        if not (change := mistake.on_node):
            return []
        nodes = (node for node in self.program.nodes if node.layer <= last)
        return sorted({node.layer for node in nodes if change(node) != node.op})

    def run(
        self,
        trials: Sequence[Trial] = (),
        last: int | None = None,
        pinned: Mapping[int, Array] | None = None,
        own: bool = False,
    ) -> list[Array]:
        """The outputs of layers 0 to `last`, each as N x C x H x W. `pinned` gives some of them.

        With `own`, later layers read the pinned ones, but each output is what its layer computed.
        """
        program, weights, samples = self
        layers = program.layers[: None if last is None else last + 1]
        nodes = [node for node in program.nodes if node.layer < len(layers)]
        states = [state for state in program.states if state.layer < len(layers)]
        pins = sorted((pinned or {}).items(), reverse=own)  # a route may share its source's value
        given = {program.layers[index].id: array for index, array in pins}
        on_folded = on_output = None
        for mistake, start in sorted(trials, key=lambda trial: _ORDER.get(trial.mistake.kind, 3)):
            if mistake.on_input:
                samples = np.ascontiguousarray(mistake.on_input(samples), np.float32)
            if change := mistake.on_node:
                nodes = [n._replace(op=change(n)) if n.layer >= start else n for n in nodes]
            if mistake.on_stored:
                needed = weights.buffer[: weights.network.floats_through(len(layers) - 1)]
                weights = Weights(weights.network, weights.header, mistake.on_stored(needed))
            on_folded, on_output = mistake.on_folded or on_folded, mistake.on_output or on_output
        constants = evaluate(program._replace(nodes=tuple(nodes)), weights)
        if on_folded:
            constants = {const: on_folded(array) for const, array in constants.items()}
        steps = [n.op.step if isinstance(n.op, Foreign) else prepare(n, constants) for n in nodes]
        memory = {state.old.id: np.zeros(state.old.shape, np.float32) for state in states}
        outputs = [np.empty((len(samples), *value.shape), np.float32) for value in layers]
        for number, x in enumerate(samples):
            values = {program.input.id: x, **memory}
            computed = {}
            with np.errstate(all="ignore"):
                for node, step in zip(nodes, steps):
                    y = step(*[values[value.id] for value in node.inputs])
                    if node.output.id in given:
                        if own:
                            computed[node.layer, node.output.id] = y
                        y = np.array(given[node.output.id][number], np.float32, order="C")
                    values[node.output.id] = on_output(y) if on_output else y
            memory = {state.old.id: values[state.new.id] for state in states}
            for index, (output, value) in enumerate(zip(outputs, layers)):
                output[number] = computed.get((index, value.id), values[value.id])
        return outputs
