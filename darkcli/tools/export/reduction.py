"""From a float model and its pictures to fp16 or int8, and which layers stay in float.

Nothing here depends on the file's format: a writer builds its bytes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from darkcli.common.machine import require_memory
from darkcli.common.wording import option, plural
from darkcli.darknet import ops
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.runtime.onnx import COPIES
from darkcli.tensor import Array
from darkcli.tools.agreement.samples import Samples
from darkcli.tools.export.calibration import Calibration, calibrate
from darkcli.tools.export.precision import (
    MOST_TO_CALIBRATE,
    MOST_TO_VERIFY,
    Precision,
    at_most,
    inputs_of,
    readable,
)
from darkcli.tools.export.records import CalibrationPictures, LayerPrecision, Reduction
from darkcli.tools.export.steps import (
    Steps,
    copies,
    measure_channels,
    rounded_values,
    runs_in_integers,
)
from darkcli.tools.export.writer import Writer

FP16_LIMIT = float(np.finfo(np.float16).max)
_HEADROOM = 4  # other pictures may give this many times the largest activation that was seen
_FEW = 20  # with fewer pictures to calibrate on, new ones often exceed the ranges
_ACTIVATION_COPIES = 6  # with sums and gradients, and for a moment two pictures' worth
MOST_SIZE = 0.5  # of the float file, up to which layers are left in float
_GROWTH = 0.05  # of a file that is over that anyway, since it has many layers with few weights
QUIET = 0.05  # an error in the scores, relative to them, that costs about a hundredth of the mAP
MOST_FLOAT_WORK = 0.5  # of the multiplications: with more, it would hardly be an int8 model
_FILTER_BYTES = 13  # that an int8 filter adds: a scale and a zero point, and the same for its bias


def reduce(
    writer: Writer, precision: Precision, float_bytes: int, feed: Feed | None, verify: bool
) -> tuple[bytes, Reduction, Samples | None]:
    """The file, its record, and the pictures to verify it on.

    Without pictures, fp16 looks for overflow on the `feed` and on stand-ins.
    """
    runner = writer.runner
    needed = _ACTIVATION_COPIES * planned_bytes(runner.network, runner.program, keep_all=True)
    needed += COPIES * runner.weights_bytes
    what = f"converting it to {precision.name}"
    require_memory(needed, runner.settings.max_memory, what, runner.network.file)
    no_floats = precision.name == "integer"
    kept, seen, unseen = [] if no_floats else precision.keep_float, None, None
    steps = Steps(runner, all_in_integers=kept == [])
    steps.symmetric, steps.no_floats = precision.symmetric, no_floats
    if precision.is_calibrated:
        _require_int8(steps, kept)
        seen, unseen = precision.divide(verify)
        model, layers = _to_int8(writer, steps, seen, kept, float_bytes)
    else:
        inputs = _stand_ins(runner.network.input_shape, feed)
        if precision.pictures is not None:  # nothing is fitted to them, so all can verify
            unseen, _ = readable(precision.samples("valid"), MOST_TO_VERIFY)
            seen = at_most(unseen, MOST_TO_CALIBRATE)
            inputs = inputs_of(seen, "looking for overflow")
        model, layers = _to_fp16(writer, steps, inputs, kept or ())
    record = Reduction(
        bytes=len(model),
        float_bytes=float_bytes,
        calibration=CalibrationPictures(seen.split, len(seen)) if seen else None,
        float_layers=sorted(layer.layer for layer in layers if layer.in_float),
        layers=layers,
    )
    return model, record, unseen if verify else None


def _to_fp16(
    writer: Writer, steps: Steps, inputs: Iterable[Array], keep_float: Collection[int]
) -> tuple[bytes, list[LayerPrecision]]:
    """The file, and its layers with the largest values first."""
    peaks, overflowing = _peaks(steps, inputs)
    kept = overflowing | set(keep_float)
    layers = [
        LayerPrecision.of(steps.network, i, i in kept, peak=peak, overflows=i in overflowing)
        for i, peak in sorted(peaks.items(), key=lambda item: -item[1])
    ]
    # In 16 bits, the place of a box would be good to only a two-thousandth of the picture.
    return writer.build_fp16(steps, kept | {head.index for head in steps.network.heads}), layers


def _peaks(steps: Steps, inputs: Iterable[Array]) -> tuple[dict[int, float], set[int]]:
    """The largest number that each layer reads, holds or gives, and the layers where that is much.

    It is measured, not tried: a CPU without fp16 arithmetic would run the file and never overflow.
    """
    channels = measure_channels(steps, inputs)
    peaks: dict[int, float] = {}
    overflowing = set()
    for node in steps.nodes:
        values = (channels[v.id] for v in (*node.inputs, node.output) if v.id in channels)
        value = max(float(seen.extents.max()) for seen in values)
        arrays = (steps.constants[const] for const in ops.constants_of(node.op))
        weight = max((float(np.abs(array).max()) for array in arrays), default=0)
        peaks[node.layer] = max(peaks.get(node.layer, 0), value, weight)
        if max(_HEADROOM * value, weight) > FP16_LIMIT:
            overflowing.add(node.layer)
    return peaks, overflowing


def _stand_ins(shape: Shape, feed: Feed | None) -> Iterator[Array]:
    """Noise, black and white try the early layers hard. Late ones answer only to objects."""
    yield from (x for x, _ in islice(feed or (), MOST_TO_CALIBRATE))
    yield np.random.default_rng(0).random(shape, np.float32)
    yield np.zeros(shape, np.float32)
    yield np.ones(shape, np.float32)


def _require_int8(steps: Steps, keep_float: Collection[int] | None) -> None:
    """Refuse a network that cannot be quantised, before any picture is read."""
    network, half = steps.network, f"{option('precision', 'fp16')} halves its size"

    def refusal(index: int, why: str, hint: str) -> DarkcliError:
        return network.document.error(network.layers[index].line, f"layer {index} {why}", hint)

    for state in steps.program.states:
        why = "is recurrent, and single pictures do not show what range its state needs in int8"
        raise refusal(state.layer, why, half)
    if jump := ops.first_jump(steps.nodes):
        why = "jumps between values (xnor or stair), and int8's rounding would flip them"
        raise refusal(jump.layer, why, f"leave out {option('precision')}")
    if not steps.weighted:
        message = "it has no convolution or connected layer, so there is nothing to quantise"
        raise network.document.error(None, message, half)
    for node in steps.nodes if steps.all_in_integers else ():
        layer = network.layers[node.layer]
        if layer.param_count and all(own.layer != node.layer for own, _ in steps.weighted):
            why = "has weights that stay in float: only convolutions and [connected] have int8"
            hint = f"leave out {option('keep_float')}"
            if steps.no_floats:
                hint = f"use {option('precision', 'int8')}"
            raise refusal(node.layer, why, hint)
    if all(node.layer in (keep_float or ()) for node, _ in steps.weighted):
        message = f"{option('keep_float')} leaves no layer to quantise"
        raise DarkcliError(message, hint=f"name fewer layers, or leave out {option('precision')}")


def _to_int8(
    writer: Writer,
    steps: Steps,
    samples: Samples,
    keep_float: Collection[int] | None,
    float_bytes: int,
) -> tuple[bytes, list[LayerPrecision]]:
    """The file, and its layers with the most sensitive first."""
    if len(samples) < _FEW:
        warn(
            f"calibrating on only {plural(len(samples), 'picture')}, whose ranges others may "
            f"exceed; give {option('calibrate')} about 150, which need no labels"
        )
    calibration = calibrate(steps, samples)
    costs, kept = Costs(steps, calibration), set(keep_float or ())
    model = writer.build_int8(steps, kept, calibration)
    if keep_float is None:
        spare = int(MOST_SIZE * float_bytes) - len(model)
        kept = choose_float_layers(costs, spare if spare > 0 else int(_GROWTH * len(model)))
        model = writer.build_int8(steps, kept, calibration) if kept else model
    sensitivities = costs.sensitivities()
    layers = [
        LayerPrecision.of(steps.network, i, i in kept, sensitivity=sensitivities.get(i))
        for i in sorted(kept | sensitivities.keys())
    ]
    return model, sorted(layers, key=lambda layer: -(layer.sensitivity or 0))


class Outcome(NamedTuple):
    error: float  # squared, relative to the scores
    integer_work: float  # the fraction of the multiplications that can run in integers


class Costs:
    """What a choice of float layers would give, without building or running its model."""

    def __init__(self, steps: Steps, calibration: Calibration) -> None:
        self._steps, self._calibration = steps, calibration
        self.bytes: Counter[int] = Counter()  # that each layer adds if it stays in float
        counts = {}
        for node, op in steps.weighted:
            weights, y = steps.constants[op.weights].size, node.output.shape
            self.bytes[node.layer] += 3 * weights - _FILTER_BYTES * y.c
            area = node.inputs[0].shape if isinstance(op, ops.Deconv) else y
            counts[node.output.id] = weights * area.h * area.w
        self._work = {node: count / sum(counts.values()) for node, count in counts.items()}
        self.work = dict.fromkeys(self.bytes, 0.0)  # each layer's fraction of the multiplications
        for node, _ in steps.weighted:
            self.work[node.layer] += self._work[node.output.id]

    def outcome(self, float_layers: Collection[int]) -> Outcome:
        steps, calibration = self._steps, self._calibration
        rounded = rounded_values(steps, float_layers)
        nodes = [node for node, _ in steps.weighted if node.layer not in float_layers]
        error = sum(calibration.value_errors[v] for v in rounded - copies(steps, rounded).keys())
        error += sum(calibration.weight_errors[node.output.id] for node in nodes)
        whole = (node for node in nodes if runs_in_integers(steps, node, rounded))
        return Outcome(error, sum(self._work[node.output.id] for node in whole))

    def sensitivities(self) -> dict[int, float]:
        """For each layer with weights, the fraction of the error that goes if it alone is float."""
        total = self.outcome(()).error
        left = {layer: self.outcome({layer}).error for layer in self.work}
        return {layer: 1 - error / total if total else 0.0 for layer, error in left.items()}


def choose_float_layers(costs: Costs, spare_bytes: int) -> set[int]:
    """Take the layer that removes most error for its price, until the rest is quiet enough.

    The price is its part of the spare bytes, and the work that no longer runs in integers.
    """
    chosen: set[int] = set()
    now, spare_bytes = costs.outcome(chosen), max(spare_bytes, 1)
    while now.error > QUIET**2:
        offers = []
        for layer in costs.work.keys() - chosen:
            layers = chosen | {layer}
            size, work = (sum(cost[i] for i in layers) for cost in (costs.bytes, costs.work))
            if size < spare_bytes and work <= MOST_FLOAT_WORK:
                then = costs.outcome(layers)
                slowed = max(now.integer_work - then.integer_work, costs.work[layer])
                price = max(costs.bytes[layer], 0) / spare_bytes + slowed / MOST_FLOAT_WORK
                offers.append(((now.error - then.error) / price, layer, then))
        if not offers:
            break
        _, layer, now = max(offers)
        chosen.add(layer)
    return chosen
