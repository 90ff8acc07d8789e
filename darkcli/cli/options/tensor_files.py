"""Where the `tensor` commands read from and write to, and the options that say so."""

from __future__ import annotations

import os
import re
import sys
from contextlib import nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from darkcli.cli.options.running import max_memory_option
from darkcli.cli.options.shared import PATH, Command, Decorator, stacked
from darkcli.cli.options.tensor import ORDER, SHAPE
from darkcli.cli.render.output import binary_output, note
from darkcli.common.files import protect, reading
from darkcli.common.memory import require_memory
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.tensor import Array, Order, Tensor

_RAW_SUFFIXES = (".bin", ".raw", ".f32")


class Files:
    """One command's sources and its destination."""

    def __init__(
        self,
        layer: str | None,
        max_memory: int | None,
        raw: tuple[int, ...] | None = None,
        read_order: Order | None = None,
        output: str | None = None,
        write_order: Order | None = None,
    ) -> None:
        self._layer, self._raw, self._read_order = layer, raw, read_order
        self._output, self._write_order, self.max_memory = output, write_order, max_memory
        self._kinds: dict[str, str] = {}  # of the sources so far
        suffix = os.path.splitext(output or "")[1].lower()
        self._format = "raw" if write_order or suffix in _RAW_SUFFIXES else "npy"
        if suffix in (".npy", ".npz"):
            self._format = suffix[1:]
            if write_order:
                raise click.UsageError(f"--write-order is for raw files, not {suffix}.")
        if self._format == "npz" and not re.fullmatch("input|[0-9]{1,9}", layer or ""):
            raise click.UsageError("Writing to a dump needs --layer, with a number or input.")

    def array(self, name: str) -> Array:
        from darkcli.tools.tensor.files import Reading, read_array

        if name == "-" and name in self._kinds:
            raise DarkcliError("standard input can be read only once")
        if name == "-" and sys.stdin.isatty():
            raise DarkcliError("standard input is a terminal", hint="pipe a tensor in, or name one")
        how = Reading(self._layer, self._raw, self._read_order or "row", self.max_memory)
        with nullcontext(sys.stdin.buffer) if name == "-" else reading(name) as file:
            array, self._kinds[name] = read_array(file, _label(name), how)
        if not array.size:
            raise DarkcliError(f"it holds no values ({dims(array.shape)})", file=_label(name))
        return array if array.ndim else array.reshape(1)

    def tensor(self, name: str) -> Tensor:
        from darkcli.tools.tensor.files import as_tensor

        return as_tensor(self.array(name), _label(name))

    def plan(self, values: int) -> None:
        """Refuse a result too large to be made, and copied once on its way out."""
        require_memory(8 * values, self.max_memory, "the result")

    def refuse_idle_options(self) -> None:
        kinds = self._kinds.values()
        if (self._raw or self._read_order) and "raw" not in kinds:
            raise click.UsageError("--raw and --read-order are for raw files, and none is read.")
        if self._layer is not None and "npz" not in (*kinds, self._format):
            raise click.UsageError("--layer is for a dump (.npz), and none is read or written.")

    def write(self, tensor: Tensor) -> None:
        import numpy as np

        from darkcli.cli.render.tensor import echo_array
        from darkcli.runtime.arrays.archive import member_name
        from darkcli.runtime.arrays.npy import write_npy
        from darkcli.tools.tensor.files import write_layer, write_raw

        self.refuse_idle_options()
        array, path = np.asarray(tensor).reshape(tensor.raw_shape), self._output or "-"
        if self._output is None and self._format == "npy" and sys.stdout.isatty():
            echo_array("result", array)
            return note("nothing was saved; -o FILE saves it")
        if path != "-":
            protect(path, ("/dev/stdin" if name == "-" else name for name in self._kinds))
        if self._format == "npy" and os.path.splitext(path)[1].lower() not in ("", ".npy"):
            hint = f"end it in .npy, .npz or {_RAW_SUFFIXES[0]}, or give --write-order for raw"
            raise DarkcliError("the name does not say what to write", hint=hint, file=path)
        if self._format == "npz":
            key = member_name(self._layer or "")
            write_layer(path, key, tensor, self.max_memory)
            return note(f"wrote {key} of {path}: {dims(tensor.shape)} float32")
        what, order = str(array.dtype), self._write_order or "row"
        with binary_output(path) as file:
            if self._format == "raw":
                write_raw(file, tensor, order)
                what = f"raw float32, {order}-major"
            else:
                write_npy(file, array)
        return None if path == "-" else note(f"wrote {path}: {dims(array.shape)} {what}")


def _label(name: str) -> str:
    return "<stdin>" if name == "-" else name


_READING = [
    click.option("--raw", type=SHAPE, metavar="CxHxW", help="The shape of a raw float32 source."),
    click.option("--read-order", type=ORDER, help="The order of a raw source. Default: row."),
]
_WRITING = [
    click.option(
        "-o",
        "--output",
        type=PATH,
        metavar="FILE",
        help=".npy, a dump (.npz), or raw (.bin, .raw, .f32). Default: down the pipe.",
    ),
    click.option("--write-order", type=ORDER, help="Write raw float32, in this order."),
]
_LAYER = click.option("--layer", metavar="N", help="The layer of a dump: a number, or input.")
_KEYS = ("layer", "max_memory", "raw", "read_order", "output", "write_order")


def file_options(*, reads: bool = True, writes: bool = True) -> Decorator:
    """Passes `files`. The tensor that the command returns is written, if it `writes`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(**options: Any) -> None:
            import numpy as np

            files = Files(**{key: options.pop(key) for key in _KEYS if key in options})
            try:
                with np.errstate(all="ignore"):  # an overflow is a result
                    result = function(files=files, **options)
            except ValueError as error:  # how Tensor and im2col refuse their arguments
                raise DarkcliError(str(error)) from None
            if writes:
                files.write(result)

        return stacked(command, [*_WRITING * writes, _LAYER, *_READING * reads, max_memory_option])

    return decorate
