"""Calibrating for int8, whatever the file's format.

Three passes over the pictures find their extremes, then ranges, then what each rounding costs.
Only sums are kept from one picture to the next, so memory does not grow with their number.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.runtime.metadata import storable
from darkcli.runtime.numpy.steps import prepare
from darkcli.tensor import Array
from darkcli.tools.agreement.samples import Samples
from darkcli.tools.export.precision import at_most, inputs_of
from darkcli.tools.export.rounding import Histogram, Range, Rounded, Windows, round_weights
from darkcli.tools.export.steps import (
    Channels,
    Steps,
    Trace,
    copies,
    measure_channels,
    rounded_values,
)

_FOR_SENSITIVITY = 32  # pictures; they only have to rank the layers
_MOST_RATIO = 16  # a channel that is quiet on these pictures may not be on others
_DEPTHWISE_POWER = 0.7  # 1 would even the channels out fully, and leave none of them any room


class Calibration(NamedTuple):
    """Each by the id of a value or node. An error is a squared one, relative to the scores."""

    ranges: dict[int, Range]
    weights: dict[int, Rounded]
    value_errors: dict[int, float]
    weight_errors: dict[int, float]
    gains: dict[int, Array]  # of the values whose channels were evened out
    samples: Samples  # on which it was made


def calibrate(steps: Steps, samples: Samples) -> Calibration:
    """This also equalises the steps' constants."""
    channels = measure_channels(steps, inputs_of(samples, "finding extremes"))
    gains = equalise(steps, channels)
    ranges, windows = _ranges(steps, channels, samples)
    weights = {}
    for node, op in steps.weighted:
        x, y = node.inputs[0].id, node.output.id
        mean, scale = channels[x].mean, ranges[x].scale
        weights[y] = round_weights(node, op, steps.constants, mean, scale, windows.pop(y, None))
    some = inputs_of(at_most(samples, _FOR_SENSITIVITY), "measuring sensitivity")
    return Calibration(ranges, weights, *_errors(steps, ranges, weights, some), gains, samples)


def int8_constants(
    steps: Steps, float_layers: Collection[int], calibration: Calibration
) -> dict[ops.Const, Array]:
    """The steps' constants, with rounded weights and corrected biases outside the float layers."""
    constants = dict(steps.constants)
    for node, op in steps.weighted:
        if node.layer not in float_layers:
            constants[op.weights], constants[op.biases], _ = calibration.weights[node.output.id]
    return constants


def _ranges(
    steps: Steps, channels: dict[int, Channels], samples: Samples
) -> tuple[dict[int, Range], dict[int, Windows]]:
    rounded, rng = rounded_values(steps, ()), np.random.default_rng(0)
    originals, entry = copies(steps, rounded), steps.program.input.id
    ends = {v: (float(channels[v].low.min()), float(channels[v].high.max())) for v in channels}
    histograms = {value: Histogram(*ends[value]) for value in rounded - {entry, *originals}}
    convolutions = [
        (n, Windows(n, op, len(samples))) for n, op in steps.weighted if isinstance(op, ops.Conv)
    ]
    for x in inputs_of(samples, "choosing ranges"):
        trace = Trace(steps, x)
        for node, windows in convolutions:
            windows.add(trace.values[node.inputs[0].id])
        for value, gradient in trace.gradients(rng):
            if value in histograms:
                histograms[value].add(trace.values[value], gradient)
    ranges = {value: own.best_range(steps.symmetric) for value, own in histograms.items()}
    # However dark these pictures are, the input keeps every level of a picture's bytes.
    ranges[entry] = Range.between(ends[entry][0], max(ends[entry][1], 1))
    if steps.symmetric:
        ranges[entry] = Range.symmetric(max(-ends[entry][0], ends[entry][1], 1))
    for copy, original in originals.items():
        ranges[copy] = ranges[original]
    return ranges, {node.output.id: windows for node, windows in convolutions}


def _errors(
    steps: Steps, ranges: dict[int, Range], weights: dict[int, Rounded], inputs: Iterable[Array]
) -> tuple[dict[int, float], dict[int, float]]:
    """What rounding each value alone, and each node's weights alone, does to the outputs."""
    changes = {}
    for node, op in steps.weighted:
        rounded = weights[node.output.id]
        difference = {
            op.weights: rounded.weights - steps.constants[op.weights],
            op.biases: rounded.biases - steps.constants[op.biases],
        }
        changes[node.output.id] = prepare(node, difference), node.inputs[0].id
    of_values, of_weights = dict.fromkeys(ranges, 0.0), dict.fromkeys(weights, 0.0)
    rng, signal = np.random.default_rng(1), 0.0
    for x in inputs:
        trace = Trace(steps, x)
        signal += trace.signal
        for value, gradient in trace.gradients(rng):
            if value in ranges:
                of_values[value] += _effect(ranges[value].error(trace.values[value]), gradient)
            if value in changes:
                change, source = changes[value]
                of_weights[value] += _effect(change(trace.values[source]), gradient)
    return (
        {value: error / (signal or 1) for value, error in of_values.items()},
        {node: error / (signal or 1) for node, error in of_weights.items()},
    )


def _effect(error: Array, gradient: Array) -> float:
    """Errors within a channel can add up, as on a plain wall. Those of two are independent."""
    by_channel = np.einsum("chw,chw->c", error, gradient)
    return float(np.square(by_channel, dtype=np.float64).sum())


def equalise(steps: Steps, channels: Mapping[int, Channels]) -> dict[int, Array]:
    """Even out the channels of each activation, which all have to share one range.

    A filter is multiplied by a gain, and the weights that read its channel are divided by it. The
    float network computes the same as before, provided that only steps in which a gain passes
    through, as it does through `leaky`, lie between the two.

    This changes the steps' constants, and `channels` to match. It returns the gains of each value.
    """
    scaled = {}
    constants, rounded = steps.constants, rounded_values(steps, ())
    for node, op in steps.weighted:
        between, readers = _until_convolutions(steps, node.output)
        if not (isinstance(op, ops.Conv) and readers):
            continue
        first = next(value for value in between if value in rounded)
        gains = _gains(channels[first], [(reader, constants[reader.weights]) for reader in readers])
        constants[op.weights] = constants[op.weights] * gains[:, None, None, None]
        constants[op.biases] = constants[op.biases] * gains
        for reader in readers:
            weights = constants[reader.weights]
            divided = _by_input(reader, weights) / gains.reshape(reader.groups, 1, -1, 1)
            constants[reader.weights] = divided.reshape(weights.shape)
        for value in between:
            channels[value].multiply(gains)
            scaled[value] = gains
    return scaled


def _until_convolutions(steps: Steps, value: ops.Value) -> tuple[list[int], list[ops.Conv]]:
    """The values that a gain in this one reaches, and the convolutions that can undo it.

    There are none if it would reach anything else.
    """
    between, readers, waiting = [], [], [value]
    while waiting:
        value = waiting.pop()
        if value in steps.outputs:
            return [], []
        between.append(value.id)
        for node in steps.readers[value.id]:
            if isinstance(node.op, ops.Conv):
                readers.append(node.op)
            elif _passes_gain(node.op):
                waiting.append(node.output)
            else:
                return [], []
    return between, readers


def _passes_gain(op: ops.Op) -> bool:
    if isinstance(op, ops.Activate):
        return op.activation.name in ("leaky", "relu")
    return isinstance(op, ops.MaxPool | ops.AvgPool | ops.Upsample)


def _by_input(op: ops.Conv, weights: Array) -> Array:
    """As groups x filters x channels x cells."""
    return weights.reshape(op.groups, len(weights) // op.groups, weights.shape[1], -1)


def _gains(channels: Channels, readers: list[tuple[ops.Conv, Array]]) -> Array:
    """Gains that give every channel the same extent would make the readers' weights uneven.

    So the two meet half way. A depthwise reader does not mind, having a scale for each channel.
    """
    extents = _relative(channels.extents)
    mixing = [
        _relative(np.abs(_by_input(op, weights)).max(axis=(1, 3)).ravel())
        for op, weights in readers
        if weights.shape[1] > 1
    ]
    gains = np.sqrt(np.max(mixing, axis=0) / extents) if mixing else extents**-_DEPTHWISE_POWER
    return storable(gains)


def _relative(sizes: Array) -> Array:
    return np.asarray(np.maximum(sizes / (sizes.max() or 1), 1 / _MOST_RATIO))
