"""What the page says about the weights: their origin, and each layer's spread and faults."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from darkcli.common.wording import plural
from darkcli.model.darknet import DarknetModel
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.weights.arrays import Weights
from darkcli.runtime.weights.file import spread_of
from darkcli.tensor import Array
from darkcli.tools.report.page import Facts, FileTitles

_BINS = 32


def origin_facts(model: DarknetModel, title: FileTitles) -> Facts:
    name = title(model.path or "weights given in Python")
    return {"weights": name if model.seed is None else None, "seed": model.seed}


def value_facts(model: DarknetModel) -> Facts:
    """Raises if the weights do not fit."""
    weights = model.read(model.last)
    return {
        "seen": weights.seen,
        "iterations": model.network.net.iterations(weights.seen),
        "distributions": _distributions(weights),
        "faults": list(_faults(weights)),
    }


def _distributions(weights: Weights) -> dict[int, Facts]:
    """By layer: its weights taken together, without biases and batch norm."""
    slots = (slot for slot in weights.network.slots if slot.param.role == "weights")
    return {
        index: _distribution([weights.buffer[slot.offset : slot.end] for slot in own])
        for index, own in groupby(slots, lambda slot: slot.layer)
    }


def _distribution(arrays: Sequence[Array]) -> Facts:
    found = Statistics(*arrays).figures()
    counts = np.zeros(_BINS + 1, np.int64)
    scale = _BINS / (found.max - found.min or 1)
    for array in arrays:
        for start in range(0, array.size, 1 << 16):
            block = array[start : start + (1 << 16)]
            places = (block[np.isfinite(block)].astype(np.float64) - found.min) * scale
            counts += np.bincount(places.astype(np.intp), minlength=_BINS + 1)
    counts[-2] += counts[-1]  # the largest value
    return {**found.to_dict(), "histogram": counts[:-1].tolist()}


def _faults(weights: Weights) -> Iterator[Facts]:
    """In every array of every layer. `check` finds these too, but names only the first layers."""
    least_variance = -weights.network.dialect.norm_epsilon[0]
    for slot in weights.network.slots:
        found, param = spread_of(slot, weights.buffer[slot.offset : slot.end]), slot.param
        severity, message = "error", ""
        if found.nan or found.inf:
            counts = [(found.nan, "NaN"), (found.inf, "infinite value")]
            what = " and ".join(plural(count, noun) for count, noun in counts if count)
            message = f"{what} among its {param.name}"
        elif param.role == "variance" and found.min < least_variance:
            message = f"a negative {param.name}, {found.min:.3g}"
        elif found.min == found.max == 0 and (param.fan_in or param.role == "scales"):
            severity, message = "warning", f"its {param.name} are all zero"
        if message:
            yield {"layer": slot.layer, "severity": severity, "message": message}
