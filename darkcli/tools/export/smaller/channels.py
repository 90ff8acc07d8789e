"""How large each channel of each value gets on some pictures."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from darkcli.common.wording import command
from darkcli.tensor import Array
from darkcli.tools.export.smaller.steps import Steps, Trace


class Channels:
    """The extremes, which include zero, and the means over all the pictures so far."""

    def __init__(self, count: int) -> None:
        self.low, self.high = np.zeros(count), np.zeros(count)
        self.mean, self._pictures = np.zeros(count), 0

    @property
    def extents(self) -> Array:
        return np.asarray(np.maximum(self.high, -self.low))

    def add(self, x: Array) -> None:
        rows = x.reshape(len(x), -1)
        self.low = np.minimum(self.low, rows.min(axis=1))
        self.high = np.maximum(self.high, rows.max(axis=1))
        self._pictures += 1
        with np.errstate(all="ignore"):
            self.mean += (rows.mean(axis=1) - self.mean) / self._pictures

    def multiply(self, gains: Array) -> None:
        self.low, self.high, self.mean = self.low * gains, self.high * gains, self.mean * gains


def measure_channels(steps: Steps, inputs: Iterable[Array]) -> dict[int, Channels]:
    """By the id of each value."""
    values = [steps.program.input, *(node.output for node in steps.nodes)]
    channels = {value.id: Channels(value.shape.c) for value in values}
    for x in inputs:
        trace = Trace(steps, x)
        for value, seen in channels.items():
            seen.add(trace.values[value])
    for node in steps.nodes:
        if not np.isfinite(channels[node.output.id].extents).all():
            message = f"layer {node.layer} gives NaN or infinity, so its range cannot be measured"
            line = steps.network.layers[node.layer].line
            hint = f"{command('weights')} finds damaged weights"
            raise steps.network.document.error(line, message, hint)
    return channels
