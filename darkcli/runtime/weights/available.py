"""Reading a weights file that may be a backbone only."""

from __future__ import annotations

from darkcli.common.files import PathLike, reading
from darkcli.darknet.network import Network
from darkcli.darknet.weights.header import read_header
from darkcli.darknet.weights.misfit import explain_misfit
from darkcli.runtime.weights.file import Weights, read_floats, read_weights


def read_available(path: PathLike, network: Network) -> Weights:
    """All the weights, or the layers that a backbone has. Any other misfit is refused."""
    with reading(path) as file:
        header, payload = read_header(file, path, network.dialect)
        misfit = explain_misfit(network, header, payload)
        if misfit and misfit.backbone and network.floats_through(misfit.usable - 1) == payload // 4:
            return Weights(network, header, read_floats(file, payload // 4, path))
    return read_weights(path, network)


def last_layer(weights: Weights) -> int | None:
    """The last layer that a backbone has weights for, or None if the weights are complete."""
    slots, size = weights.network.slots, weights.buffer.size
    if not slots or slots[-1].end <= size:
        return None
    return max(slot.layer for slot in slots if slot.end <= size)
