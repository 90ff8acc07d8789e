"""Evening out the channels of an activation, which all have to share one range.

A filter is multiplied by a gain, and the weights that read its channel are divided by it. The
float network computes the same as before, provided that only steps in which a gain passes
through, as it does through `leaky`, lie between the two.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from darkcli.darknet import ops
from darkcli.runtime.onnx.metadata import storable
from darkcli.tensor import Array
from darkcli.tools.export.smaller.channels import Channels
from darkcli.tools.export.smaller.int8.placement import rounded_values
from darkcli.tools.export.smaller.steps import Steps

_MOST_RATIO = 16  # a channel that is quiet on these pictures may not be on others
_DEPTHWISE_POWER = 0.7  # 1 would even the channels out fully, and leave none of them any room


def equalise(steps: Steps, channels: Mapping[int, Channels]) -> dict[int, Array]:
    """Change the steps' constants, and `channels` to match. Returns the gains of each value."""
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
