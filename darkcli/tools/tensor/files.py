"""Tensors in files: .npy, one layer of a dump, and the raw float32 of C and C++ programs."""

from __future__ import annotations

import io
import os
from contextlib import ExitStack
from math import prod
from typing import IO, NamedTuple

import numpy as np

from darkcli.common.files import identify, reading
from darkcli.common.memory import require_memory
from darkcli.common.units import plural
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError
from darkcli.runtime.arrays import npy
from darkcli.runtime.arrays.archive import ZIP_MAGIC, Archive
from darkcli.runtime.arrays.dump import dumping
from darkcli.tensor import Array, Order, Tensor


class Reading(NamedTuple):
    """What a file cannot say about itself."""

    layer: str | None = None  # of a dump
    raw: tuple[int, ...] | None = None  # the shape of a raw file
    order: Order = "row"
    max_memory: int | None = None


def read_array(file: IO[bytes], name: str, how: Reading) -> tuple[Array, str]:
    """The array in its own shape and dtype, and what the file is: npy, npz or raw."""
    if not file.seekable():
        file = io.BytesIO(file.read())
    head, size = file.read(512), file.seek(0, os.SEEK_END)
    file.seek(0)
    if not size:
        raise DarkcliError("it is empty", file=name)
    if head.startswith(ZIP_MAGIC) or name.lower().endswith(".npz"):
        archive = Archive(file, name, how.max_memory)
        return archive.array(archive.key_of(how.layer)), "npz"
    require_memory(2 * size, how.max_memory, "reading it", name)
    if head.startswith(npy.MAGIC) or name.lower().endswith(".npy"):
        return npy.read_npy(file, name), "npy"
    if how.raw is None:
        raise _unknown(head, size, name)
    if size != (needed := 4 * prod(how.raw)):
        message = f"{dims(how.raw)} float32 takes {needed:,} bytes, but this file has {size:,}"
        hint = f"it would hold {plural(size // 4, 'value')}" * (not size % 4)
        if size == 2 * needed:
            hint += ", or this many float64 ones; write it as float32"
        raise DarkcliError(message, hint=hint, file=name)
    tensor = Tensor.zeros(how.raw).fill(np.frombuffer(file.read(), "<f4"), how.order)
    return np.asarray(tensor).reshape(how.raw), "raw"


def _unknown(head: bytes, size: int, name: str) -> DarkcliError:
    if found := identify(head):
        hint = "`darkcli preprocess` makes a tensor of it" if "picture" in found[0] else found[1]
        return DarkcliError(f"this is {found[0]}, not a tensor", hint=hint, file=name)
    hint = f"if it is {size // 4:,} raw float32 values, give their shape with --raw CxHxW"
    return DarkcliError("this is no .npy or .npz file", hint=hint * (not size % 4), file=name)


def as_tensor(array: Array, name: str) -> Tensor:
    """Leading axes of one, such as a batch of one, are dropped."""
    if prod(array.shape[:-3]) > 1:
        hint = "pick one sample first, as in `darkcli tensor convert --slice 0`"
        raise DarkcliError(f"{dims(array.shape)} has more than three axes", hint=hint, file=name)
    return Tensor(array.reshape(array.shape[-3:] or (1,)))


def write_raw(file: IO[bytes], tensor: Tensor, order: Order) -> None:
    file.write(tensor.flatten(order).flat.astype("<f4", copy=False).data)


def write_layer(path: str, key: str, tensor: Tensor, max_memory: int | None) -> None:
    """Put one array into a dump. The others of a dump that is there already are kept."""
    with ExitStack() as stack:
        old = None
        if os.path.isfile(path):
            old = Archive(stack.enter_context(reading(path)), path, max_memory)
            if old.meta is None:
                message = "it is not a darkcli dump, so no layer is added to it"
                raise DarkcliError(message, hint="choose another name", file=path)
        meta = (old and old.meta) or dict.fromkeys(("input", "cfg", "weights", "dialect"))
        with dumping(path, meta) as dump:
            for other in sorted({key, *(old.keys if old else ())}):
                dump.add(other, old.array(other) if old and other != key else np.asarray(tensor))
            stack.close()  # before the new file takes its place
