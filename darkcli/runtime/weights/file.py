"""The `.weights` file: a header, then every array of `Network.slots` as little-endian float32."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from darkcli.common.files import PathLike, reading
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.weights.header import Header, read_header
from darkcli.darknet.weights.misfit import explain_misfit
from darkcli.errors import DarkcliError, warn
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.tensor import Array

FLOAT = np.dtype("<f4")
_PART = 1 << 22  # values read at a time


@dataclass(frozen=True, eq=False)
class Weights:
    """The parameters of a network, or of its first layers, in one buffer laid out as the file."""

    network: Network
    header: Header
    buffer: Array

    def view(self, slot: Slot) -> Array:
        """One array in the shape of its `Param`, however it is stored. Writes reach the buffer."""
        flat, param = self.buffer[slot.offset : slot.end], slot.param
        if param.flipped or (param.dense and self.header.transposed):
            return np.moveaxis(flat.reshape(*param.shape[1:], param.shape[0]), -1, 0)
        return flat.reshape(param.shape)

    def arrays(self) -> dict[tuple[int, str], Array]:
        """A view of each array that the buffer holds, by layer and name."""
        whole = (slot for slot in self.network.slots if slot.end <= self.buffer.size)
        return {(slot.layer, slot.param.name): self.view(slot) for slot in whole}

    def write(self, file: BinaryIO) -> None:
        file.write(bytes(self.header))
        file.write(self.buffer.data)


def read_weights(
    path: PathLike, network: Network, until: int | None = None, threads: int = 1
) -> Weights:
    """The weights of layers 0 to `until`. A file that does not fit is refused with the reason."""
    last = len(network.layers) - 1 if until is None else until
    _refuse_numload(network, last)
    with reading(path) as file:
        header, payload = read_header(file, path, network.dialect)
        if misfit := explain_misfit(network, header, payload):
            if last >= misfit.usable:
                partial = f"; `darkcli forward --until {misfit.usable - 1}` runs what is there"
                hint = misfit.hint + partial * bool(misfit.usable)
                message = f"these weights do not fit {network.document.file}: {misfit.message}"
                raise DarkcliError(message, hint=hint, file=path)
            warn(f"{path}: {misfit.message}; only layers 0 to {last} are read")
        return Weights(
            network, header, read_floats(file, network.floats_through(last), path, threads)
        )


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
