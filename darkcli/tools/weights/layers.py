"""The figures of each layer's arrays."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from math import nan, sqrt
from typing import BinaryIO

import numpy as np

from darkcli.darknet.layers import Layer
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.weights_file import Header
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.weights.arrays import FLOAT, shaped
from darkcli.runtime.weights.file import read_arrays
from darkcli.tensor import Array
from darkcli.tools.weights.records import ArrayValues, LayerValues

DEAD = 1e-6  # a filter whose every weight is smaller than this adds nothing that float32 keeps


def layer_values(
    file: BinaryIO, header: Header, network: Network, layers: Collection[int], small: float
) -> Iterator[LayerValues]:
    """For each of `layers` that has arrays. Scales below `small` are near zero."""
    for index, arrays in groupby(read_arrays(file, header, network, layers), lambda a: a[0].layer):
        layer = network.layers[index]
        yield _layer(layer, [_array(layer, slot, values, header, small) for slot, values in arrays])


def _array(layer: Layer, slot: Slot, values: Array, header: Header, small: float) -> ArrayValues:
    found, dead, near_zero = Statistics(values).figures(), None, None
    with np.errstate(invalid="ignore"):
        if slot.param.fan_in:
            dead = _dead_filters(layer, shaped(values, slot, header))
        elif slot.param.role == "scales":
            near_zero = np.flatnonzero(np.abs(values) < small).tolist()
    return ArrayValues(
        name=slot.param.name,
        shape=slot.param.shape,
        offset=header.size + FLOAT.itemsize * slot.offset,
        count=slot.param.size,
        min=found.min,
        max=found.max,
        mean=found.mean,
        std=found.std,
        nan=found.nan,
        inf=found.inf,
        dead_filters=dead,
        small_scales=near_zero,
    )


def _dead_filters(layer: Layer, weights: Array) -> list[int]:
    axis = 1 if layer.kind in ("deconvolutional", "local") else 0
    others = tuple(i for i in range(weights.ndim) if i != axis)
    largest = np.maximum(weights.max(axis=others), -weights.min(axis=others))
    return [int(index) for index in np.flatnonzero(largest < DEAD)]


def _layer(layer: Layer, arrays: list[ArrayValues]) -> LayerValues:
    main = [a for a in arrays if a.name.endswith("weights")]
    main = main or [a for a in arrays if a.name == "scales"]
    counted = [(n, a) for a in main if (n := a.count - a.nan - a.inf)]
    total = sum(n for n, _ in counted) or nan
    mean = sum(n * a.mean for n, a in counted) / total
    return LayerValues(
        index=layer.index,
        type=layer.kind,
        offset=arrays[0].offset,
        count=sum(a.count for a in arrays),
        min=min((a.min for _, a in counted), default=nan),
        max=max((a.max for _, a in counted), default=nan),
        mean=mean,
        std=sqrt(sum(n * (a.std**2 + (a.mean - mean) ** 2) for n, a in counted) / total),
        nan=sum(a.nan for a in arrays),
        inf=sum(a.inf for a in arrays),
        dead_filters=_tally(a.dead_filters for a in arrays),
        small_scales=_tally(a.small_scales for a in arrays),
        arrays=arrays,
    )


def _tally(lists: Iterable[list[int] | None]) -> int | None:
    counts = [len(found) for found in lists if found is not None]
    return sum(counts) if counts else None
