"""Writing an ONNX file, if onnxruntime gets from it what the NumPy engine gets from the model."""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from time import perf_counter

import numpy as np

from darkcli.common.files import failure
from darkcli.common.machine import require_memory, usable_cores
from darkcli.common.outputs import Outputs
from darkcli.common.wording import command, option
from darkcli.darknet import ops
from darkcli.darknet.decoding import lower_decoding
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.network.purpose import require_detector
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.predict.decoding import decoded, output_error
from darkcli.runtime.npz import layer_key
from darkcli.runtime.onnx.graph import INPUT, OPSET
from darkcli.runtime.onnx.metadata import describe
from darkcli.runtime.onnx.rules import (
    STATE_IN,
    STATE_OUT,
    fed_key,
    outputs_of,
    state_key,
    translate,
)
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.predictor import State
from darkcli.runtime.relative_error import TOLERANCE
from darkcli.runtime.runner import Runner, open_runner
from darkcli.tensor import Array
from darkcli.tools.agreement import measure_agreement
from darkcli.tools.export.onnx_graph import Form, build_model
from darkcli.tools.export.precision import Precision, no_verify
from darkcli.tools.export.records import Check, OnnxExport, OnnxOutput, Speed, Verification
from darkcli.tools.export.reduction import reduce

# For an fp16 file that has no pictures to be judged on. It is there to catch a broken file: sound
# detectors reach 0.045, since on noise all their scores are tiny.
FP16_TOLERANCE = 0.2
Tensors = dict[str, Array]  # by name in the graph, each with a batch axis
_TURNS = 3
_TURN_SECONDS, _TURN_RUNS = 0.25, 50  # whichever comes first


def write_onnx(
    darknet: DarknetModel,
    output: str,
    last: int,
    feed: Feed | None,
    precision: Precision,
    *,
    outputs: str | None,
    batch: int | None,
    input_name: str | None,
    verifying: bool,
    tol: float | None,
    overwrite: bool,
) -> OnnxExport:
    """A `batch` of None is dynamic."""
    network, whole = darknet.network, last == darknet.last
    if outputs == "boxes" and not whole:
        hint = f"leave out {option('until')} or {option('outputs')}"
        raise DarkcliError("boxes need the whole network", hint=hint)
    if boxes := outputs == "boxes" or (outputs is None and whole and bool(network.heads)):
        _require_boxes(network)
    names = precision.class_names() if whole else ()
    metadata = describe(network, names, precision.fit, darknet.seed, whole=whole)
    form = Form(batch, boxes, metadata | {"precision": precision.name}, input_name or INPUT)
    files = Outputs([*darknet.paths(), feed and feed.file], overwrite)
    files.claim(output)
    if not os.path.isdir(os.path.dirname(output) or "."):  # said now, not after minutes of work
        raise failure(OSError(errno.ENOENT, os.strerror(errno.ENOENT)), "write", output)
    settings = darknet.settings._replace(engine="numpy", provider=None, reuse=False)
    runner = open_runner(network, lower(network, last), darknet.constants, settings)
    model, shapes = build_model(runner, form)
    result = OnnxExport(
        **darknet.about(),
        output=None,
        bytes=None,
        until=last,
        opset=OPSET,
        input_shape=[batch, *network.input_shape],
        outputs=[OnnxOutput(name, [batch, *shape]) for name, shape in shapes.items()],
        verified=None,
        difference=None,
        precision=precision.name,
        input_name=form.input_name,
    )

    # With pictures, the float model is held to NumPy's numbers, and the file to its predictions.
    by_numbers_alone = precision.name == "fp16" and precision.pictures is None
    if tol is None:
        tol = FP16_TOLERANCE if by_numbers_alone else TOLERANCE
    if verifying and not by_numbers_alone:
        result.verified, result.difference = _verified(runner, model, form, feed, tol)
    if precision.name != "fp32" and not result.difference:
        from darkcli.tools.export.onnx_reduced import build_fp16, build_int8  # slow to import

        float_model, builders = model, (partial(build_fp16, form), partial(build_int8, form))
        model, result.reduction, unseen = reduce(
            runner, precision, *builders, float_bytes=len(model), feed=feed, verify=verifying
        )
        if unseen:
            result.agreement = measure_agreement(model, unseen, precision.max_drop)
        elif verifying:
            result.verified, result.difference = _verified(runner, model, form, feed, tol)
        if verifying and not _fault(result):
            result.reduction.speed = _measure_speed(float_model, model, settings)

    if why := _fault(result):
        warn(f"{output} was not written, since {why}")
    else:
        files.write(output, model)
        result.output, result.bytes = output, len(model)
    return result


def _require_boxes(network: Network) -> None:
    require_detector(network)
    if not network.classes:
        message = "this detector has no classes, so it has no scores"
        line = network.heads[0].line_of("classes")
        raise network.document.error(line, message, f"use {option('outputs', 'raw')}")


def _fault(result: OnnxExport) -> str | None:
    if result.difference:
        return f"onnxruntime and NumPy differ at {result.difference.tensor}"
    if result.agreement and not result.agreement.passed:
        return f"in {result.precision} it loses more than {option('max_drop')} allows"
    return None


def _verified(
    runner: Runner, model: bytes, form: Form, feed: Feed | None, tol: float
) -> tuple[Verification, Check | None]:
    """With the first check that is over the tolerance."""
    checks = verify(runner, model, form, [x for x, _ in islice(feed or (), 2)])
    jump = ops.first_jump(runner.program.nodes)
    verified = Verification(
        input=feed.file if feed else None,
        tol=tol,
        fed_from=jump.layer if jump else None,
        worst=max(checks, key=lambda check: check.error),
    )
    return verified, next((check for check in checks if check.error > tol), None)


def verify(runner: Runner, model: bytes, form: Form, given: Sequence[Array] = ()) -> list[Check]:
    """Every layer and state, in a copy that exposes them, and then the outputs of the file itself.

    It runs the `given` samples, or noise. A batch gets two that differ, to show mixing.
    """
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
        graph = translate(program, runner.constants, batch and count, fed_from)
        copy = Session(graph.finish(outputs_of(program, layers)), settings, optimized=optimized)
        return copy.run(reference | {fed_key(i): reference[layer_key(i)] for i in every})

    def checks(found: Tensors, expected: Tensors) -> list[Check]:
        return [Check(k, owners.get(k), output_error(k, found[k], expected[k])) for k in found]

    layers = checks(run_copy(every, jump.layer if jump else None, True), reference)
    layers.sort(key=lambda check: check.layer or 0)
    # The file cannot be fed. Where a value may flip, it has to equal a copy that rounds as it does.
    decoding = lower_decoding(runner.network, program.trees).nodes if form.boxes else ()
    steady = not (jump or ops.first_jump(decoding))
    expected = reference | ({} if steady else run_copy(runner.outputs, None, False))
    if form.boxes:
        heads = {index: expected[layer_key(index)] for index in runner.outputs}
        expected |= decoded(runner.network, program.trees, heads)[0]
    order = np.arange(batch or count) % count
    session = Session(model, settings, optimized=steady)
    # An input that is no state is the picture, whatever it has been named.
    states = {state_key(state, STATE_IN) for state in program.states}
    keys = {i.name: i.name if i.name in states else INPUT for i in session.inputs}
    found = session.run({name: reference[key][order] for name, key in keys.items()})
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


def _measure_speed(float_model: bytes, model: bytes, settings: Settings) -> Speed:
    """The quickest run of each. They take turns, so that a busy moment slows both."""
    turns = [[_quickest(own, settings) for own in (float_model, model)] for _ in range(_TURNS)]
    float_ms, ms = (1e3 * min(own) for own in zip(*turns))
    return Speed(ms=ms, float_ms=float_ms, threads=settings.threads or usable_cores())


def _quickest(model: bytes, settings: Settings) -> float:
    """The session ends with its turn, or its idle threads would spin during the next."""
    session, rng, arrays = Session(model, settings), np.random.default_rng(0), {}
    for wanted in session.inputs:
        shape = [size if isinstance(size, int) else 1 for size in wanted.shape]
        arrays[wanted.name] = rng.random(shape, np.float32)
    session.run(arrays)  # the first run also allocates
    times: list[float] = []
    while sum(times) < _TURN_SECONDS and len(times) < _TURN_RUNS:
        start = perf_counter()
        session.run(arrays)
        times.append(perf_counter() - start)
    return min(times)
