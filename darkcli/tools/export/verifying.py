"""Running a model in its own runtime: against the NumPy engine, and against the clock."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from time import perf_counter

import numpy as np

from darkcli.common.machine import require_memory, usable_cores
from darkcli.common.wording import command
from darkcli.darknet import ops
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError
from darkcli.predict.decoding import decoded, output_error
from darkcli.runtime.npz import layer_key
from darkcli.runtime.predictor import State
from darkcli.runtime.runner import Runner
from darkcli.runtime.translation import INPUT, STATE_IN, STATE_OUT, fed_key, state_key
from darkcli.tensor import Array
from darkcli.tools.export.precision import no_verify
from darkcli.tools.export.records import Check, Speed
from darkcli.tools.export.writer import Writer

Tensors = dict[str, Array]  # by name in the graph, each with a batch axis
_TURNS = 3
_TURN_SECONDS, _TURN_RUNS = 0.25, 50  # whichever comes first


def verify(writer: Writer, model: bytes, given: Sequence[Array] = ()) -> list[Check]:
    """Every layer and state, in a copy that exposes them, and then the outputs of the file itself.

    It runs the `given` samples, or noise. A batch gets two that differ, to show mixing.
    """
    runner, form = writer.runner, writer.form
    program, settings, batch = runner.program, runner.settings, form.batch
    count = 1 if batch == 1 else 2
    needed = planned_bytes(runner.network, program, keep_all=True) * 2 * count
    needed += 4 * (batch or count) * 4 * max(node.shape.size for node in program.layers)
    require_memory(needed, settings.max_memory, "verifying it", runner.network.file)
    noise = np.random.default_rng(0).random((count, *program.input.shape), np.float32)
    reference = _reference(runner, [*given, *noise][:count])
    every = range(len(program.layers))
    owners = {layer_key(index): index for index in every}
    owners |= {state_key(state, STATE_OUT): state.layer for state in program.states}
    jump = ops.first_jump(program.nodes)

    def run_copy(layers: Sequence[int], fed_from: int | None, optimized: bool) -> Tensors:
        copy = writer.build_layers(layers, batch and count, fed_from)
        fed = {fed_key(i): reference[layer_key(i)] for i in every}
        return writer.session(copy, settings, optimized=optimized).run(reference | fed)

    def checks(found: Tensors, expected: Tensors) -> list[Check]:
        return [Check(k, owners.get(k), output_error(k, found[k], expected[k])) for k in found]

    layers = checks(run_copy(every, jump.layer if jump else None, True), reference)
    layers.sort(key=lambda check: check.layer or 0)
    # The file cannot be fed. Where a value may flip, it has to equal a copy that rounds as it does.
    decoding = form.decoding.fragment.nodes if form.decoding else ()
    steady = not (jump or ops.first_jump(decoding))
    expected = reference | ({} if steady else run_copy(runner.outputs, None, False))
    if form.decoding:
        heads = {index: expected[layer_key(index)] for index in runner.outputs}
        expected |= decoded(runner.network, program.trees, heads)[0]
    order = np.arange(batch or count) % count
    session = writer.session(model, settings, optimized=steady)
    interface = form.interface(runner)
    keys = {name: name for name in interface.states} | {interface.entry: INPUT}
    found = interface.unpacked(session.run({n: reference[key][order] for n, key in keys.items()}))
    return layers + checks(found, {key: expected[key][order] for key in found})


def _reference(runner: Runner, samples: Sequence[Array]) -> Tensors:
    """Inputs, layers and states. A recurrent network takes a step first, so that it has a past."""
    program, results = runner.program, []

    def states(memory: State, suffix: str) -> Mapping[str, Array]:
        return {state_key(state, suffix): memory[state.old.id].copy() for state in program.states}

    for x in samples:
        memory: State = {}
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
    hint = f"{command('weights')} finds damaged weights; {no_verify()} exports them as they are"
    return network.document.error(network.layers[index].line, message, hint)


def measure_speed(writer: Writer, float_model: bytes, model: bytes) -> Speed:
    """The quickest run of each. They take turns, so that a busy moment slows both."""
    turns = [[_quickest(writer, own) for own in (float_model, model)] for _ in range(_TURNS)]
    float_ms, ms = (1e3 * min(own) for own in zip(*turns))
    return Speed(ms=ms, float_ms=float_ms, threads=writer.runner.settings.threads or usable_cores())


def _quickest(writer: Writer, model: bytes) -> float:
    """The session ends with its turn, or its idle threads would spin during the next."""
    session, rng = writer.session(model, writer.runner.settings), np.random.default_rng(0)
    inputs = writer.form.interface(writer.runner).inputs
    arrays = {name: rng.random(sizes, np.float32) for name, sizes in inputs.items()}
    session.run(arrays)  # the first run also allocates
    times: list[float] = []
    while sum(times) < _TURN_SECONDS and len(times) < _TURN_RUNS:
        start = perf_counter()
        session.run(arrays)
        times.append(perf_counter() - start)
    return min(times)
