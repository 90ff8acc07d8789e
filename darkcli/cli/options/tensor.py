"""What the `tensor` commands share: their arguments, and where they read from and write to."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, fields
from functools import wraps
from math import prod
from typing import TYPE_CHECKING, Any

import click

import darkcli
from darkcli.cli.options.shared import (
    PATH,
    Command,
    Decorator,
    max_memory_option,
    overwrite_option,
    stacked,
)
from darkcli.cli.options.streams import binary_source, destination, read_once
from darkcli.common.files import read_limited
from darkcli.common.machine import require_memory
from darkcli.common.outputs import Outputs
from darkcli.common.text import lines_of
from darkcli.common.wording import short
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError, note

if TYPE_CHECKING:
    from darkcli.tensor import Array, Order, Tensor


class Sizes(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Whole numbers joined by `x` or commas. With `free`, one may be -1."""

    name = "sizes"

    def __init__(self, example: str, *counts: int, least: int = 1, free: bool = False) -> None:
        self.example, self.counts, self.least, self.free = example, counts, least, free

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        words = re.split("[xX,\u00d7]", value.replace(" ", ""))
        if len(words) in self.counts and all(re.fullmatch("-?[0-9]{1,10}", w) for w in words):
            sizes = tuple(map(int, words))
            if all(n >= self.least or (self.free and n == -1) for n in sizes):
                return sizes
        return self.fail(f"{value!r} is not {self.example}", param, ctx)


SHAPE = Sizes("CxHxW, HxW or N, each at least 1, such as 3x416x416", 1, 2, 3)
ORDER = click.Choice(["row", "column"])

source_argument = click.argument("source", type=PATH)
order_option = click.option(
    "--order", type=ORDER, default="row", help="The order of the values. Default: row."
)
slice_option = click.option(
    "--slice", "part", metavar="INDEX", help="Only this part, as in NumPy: 0,:4,2:10:2."
)


def window_options(function: Command) -> Command:
    """Passes kernel, stride, pad and dilation."""
    size, margin = (Sizes(f"N or HxW, each at least {n}", 1, 2, least=n) for n in (1, 0))
    helps = {
        "stride": "The step between windows. Default: 1.",
        "pad": "Zeros on each side. Default: 0.",
        "dilation": "The step between a window's taps. Default: 1.",
    }
    kernel = click.option(
        "--kernel", type=size, metavar="HxW", required=True, help="One number is for both axes."
    )
    others = [
        click.option(f"--{key}", type=kind, metavar="HxW", default=str(kind.least), help=helps[key])
        for key, kind in zip(helps, (size, margin, size))
    ]
    return stacked(function, [kernel, *others])


def read_numbers(text: str) -> list[float]:
    """Those of `--values`, where `-` stands for standard input."""
    if text == "-":
        data = read_limited(sys.stdin.buffer, "<stdin>")
        text = " ".join(lines_of(data, "a list of numbers", "<stdin>"))
    numbers = []
    for word in text.replace(",", " ").split():
        try:
            numbers.append(float(word))
        except ValueError:
            raise DarkcliError(f"--values has {short(word)!a}, which is not a number") from None
    return numbers


@dataclass
class Files:
    """One command's sources and its destination. The fields are its options."""

    layer: str | None
    max_memory: int | None
    raw: tuple[int, ...] | None = None
    read_order: Order | None = None
    output: str | None = None
    write_order: Order | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        from darkcli.tools.tensor.files import kind_to_write

        self._kinds: dict[str, str] = {}  # of the sources so far
        self._kind_written = kind_to_write(self.output or "-", self.layer, self.write_order)

    def array(self, name: str) -> Array:
        from darkcli.tools.tensor.files import open_array

        read_once(name, *self._kinds)
        if name == "-" and sys.stdin.isatty():
            raise DarkcliError("standard input is a terminal", hint="pipe a tensor in, or name one")
        source, order = binary_source(name, "<stdin>"), self.read_order or "row"
        array, self._kinds[name] = open_array(source, self.layer, self.raw, order, self.max_memory)
        return array

    def tensor(self, name: str, part: str | None = None) -> Tensor:
        """Leading axes of one, such as a batch of one, are dropped."""
        from darkcli.tools.tensor import sliced

        array = self.array(name) if part is None else sliced(self.array(name), part)[0]
        if prod(array.shape[:-3]) > 1:
            raise DarkcliError(
                f"{dims(array.shape)} has more than three axes",
                hint="`darkcli tensor convert --slice 0` picks one sample; "
                "reshape and flatten take them all",
                file="<stdin>" if name == "-" else name,
            )
        return darkcli.Tensor(array.reshape(array.shape[-3:]))

    def planes(self, name: str) -> Tensor:
        """Any array, with all axes before its rows and columns joined into channels."""
        array = self.array(name)
        return darkcli.Tensor(array.reshape(-1, *array.shape[-2:]) if array.ndim > 3 else array)

    def plan(self, values: int) -> None:
        """Refuse a result too large to be made, and copied once on its way out."""
        require_memory(8 * values, self.max_memory, "the result")

    def refuse_idle_options(self) -> None:
        kinds = self._kinds.values()
        if (self.raw or self.read_order) and "raw" not in kinds:
            raise click.UsageError("--raw and --read-order are for raw files, and none is read.")
        if self.layer is not None and "npz" not in (*kinds, self._kind_written):
            raise click.UsageError("--layer is for a dump (.npz), and none is read or written.")

    def write(self, tensor: Tensor) -> None:
        from darkcli.cli.render.tensor import echo_array

        self.refuse_idle_options()
        if self.output is None and self._kind_written == "npy" and sys.stdout.isatty():
            echo_array(darkcli.describe_array(tensor, name="result"))
            note("nothing was saved; -o FILE saves it")
            return
        output = destination(self.output or "-")
        sources = ["/dev/stdin" if name == "-" else name for name in self._kinds]
        Outputs(sources, overwrite=True).claim(output)  # the rest is for write_array to judge
        darkcli.write_array(
            tensor,
            output,
            layer=self.layer,
            order=self.write_order,
            max_memory=self.max_memory,
            overwrite=self.overwrite,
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


def file_options(*, reads: bool = True, writes: bool = True) -> Decorator:
    """Passes `files`. The tensor that the command returns is written, if it `writes`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(**options: Any) -> None:
            import numpy as np

            keys = options.keys() & {field.name for field in fields(Files)}
            files = Files(**{key: options.pop(key) for key in keys})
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
