"""Finding NaN and infinity, which would otherwise pass for a picture with nothing in it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.network import Network
from darkcli.darknet.selection import upstream
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

_BLOCK = 1 << 18  # values that are looked at together
# Activations that turn infinity of either sign into a finite value.
_BOUNDED = {"logistic", "loggy", "tanh", "clip", "relu6", "sign"}


def is_finite(array: Array) -> bool:
    flat = array.ravel(order="K")
    return all(np.isfinite(flat[i : i + _BLOCK]).all() for i in range(0, flat.size, _BLOCK))


def telltale_layers(network: Network, program: ops.Program, outputs: Iterable[int]) -> list[int]:
    """The outputs, and the layers whose infinities a final sigmoid or softmax would hide.

    Further up, a convolution would mix infinities of both signs, which gives NaN.
    """
    weighted, bounded = set(), set()
    for node in program.nodes:
        if isinstance(node.op, ops.Conv | ops.Deconv | ops.Dense | ops.Local):
            weighted.add(node.layer)
        if isinstance(node.op, ops.Conv | ops.Activate) and node.op.activation.name in _BOUNDED:
            bounded.add(node.layer)
    found = set(outputs)
    for layer in reversed(network.layers):
        if layer.index in found and (layer.index in bounded or layer.index not in weighted):
            found.update(layer.sources)
    return sorted(index for index in found if index >= 0)


def first_broken_weights(
    network: Network, program: ops.Program, constants: Constants, outputs: Iterable[int]
) -> int | None:
    """The first layer that leads to an output and has NaN or infinity in its folded weights.

    The outputs need not show it: onnxruntime's max pooling, for one, passes over NaN.
    """
    leading = upstream(network, outputs)
    for node in program.nodes:
        arrays = (constants[const] for const in ops.constants_of(node.op))
        if node.layer in leading and not all(map(is_finite, arrays)):
            return node.layer
    return None
