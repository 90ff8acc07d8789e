"""The `.weights` file: a header, then every array of `Network.slots` as little-endian float32."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from typing import BinaryIO

import numpy as np

from darkcli.common.files import PathLike, reading
from darkcli.common.wording import either
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.weights_file import Header, Spread, explain_misfit, misfit_error, read_header
from darkcli.errors import DarkcliError, warn
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.runtime.weights.arrays import FLOAT, Weights
from darkcli.tensor import Array

_PART = 1 << 22  # values read at a time


def read_file(path: PathLike, network: Network, last: int | None, threads: int = 1) -> Weights:
    """The weights of layers 0 to `last`; for None, of all layers or of a backbone's.

    A file that does not fit is refused with the reason.
    """
    end = len(network.layers) - 1 if last is None else last
    with reading(path) as file:
        header, payload = read_header(file, path, network.dialect)
        misfit = explain_misfit(network, header, payload)
        held = network.floats_through(misfit.usable - 1) if misfit and misfit.backbone else None
        if last is None and held == payload // 4:
            return Weights(network, header, read_floats(file, payload // 4, path, threads))
        _refuse_numload(network, end)
        if misfit and end >= misfit.usable:
            raise misfit_error(network, misfit, path, _partial_hint(misfit.usable))
        if misfit:
            warn(f"{path}: {misfit.message}; only layers 0 to {end} are read")
        values = read_floats(file, network.floats_through(end), path, threads)
    return Weights(network, header, values)


def _partial_hint(usable: int) -> str:
    how = either(
        shell=f"`darkcli forward --until {usable - 1}`",
        python=f"darkcli.forward(load(..., lazy=True), x, until={usable - 1})",
    )
    return f"; {how} runs what is there" if usable else ""


def read_floats(file: BinaryIO, count: int, name: object, threads: int = 1) -> Array:
    """The next `count` values. Threads help, since most of the time goes on fresh memory pages."""
    buffer, start = np.empty(count, FLOAT), file.tell()

    def read(part: slice) -> None:
        target, offset = buffer[part], start + 4 * part.start
        if hasattr(os, "preadv"):
            done = os.preadv(file.fileno(), [target.data], offset)
        else:
            done = file.readinto(target.data)  # type: ignore[attr-defined]
        if done != target.nbytes:
            raise DarkcliError("the file shrank while it was being read", file=name)

    run_parallel(read, split(count, count // _PART + 1), threads if hasattr(os, "preadv") else 1)
    file.seek(start + buffer.nbytes)
    return buffer


def _refuse_numload(network: Network, last: int) -> None:
    for layer in network.layers[: last + 1]:
        has_filters = layer.kind in ("convolutional", "deconvolutional")
        if has_filters and layer.numload not in (0, layer.shape.c):
            message = "numload is not supported: Darknet leaves the other filters untrained"
            hint = "it is meant for starting a training run; remove it to run trained weights"
            raise network.document.error(layer.line_of("numload"), message, hint)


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
