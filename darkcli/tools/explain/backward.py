"""Running one input forward and back, keeping only statistics and what was asked for."""

from __future__ import annotations

from math import prod, sqrt
from typing import Any

import numpy as np

from darkcli.common.memory import require_memory
from darkcli.darknet.layers import INPUT
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.ops import Conv, Program
from darkcli.predict.decoding import require_detector
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.numpy.backward import Tape, unfused
from darkcli.runtime.runner import Runner
from darkcli.runtime.settings import Settings
from darkcli.runtime.weights.constants import evaluate
from darkcli.runtime.weights.file import Weights
from darkcli.tensor import Array
from darkcli.tools.explain.forward import Observer
from darkcli.tools.explain.targets import Target


def plan(network: Network, until: int | None, max_memory: int | None) -> Program:
    """The program for a `Tape`, if there is memory for its values and for the way back."""
    if until is None and network.heads:
        require_detector(network)
    program = lower(network, until, distinct=True)
    columns = (
        node.inputs[0].shape.c * prod([*node.op.window.kernel, *node.output.shape.area])
        for node in program.nodes
        if isinstance(node.op, Conv)
    )
    deltas = 3 * max(value.shape.size for value in (program.input, *program.layers))
    needed = planned_bytes(network, unfused(program), keep_all=True)
    needed += 4 * (deltas + max(columns, default=0))
    require_memory(needed, max_memory, "a backward pass", network.document.file)
    return program


def trace(program: Program, weights: Weights, settings: Settings, x: Array) -> tuple[Runner, Tape]:
    """Run one sample through a program from `plan`. This uses the weights up."""
    constants = evaluate(program, weights, consume=True)
    runner = Runner(weights.network, program, constants, settings)
    return runner, Tape(program, constants, x, settings.threads)


def measure(network: Network, tape: Tape, target: Target, observe: Observer) -> dict[str, Any]:
    """Statistics of the gradient at every layer and at the input. `observe` sees each gradient.

    A layer that does not lead to the target has a gradient of zero, and is not `reached`.
    """
    records = {}
    for index, gradient in tape.backward(target.layer, target.seed):
        records[index] = _record(Statistics(gradient), gradient.size, reached=True)
        observe(index, gradient)
    for index in range(INPUT, len(tape.program.layers)):
        if index not in records:
            zeros = np.zeros(tape.output(index).shape, np.float32)
            records[index] = _record(Statistics(zeros), zeros.size, reached=False)
            observe(index, zeros)
    layers = [
        {"index": layer.index, "type": layer.kind, "output": layer.shape, **records[layer.index]}
        for layer in network.layers[: len(tape.program.layers)]
    ]
    at_input = {"output": network.input_shape, **records[INPUT]}
    return {"target": target.record, "input_gradient": at_input, "layers": layers}


def _record(statistics: Statistics, size: int, reached: bool) -> dict[str, Any]:
    found = statistics.record()
    norm = sqrt((size - found["nan"] - found["inf"]) * (found["mean"] ** 2 + found["std"] ** 2))
    return {"reached": reached, **found, "norm": norm}
