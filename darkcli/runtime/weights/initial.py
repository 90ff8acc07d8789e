"""Parameters that no file gave: seeded random ones, and those that `dontload` leaves as built."""

from __future__ import annotations

from math import sqrt

import numpy as np

from darkcli.darknet.layers import Layer, Param
from darkcli.darknet.network import Network
from darkcli.darknet.weights_file import Header
from darkcli.runtime.weights.arrays import FLOAT, Weights
from darkcli.tensor import Array

_RANGES = {"biases": (-0.1, 0.1), "scales": (0.9, 1.1), "mean": (-0.1, 0.1), "variance": (0.9, 1.1)}


def random_weights(network: Network, seed: int = 0, until: int | None = None) -> Weights:
    """Weights that keep activations near 1 at any depth. `until` does not change their values."""
    count = network.floats_through(len(network.layers) - 1 if until is None else until)
    buffer = np.random.default_rng(seed).random(count, np.float32).astype(FLOAT, copy=False)
    summed = {layer.index - 1 for layer in network.layers if layer.kind == "shortcut"}
    for slot in network.slots:
        if slot.end <= count:
            gain = 0.3 if slot.layer in summed else 1.0  # or each sum would double the variance
            low, high = _range(network.layers[slot.layer], slot.param, gain)
            values = buffer[slot.offset : slot.end]
            values *= high - low
            values += low
    return Weights(network, Header(), buffer)


def random_notice(seed: int) -> str:
    return f"using random weights (seed {seed}), so the values mean nothing"


def _range(layer: Layer, param: Param, gain: float) -> tuple[float, float]:
    if param.role != "weights":
        return _RANGES[param.role]
    if not param.fan_in:
        return 0.5, 1.0
    rectified = getattr(layer, "activation", "linear") != "linear" and "." not in param.name
    limit = gain * sqrt((6 if rectified else 2) / param.fan_in)
    return -limit, limit


def as_built(layer: Layer, param: Param) -> Array:
    """What Darknet has in an array that it does not load, with our own random numbers."""
    if param.role != "weights" or not param.fan_in:
        return np.full(param.shape, float(param.role in ("scales", "weights")), np.float32)
    limit = sqrt(2 / param.fan_in)
    values = np.random.default_rng(layer.index).uniform(-limit, limit, param.shape)
    return values.astype(np.float32)
