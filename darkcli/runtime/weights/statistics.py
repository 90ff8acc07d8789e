"""What the values in a weights file look like. It is read one array at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import groupby
from math import nan, sqrt
from typing import Any, BinaryIO

import numpy as np

from darkcli.darknet.layers import Layer
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.weights.header import Header
from darkcli.darknet.weights.spread import Spread
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.weights.file import FLOAT, Weights, read_floats
from darkcli.tensor import Array

DEAD = 1e-6  # a filter whose every weight is smaller than this adds nothing that float32 keeps


def read_arrays(
    file: BinaryIO, header: Header, network: Network, layers: Collection[int]
) -> Iterator[tuple[Slot, Array]]:
    """The arrays of some layers, flat and as stored. The file must hold them."""
    for slot in network.slots:
        if slot.layer in layers:
            file.seek(header.size + FLOAT.itemsize * slot.offset)
            yield slot, read_floats(file, slot.param.size, file.name)


def spread_of(slot: Slot, values: Array) -> Spread:
    found: dict[str, Any] = Statistics(values).record()
    return Spread(slot, *(found[field] for field in Spread._fields[1:]))


def layer_statistics(
    file: BinaryIO, header: Header, network: Network, layers: Collection[int], small: float
) -> Iterator[dict[str, Any]]:
    """A record for each of `layers` that has arrays. Scales below `small` are near zero."""
    for index, arrays in groupby(read_arrays(file, header, network, layers), lambda a: a[0].layer):
        layer, records = network.layers[index], []
        for slot, values in arrays:
            figures = spread_of(slot, values)._asdict()
            del figures["slot"]
            offset = header.size + FLOAT.itemsize * slot.offset
            record = {"name": slot.param.name, "shape": slot.param.shape, "offset": offset}
            with np.errstate(invalid="ignore"):
                if slot.param.fan_in:
                    shaped = Weights(network, header, values).view(slot._replace(offset=0))
                    figures["dead_filters"] = _dead_filters(layer, shaped)
                elif slot.param.role == "scales":
                    figures["small_scales"] = np.flatnonzero(np.abs(values) < small).tolist()
            records.append({**record, "count": slot.param.size, **figures})
        yield _layer_record(layer, records)


def _dead_filters(layer: Layer, weights: Array) -> list[int]:
    axis = 1 if layer.kind in ("deconvolutional", "local") else 0
    others = tuple(i for i in range(weights.ndim) if i != axis)
    largest = np.maximum(weights.max(axis=others), -weights.min(axis=others))
    return [int(index) for index in np.flatnonzero(largest < DEAD)]


def _layer_record(layer: Layer, arrays: list[dict[str, Any]]) -> dict[str, Any]:
    """Its figures are those of its weights taken together, or of its scales if it has none."""
    main = [a for a in arrays if a["name"].endswith("weights")]
    main = main or [a for a in arrays if a["name"] == "scales"]
    counted = [(n, a) for a in main if (n := a["count"] - a["nan"] - a["inf"])]
    total = sum(n for n, _ in counted) or nan
    mean = sum(n * a["mean"] for n, a in counted) / total
    return {
        "index": layer.index,
        "type": layer.kind,
        "offset": arrays[0]["offset"],
        "count": sum(a["count"] for a in arrays),
        "min": min((a["min"] for _, a in counted), default=nan),
        "max": max((a["max"] for _, a in counted), default=nan),
        "mean": mean,
        "std": sqrt(sum(n * (a["std"] ** 2 + (a["mean"] - mean) ** 2) for n, a in counted) / total),
        "nan": sum(a["nan"] for a in arrays),
        "inf": sum(a["inf"] for a in arrays),
        **{key: _tally(arrays, key) for key in ("dead_filters", "small_scales")},
        "arrays": arrays,
    }


def _tally(arrays: list[dict[str, Any]], key: str) -> int | None:
    lists = [array[key] for array in arrays if key in array]
    return sum(map(len, lists)) if lists else None
