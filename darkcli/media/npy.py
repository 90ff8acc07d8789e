"""`.npy` files, read without pickles and without trusting the size that their header claims."""

from __future__ import annotations

import io
import os
from math import prod
from typing import IO

import numpy as np
from numpy.lib import format as npy

from darkcli.common.wording import short
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError
from darkcli.tensor import Array

MAGIC = b"\x93NUMPY"


def read_npy(file: IO[bytes], name: object) -> Array:
    """A read-only array of real numbers, from a seekable stream."""
    try:
        version = npy.read_magic(file)
        read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read(file)
    except Exception:  # the header is Python source, and parsing it raises all kinds
        message = "this is not an .npy file, or its header is damaged or cut short"
        raise DarkcliError(message, hint="write it with numpy.save", file=name) from None
    if dtype.hasobject:
        message = "it holds pickled objects, which could run code, so it is not read"
        raise DarkcliError(message, hint="save a plain array of numbers", file=name)
    if dtype.kind not in "buif":
        raise DarkcliError(f"it holds {dtype}, not real numbers", file=name)
    start, needed = file.tell(), prod(shape) * dtype.itemsize
    present = file.seek(0, os.SEEK_END) - start
    if present < needed or min(shape, default=0) < 0:
        message = f"it is cut short: {dims(shape)} {dtype} needs {needed:,} bytes, not {present:,}"
        raise DarkcliError(message, hint="write it again", file=name)
    file.seek(start)
    values = np.frombuffer(file.read(needed), dtype)
    try:
        return values.reshape(shape, order="F" if fortran else "C")
    except ValueError:
        message = f"its header gives a shape that no array can have, {short(dims(shape))}"
        raise DarkcliError(message, hint="write it again", file=name) from None


def write_npy(file: IO[bytes], array: Array) -> None:
    """Unlike `numpy.save`, this reports a full disk as the system does, and works on pipes."""
    write_npy_header(file, array.shape, array.dtype.str)
    file.write(np.ascontiguousarray(array).reshape(-1).data)


def write_npy_header(file: IO[bytes], shape: tuple[int, ...], dtype: str) -> None:
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    file.write(header.getvalue())
