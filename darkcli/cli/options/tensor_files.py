"""Where the `tensor` commands read from and write to, and the options that say so."""

from __future__ import annotations

import sys
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import darkcli
from darkcli.cli.options.running import max_memory_option
from darkcli.cli.options.shared import PATH, Command, Decorator, overwrite_option, stacked
from darkcli.cli.options.streams import binary_source, destination, read_once
from darkcli.cli.options.tensor import ORDER, SHAPE
from darkcli.common.machine import require_memory
from darkcli.common.outputs import Outputs
from darkcli.errors import DarkcliError, note

if TYPE_CHECKING:
    from darkcli.tensor import Array, Order, Tensor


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
        overwrite: bool = False,
    ) -> None:
        from darkcli.tools.tensor.files import kind_to_write

        self._layer, self._raw, self._read_order = layer, raw, read_order
        self._output, self._write_order, self.max_memory = output, write_order, max_memory
        self._overwrite = overwrite
        self._kinds: dict[str, str] = {}  # of the sources so far
        self._kind_written = kind_to_write(output or "-", layer, write_order)

    def array(self, name: str) -> Array:
        from darkcli.tools.tensor.files import Reading, open_array

        read_once(name, *self._kinds)
        if name == "-" and sys.stdin.isatty():
            raise DarkcliError("standard input is a terminal", hint="pipe a tensor in, or name one")
        how = Reading(self._layer, self._raw, self._read_order or "row", self.max_memory)
        array, self._kinds[name] = open_array(binary_source(name, "<stdin>"), how)
        return array

    def tensor(self, name: str) -> Tensor:
        from darkcli.tools.tensor.files import as_tensor

        return as_tensor(self.array(name), "<stdin>" if name == "-" else name)

    def plan(self, values: int) -> None:
        """Refuse a result too large to be made, and copied once on its way out."""
        require_memory(8 * values, self.max_memory, "the result")

    def refuse_idle_options(self) -> None:
        kinds = self._kinds.values()
        if (self._raw or self._read_order) and "raw" not in kinds:
            raise click.UsageError("--raw and --read-order are for raw files, and none is read.")
        if self._layer is not None and "npz" not in (*kinds, self._kind_written):
            raise click.UsageError("--layer is for a dump (.npz), and none is read or written.")

    def write(self, tensor: Tensor) -> None:
        from darkcli.cli.render.tensor import echo_array

        self.refuse_idle_options()
        if self._output is None and self._kind_written == "npy" and sys.stdout.isatty():
            echo_array(darkcli.describe_array(tensor, name="result"))
            note("nothing was saved; -o FILE saves it")
            return
        output = destination(self._output or "-")
        sources = ["/dev/stdin" if name == "-" else name for name in self._kinds]
        Outputs(sources, overwrite=True).claim(output)  # the rest is for write_array to judge
        darkcli.write_array(
            tensor,
            output,
            layer=self._layer,
            order=self._write_order,
            max_memory=self.max_memory,
            overwrite=self._overwrite,
        )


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
    overwrite_option,
]
_LAYER = click.option("--layer", metavar="N", help="The layer of a dump: a number, or input.")
_KEYS = ("layer", "max_memory", "raw", "read_order", "output", "write_order", "overwrite")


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

        writing, reading = _WRITING if writes else [], _READING if reads else []
        return stacked(command, [*writing, _LAYER, *reading, max_memory_option])

    return decorate
