"""Tensors in files: .npy, one layer of a dump, and the raw float32 of C and C++ programs."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from math import prod
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from darkcli.common.arguments import as_list, check_choice, check_path, check_whole, wrong
from darkcli.common.files import File, identify, label, path_of, reading
from darkcli.common.machine import require_memory
from darkcli.common.outputs import Outputs
from darkcli.common.wording import command, option, plural
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError, note
from darkcli.media import npy
from darkcli.project.kinds import file_type
from darkcli.runtime.npz import ZIP_MAGIC, Archive, dumping, member_name, taking_turns
from darkcli.tensor import Array, Order, Tensor

ORDERS = ("row", "column")
_RAW_SUFFIXES = (".bin", ".raw", ".f32")


def read_array(
    source: File,
    *,
    layer: int | str | None = None,
    raw: Sequence[int] | None = None,
    order: Order = "row",
    max_memory: int | None = None,
) -> Array:
    """An .npy file, one `layer` of an .npz, or a file of float32 in the shape `raw` and `order`.

    `layer` is a number, -1 for the last one stored, or the name of any array.
    """
    check_path("source", source, stream=True)
    check_choice("order", order, ORDERS)
    shape = None if raw is None else tuple(as_list("raw", raw, "a shape, such as (3, 8, 8)"))
    for size in shape or ():
        check_whole("each of raw", size, 1)
    if shape is not None and not 1 <= len(shape) <= 3:
        raise wrong("raw", "1, 2 or 3 sizes", raw)
    return open_array(source, layer, shape, order, max_memory)[0].copy()


def open_array(
    source: File,
    layer: int | str | None,
    raw: tuple[int, ...] | None,
    order: Order,
    max_memory: int | None,
) -> tuple[Array, str]:
    """A read-only array in its own shape and dtype, and what the file is: npy, npz or raw."""
    name = label(source)
    with reading(source) if isinstance(source, str | os.PathLike) else nullcontext(source) as given:
        file = given if given.seekable() else io.BytesIO(given.read())
        head, size = file.read(512), file.seek(0, os.SEEK_END)
        file.seek(0)
        if not size:
            raise DarkcliError("it is empty", file=name)
        if head.startswith(ZIP_MAGIC) or file_type(name) == "archive":
            archive = Archive(file, name, max_memory)
            key = archive.key_of(None if layer is None else str(layer))
            array, kind = archive.array(key), "npz"
        else:
            require_memory(2 * size, max_memory, "reading it", name)
            if head.startswith(npy.MAGIC) or file_type(name) == "array":
                array, kind = npy.read_npy(file, name), "npy"
            elif raw:
                array, kind = _read_raw(file, name, size, raw, order), "raw"
            else:
                raise _unknown(head, size, name)
    if not array.size:
        raise DarkcliError(f"it holds no values ({dims(array.shape)})", file=name)
    return np.atleast_1d(array), kind


def _read_raw(file: IO[bytes], name: str, size: int, raw: tuple[int, ...], order: Order) -> Array:
    if size != (needed := 4 * prod(raw)):
        message = f"{dims(raw)} float32 takes {needed:,} bytes, but this file has {size:,}"
        hint = "" if size % 4 else f"it would hold {plural(size // 4, 'value')}"
        if size == 2 * needed:
            hint += ", or this many float64 ones; write it as float32"
        raise DarkcliError(message, hint=hint, file=name)
    tensor = Tensor.zeros(raw).fill(np.frombuffer(file.read(), "<f4"), order)
    return np.asarray(tensor).reshape(raw)


def _unknown(head: bytes, size: int, name: str) -> DarkcliError:
    if found := identify(head):
        hint = (
            f"{command('preprocess')} makes an array of it" if "picture" in found[0] else found[1]
        )
        return DarkcliError(f"this is {found[0]}, not a tensor", hint=hint, file=name)
    hint = f"if it is {size // 4:,} raw float32 values, give their shape with {option('raw')}"
    return DarkcliError("this is no .npy or .npz file", hint="" if size % 4 else hint, file=name)


def kind_to_write(output: File, layer: int | str | None, order: Order | None) -> str:
    """npy, npz or raw. Raises if the name and the options do not go together."""
    suffix = os.path.splitext(path_of(output) or "")[1].lower()
    raw_order = option("order", flag="--write-order")
    if order and suffix in (".npy", ".npz"):
        raise DarkcliError(f"{raw_order} is for raw files, not {suffix}")
    if order or suffix in _RAW_SUFFIXES:
        return "raw"
    if suffix == ".npz" and not re.fullmatch("input|[0-9]{1,9}", str(layer)):
        raise DarkcliError(f"writing to a dump needs {option('layer')}, with a number or input")
    if suffix not in ("", ".npy", ".npz"):
        hint = f"end it in .npy, .npz or {_RAW_SUFFIXES[0]}, or give {raw_order} for raw"
        raise DarkcliError("the name does not say what to write", hint=hint, file=output)
    return suffix[1:] or "npy"


def write_array(
    values: ArrayLike,
    output: File,
    *,
    layer: int | str | None = None,
    order: Order | None = None,
    max_memory: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write a tensor as .npy, as one `layer` of a dump (.npz), or as raw float32 in `order`.

    A name that ends in .bin, .raw or .f32 means raw too. A dump keeps its other layers.
    """
    check_path("output", output, stream=True)
    check_choice("order", order, ORDERS)
    kind, path = kind_to_write(output, layer, order), path_of(output)
    tensor = values if isinstance(values, Tensor) else Tensor(values)
    outputs = Outputs(overwrite=overwrite)
    if path and kind == "npz":
        key = member_name(str(layer))
        _write_layer(path, key, tensor, outputs, max_memory)
        note(f"wrote {key} of {path}: {dims(tensor.shape)} float32")
        return
    with outputs.open(output) as file:
        if kind == "raw":
            file.write(tensor.flatten(order or "row").flat.astype("<f4", copy=False).data)
        else:
            npy.write_npy(file, tensor.numpy().reshape(tensor.raw_shape))
    if path:
        what = f"raw float32, {order or 'row'}-major" if kind == "raw" else tensor.dtype
        note(f"wrote {path}: {dims(tensor.raw_shape)} {what}")


def _write_layer(
    path: str, key: str, tensor: Tensor, outputs: Outputs, max_memory: int | None
) -> None:
    """Put one array into a dump. The others of a dump that is there already are kept."""
    with taking_turns(path), ExitStack() as stack:
        old = None
        if os.path.isfile(path):
            old = Archive(stack.enter_context(reading(path)), path, max_memory)
            if old.meta is None:
                message = "it is not a darkcli dump, so no layer is added to it"
                raise DarkcliError(message, hint="choose another name", file=path)
        meta = (old and old.meta) or dict.fromkeys(("input", "cfg", "weights", "dialect"))
        with outputs.open(path) as file, dumping(file, meta) as dump:
            for other in sorted({key, *(old.keys if old else ())}):
                dump.add(other, old.array(other) if old and other != key else np.asarray(tensor))
            stack.close()  # before the new file takes its place


def write_samples(array: Array, output: File, outputs: Outputs) -> None:
    """As .npy, with however many axes it has."""
    with outputs.open(output) as file:
        npy.write_npy(file, array)
