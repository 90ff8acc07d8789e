"""The options of commands that need weights. `model_options` gathers their values."""

from __future__ import annotations

import click

from darkcli.cli.options.shared import Command, Decorator, stacked
from darkcli.common.wording import parse_bytes
from darkcli.engines import ENGINES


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
_OPTIONS = [
    click.option("--random-weights", is_flag=True, help="Use seeded random weights."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Their seed. Default: 0."),
    click.option(
        "--threads", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each core."
    ),
    max_memory_option,
]
_ENGINE_OPTIONS = [
    click.option(
        "--engine",
        type=click.Choice(list(ENGINES)),
        default="numpy",
        help="onnxruntime is quicker on many pictures, and needs the onnx extra.",
    ),
    click.option("--provider", metavar="NAME", help="onnxruntime's provider, such as CUDA."),
]


def run_options(engines: bool = False) -> Decorator:
    """--random-weights, --threads and so on."""

    def decorate(function: Command) -> Command:
        return stacked(function, [*_OPTIONS, *_ENGINE_OPTIONS] if engines else _OPTIONS)

    return decorate
