"""Options that mean the same in every command that has them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import wraps
from math import inf, isnan
from os.path import splitext
from typing import Any

import click

from darkcli.common.wording import parse_bytes
from darkcli.darknet.dialects import FORK_NAMES

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class _Path(click.Path):
    """For completion; we explain bad paths ourselves. An empty one is mostly an unset variable."""

    def __init__(self, needs: str = "", endings: Sequence[str] = ()) -> None:
        super().__init__(allow_dash=True, readable=False)
        self.needs, self.endings = needs, endings

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the path is empty", param, ctx)
        if ctx and isinstance(param, click.Option) and _is_flag(value, ctx.command):
            self.fail(f"it needs a path, but the option {value} follows it", param, ctx)
        if value == "-" and self.needs:
            self.fail(f"it takes a {self.needs}, and - is a stream", param, ctx)
        if self.endings and splitext(value)[1].lower() not in ("", *self.endings):
            self.fail(f"it writes {self.endings[0]}, which {value!r} is not", param, ctx)
        return super().convert(value, param, ctx)


def _is_flag(word: str, command: click.Command) -> bool:
    """click takes whatever follows an option as its value."""
    options = (param for param in command.params if isinstance(param, click.Option))
    return any(word.partition("=")[0] in option.opts for option in options)


PATH, FILE, FOLDER = _Path(), _Path("file"), _Path("folder")  # only the first may be `-`
# Outputs of one kind. A name without an ending will do too, for devices.
NPY, NPZ, HTML = _Path("", [".npy"]), _Path("file", [".npz"]), _Path("", [".html", ".htm"])


def examples(*lines: str) -> str:
    """An epilog that click does not rewrap."""
    return "\b\nExamples:\n" + "\n".join(f"  darkcli {line}" for line in lines)


def stacked(function: Command, decorators: Sequence[Decorator]) -> Command:
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


class Probability(click.FloatRange):
    """0 to 1. click's own range lets NaN through."""

    def __init__(self) -> None:
        super().__init__(0, 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("it must be from 0 to 1", param, ctx) if isnan(number) else number


class Threshold(Probability):
    """A number, or text with one for each class, which is read once the classes are known."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if "=" in str(value):
            return value
        if "," in str(value):
            self.fail(f"{value!r} is not like 0.3, or dog=0.4,cat=0.6 for each class", param, ctx)
        return super().convert(value, param, ctx)


def parse_size(
    ctx: click.Context, param: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"0*([1-9][0-9]{0,8})(?:[xX\u00d7]0*([1-9][0-9]{0,8}))?", text.strip())
    if not found:
        raise click.BadParameter(f"{text!r} is not WxH or N, such as 608x352 or 416")
    return int(found[1]), int(found[2] or found[1])


dialect_option = click.option(
    "--dialect",
    type=click.Choice(["auto", *FORK_NAMES.values()]),
    default="auto",
    help="Whose Darknet to follow. auto is alexeyab unless the cfg shows otherwise.",
)
size_option = click.option(
    "--size", metavar="WxH", callback=parse_size, help="Rebuild the network at this input size."
)
layers_option = click.option(
    "--layers", metavar="LAYERS", help="Only these, such as 58,50-60,-1,convolutional."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files that are there already, but never an input."
)
until_option = click.option("--until", type=int, metavar="N", help="Stop after layer N.")
fit_option = click.option(
    "--fit",
    type=click.Choice(["stretch", "letterbox", "crop"]),
    help="How a picture meets the input size. Default: as Darknet would.",
)
layout_option = click.option(
    "--layout",
    type=click.Choice(["chw", "hwc", "hw"], case_sensitive=False),
    help="An array's axes, where its shape is ambiguous.",
)


def _tolerance(ctx: click.Context, param: click.Parameter, tol: float) -> float:
    if not 0 <= tol < inf:
        raise click.BadParameter("it must be a number from 0 up, such as 1e-3")
    return tol


tol_option = click.option(
    "--tol",
    type=float,
    default=1e-4,
    metavar="X",
    callback=_tolerance,
    help="The most that max|a-b| / max|reference| may be. Default: 1e-4.",
)


def _bytes(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_bytes(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


max_memory_option = click.option(
    "--max-memory",
    metavar="SIZE",
    callback=_bytes,
    help="Refuse work whose arrays need more, such as 2GB; Python, drawings and printed results "
    "come on top. Default: what is free.",
)


def file_option(kind: str) -> Decorator:
    helps = {
        "cfg": "The cfg, under any name; - is standard input.",
        "weights": "The weights, under any name.",
        "names": "The class names, under any name.",
    }
    path = PATH if kind == "cfg" else FILE
    return click.option(f"--{kind}", type=path, metavar="FILE", help=helps[kind])


def format_option(*others: str) -> Decorator:
    """--format table|json|... and its short form --json, passed as `form`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(form: str | None, as_json: bool, **rest: Any) -> Any:
            if as_json and form not in (None, "json"):
                raise click.UsageError(f"--json contradicts --format {form}.")
            return function(form="json" if as_json else form or "table", **rest)

        choices = click.Choice(["table", "json", *others])
        return stacked(
            command,
            [
                click.option("--format", "form", type=choices, help="Default: table."),
                click.option("--json", "as_json", is_flag=True, help="Short for --format json."),
            ],
        )

    return decorate


max_drop_option = click.option(
    "--max-drop",
    type=Probability(),
    metavar="X",
    help="The fraction of the mAP or top-1 that may be lost, also in one class. Default: 0.05.",
)
agnostic_nms_option = click.option(
    "--agnostic-nms",
    is_flag=True,
    help="One class for each object: a box also drops those of other classes.",
)
tile_option = click.option(
    "--tile",
    type=int,
    metavar="N",
    help="For small objects in large pictures: also look in overlapping squares of N pixels.",
)
