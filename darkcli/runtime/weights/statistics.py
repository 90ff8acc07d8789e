"""What the values in a weights file look like. It is read one array at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import BinaryIO

from darkcli.darknet.network import Network, Slot
from darkcli.darknet.weights.header import Header
from darkcli.darknet.weights.spread import Spread
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.weights.arrays import FLOAT
from darkcli.runtime.weights.file import read_floats
from darkcli.tensor import Array


def read_arrays(
    file: BinaryIO, header: Header, network: Network, layers: Collection[int]
) -> Iterator[tuple[Slot, Array]]:
    """The arrays of some layers, flat and as stored. The file must hold them."""
    for slot in network.slots:
        if slot.layer in layers:
            file.seek(header.size + FLOAT.itemsize * slot.offset)
            yield slot, read_floats(file, slot.param.size, file.name)


def spread_of(slot: Slot, values: Array) -> Spread:
    found = Statistics(values).figures()
    return Spread(slot, found.min, found.max, found.mean, found.std, found.nan, found.inf)
