"""Holding an exported model, run by onnxruntime, against the NumPy engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from darkcli.common.machine import require_memory
from darkcli.common.wording import command, either
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network
from darkcli.darknet.ops import DISCONTINUOUS, LINEAR, Program
from darkcli.errors import DarkcliError
from darkcli.predict.decoding import decoded, output_error
from darkcli.runtime.npz import layer_key
from darkcli.runtime.numpy.forward import Memory
from darkcli.runtime.onnx.graph import INPUT
from darkcli.runtime.onnx.rules import (
    STATE_IN,
    STATE_OUT,
    fed_key,
    outputs_of,
    state_key,
    translate,
)
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.export.records import Check

Tensors = dict[str, Array]  # by name in the graph, each with a batch axis


class Verdict(NamedTuple):
    layers: list[Check]  # of the copy that exposes them, states included
    outputs: list[Check]  # of the file itself
    fed_from: int | None

    @property
    def worst(self) -> Check:
        return max(self.layers + self.outputs, key=lambda check: check.error)

    def first_over(self, tol: float) -> Check | None:
        return next((check for check in self.layers + self.outputs if check.error > tol), None)


def verify(
    runner: Runner, model: bytes, batch: int | None, boxes: bool, given: Sequence[Array] = ()
) -> Verdict:
    """Check on the `given` samples, or on noise. A batch gets two that differ, to show mixing."""
    program, settings, count = runner.program, runner.settings, 1 if batch == 1 else 2
    needed = planned_bytes(runner.network, program, keep_all=True) * 2 * count
    needed += 4 * (batch or count) * 4 * max(node.shape.size for node in program.layers)
    require_memory(needed, settings.max_memory, "verifying it", runner.network.document.file)
    noise = np.random.default_rng(0).random((count, *program.input.shape), np.float32)
    reference = _reference(runner, [*given, *noise][:count])
    every = range(len(program.layers))
    owners = {layer_key(index): index for index in every}
    owners |= {state_key(state, STATE_OUT): state.layer for state in program.states}
    fed_from = _first_discontinuous(program)

    def run_copy(layers: Sequence[int], fed_from: int | None, optimized: bool) -> Tensors:
        graph = translate(program, runner.constants, batch and count, fed_from)
        copy = Session(graph.finish(outputs_of(program, layers)), settings, optimized=optimized)
        return copy.run(reference | {fed_key(i): reference[layer_key(i)] for i in every})

    def checks(found: Tensors, expected: Tensors) -> list[Check]:
        return [Check(k, owners.get(k), output_error(k, found[k], expected[k])) for k in found]

    layers = checks(run_copy(every, fed_from, True), reference)
    layers.sort(key=lambda check: check.layer or 0)
    # The file cannot be fed. Where a value may flip, it has to equal a copy that rounds as it does.
    steady = fed_from is None and not (boxes and _decoding_flips(runner))
    expected = reference | ({} if steady else run_copy(runner.outputs, None, False))
    if boxes:
        heads = {index: expected[layer_key(index)] for index in runner.outputs}
        expected |= decoded(runner.network, program.trees, heads)[0]
    order = np.arange(batch or count) % count
    session = Session(model, settings, optimized=steady)
    # An input that is no state is the picture, whatever it has been named.
    states = {state_key(state, STATE_IN) for state in program.states}
    keys = {i.name: i.name if i.name in states else INPUT for i in session.inputs}
    found = session.run({name: reference[key][order] for name, key in keys.items()})
    return Verdict(layers, checks(found, {key: expected[key][order] for key in found}), fed_from)


def _reference(runner: Runner, samples: Sequence[Array]) -> Tensors:
    """Inputs, layers and states. A recurrent network takes a step first, so that it has a past."""
    program, results = runner.program, []

    def states(memory: Memory, suffix: str) -> Mapping[str, Array]:
        return {state_key(state, suffix): memory[state.old.id].copy() for state in program.states}

    for x in samples:
        memory: Memory = {}
        if program.states:
            list(runner.run_layers(x, (), memory))
        result = {INPUT: x, **states(memory, STATE_IN)}
        for index, output in runner.run_layers(x, range(len(program.layers)), memory):
            if not np.isfinite(output).all():
                raise _not_finite(runner.network, index)
            result[layer_key(index)] = output.copy()
        results.append({**result, **states(memory, STATE_OUT)})
    return {key: np.stack([result[key] for result in results]) for key in results[0]}


def _not_finite(network: Network, index: int) -> DarkcliError:
    message = f"layer {index} gives NaN or infinity, so the export cannot be verified"
    unverified = either(shell="--no-verify", python="verify=False")
    hint = f"{command('weights')} finds damaged weights; {unverified} exports them as they are"
    return network.document.error(network.layers[index].line, message, hint)


def _first_discontinuous(program: Program) -> int | None:
    nodes = (n for n in program.nodes if getattr(n.op, "activation", LINEAR).name in DISCONTINUOUS)
    return next((node.layer for node in nodes), None)


def _decoding_flips(runner: Runner) -> bool:
    heads = runner.network.heads
    return any(h.index in runner.program.trees or getattr(h, "classfix", 0) == -1 for h in heads)
