"""The arguments that the `tensor` commands share."""

from __future__ import annotations

import re
import sys
from typing import Any

import click

from darkcli.cli.options.shared import PATH, Command, stacked
from darkcli.common.files import read_limited
from darkcli.common.text import lines_of
from darkcli.common.wording import short
from darkcli.errors import DarkcliError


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
