from __future__ import annotations

import os
from math import prod
from typing import TYPE_CHECKING, Any

import click

import darkcli
from darkcli.cli.options.shared import PATH, Command, Decorator, examples, format_option, stacked
from darkcli.cli.options.tensor import (
    SHAPE,
    Files,
    Sizes,
    file_options,
    order_option,
    read_numbers,
    slice_option,
    source_argument,
    window_options,
)
from darkcli.cli.render.output import echo_json
from darkcli.darknet.layers.base import ACTIVATIONS

if TYPE_CHECKING:
    from darkcli.tensor import Order, Tensor


@click.group(
    "tensor",
    epilog=examples(
        "tensor make 3x416x416 --random -o image.npy",
        "tensor show layers.npz --layer 12 --slice 0,:4,:4",
        "tensor pad x.npy 1 | darkcli tensor im2col - --kernel 3 -o y.npy",
    ),
)
def command() -> None:
    """Show, make, reshape and multiply tensors; im2col and col2im.

    A SOURCE is an .npy file, one --layer of a dump, a file of --raw float32, or - for standard
    input. Without -o the result goes down the pipe as .npy, or is shown on a terminal.

    Column order is Armadillo's: down the columns inside each channel, channel after channel.
    """


def _subcommand(name: str, *shown: str, negatives: bool = False) -> Decorator:
    """With `negatives`, an argument may start with a minus."""
    return command.command(
        name,
        epilog=examples(*(f"tensor {name} {line}" for line in shown)),
        context_settings={"ignore_unknown_options": negatives},
    )


@_subcommand("show", "image.npy", "out.bin --raw 16x8x8 --read-order column --slice 3")
@source_argument
@slice_option
@file_options(writes=False)
@format_option()
def show(files: Files, source: str, part: str | None, form: str) -> None:
    """Show a tensor's shape, dtype, statistics and values."""
    from darkcli.cli.render.tensor import echo_array

    info = darkcli.describe_array(files.array(source), part, name=source)
    files.refuse_idle_options()
    if form == "json":
        echo_json(info)
    else:
        echo_array(info)


@_subcommand("make", "3x416x416 -o image.npy", "2x3 --values 1,2,3,4,5,6 --order column")
@click.argument("shape", type=SHAPE)
@click.option("--zeros", is_flag=True, help="Every value is 0. This is the default.")
@click.option("--ones", is_flag=True, help="Every value is 1.")
@click.option("--value", type=float, metavar="X", help="Every value is X.")
@click.option("--random", is_flag=True, help="Uniform on 0..1; for uint8, on 0..255.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="For --random. Default: 0.")
@click.option("--values", metavar="X,Y,...", help="All the values; - reads standard input.")
@order_option
@click.option(
    "--dtype", type=click.Choice(["float32", "uint8"]), default="float32", help="Default: float32."
)
@file_options(reads=False)
def make(
    files: Files, shape: tuple[int, ...], seed: int | None, order: Order, dtype: str, **fills: Any
) -> Tensor:
    """Make a tensor of zeros, ones, a value, random or given values."""
    from darkcli.tools.tensor import random_tensor

    chosen = [f"--{key}" for key, fill in fills.items() if fill is not None and fill is not False]
    if len(chosen) > 1:
        raise click.UsageError(f"{chosen[0]} contradicts {chosen[1]}.")
    if seed is not None and not fills["random"]:
        raise click.UsageError("--seed is for --random.")
    files.plan(prod(shape))
    if fills["random"]:
        return random_tensor(shape, seed or 0, dtype)
    fill = float(fills["ones"]) if fills["value"] is None else fills["value"]
    values = fill if fills["values"] is None else read_numbers(fills["values"])
    return darkcli.Tensor.zeros(shape, dtype).fill(values, order)


@_subcommand("convert", "layers.npz --layer 12 -o out.bin", "out.bin --raw 16x8x8 -o out.npy")
@source_argument
@slice_option
@file_options()
def convert(files: Files, source: str, part: str | None) -> Tensor:
    """Copy a tensor, or a slice of it, to another kind of file."""
    return files.tensor(source, part)


@_subcommand(
    "reshape",
    "x.npy 4x-1 --order column -o y.npy",
    "parameters.npz 32x-1 --layer layer_000.weights -o filters.npy",
    negatives=True,
)
@source_argument
@click.argument("shape", type=Sizes("CxHxW, HxW or N, such as 3x-1x8", 1, 2, 3, free=True))
@order_option
@file_options()
def reshape(files: Files, source: str, shape: tuple[int, ...], order: Order) -> Tensor:
    """Give the values another shape. One size may be -1.

    The source may have more than three axes, as a convolution's weights do.
    """
    return files.planes(source).reshape(shape, order)


@_subcommand("flatten", "x.npy --order column -o flat.npy")
@source_argument
@order_option
@file_options()
def flatten(files: Files, source: str, order: Order) -> Tensor:
    """Put all the values on one axis."""
    return files.planes(source).flatten(order)


@_subcommand("pad", "x.npy 1 -o y.npy", "x.npy 0,1,0,1 --value 0.5 -o y.npy")
@source_argument
@click.argument("margins", type=Sizes("N or UP,BOTTOM,LEFT,RIGHT, none negative", 1, 4, least=0))
@click.option("--value", type=float, default=0.0, metavar="X", help="Default: 0.")
@file_options()
def pad(files: Files, source: str, margins: tuple[int, ...], value: float) -> Tensor:
    """Pad each channel by N, or by UP,BOTTOM,LEFT,RIGHT."""
    tensor, (up, bottom, left, right) = files.tensor(source), (margins * 4)[:4]
    files.plan(tensor.channels * (tensor.rows + up + bottom) * (tensor.cols + left + right))
    return tensor.pad((up, bottom, left, right), value)


def operand_options(function: Command) -> Command:
    return stacked(function, [source_argument, click.argument("other", type=PATH), file_options()])


def _operand(files: Files, text: str) -> Tensor | float:
    """A number, unless a file has that name."""
    try:
        return float("" if os.path.lexists(text) else text)
    except ValueError:
        return files.tensor(text)


@_subcommand("add", "x.npy y.npy -o sum.npy", "x.npy -0.5 -o centred.npy", negatives=True)
@operand_options
def add(files: Files, source: str, other: str) -> Tensor:
    """Add a number, a tensor of the same shape, or a Cx1x1 one."""
    return files.tensor(source).add(_operand(files, other))


@_subcommand("mul", "x.npy gains.npy -o y.npy", "x.npy 255 -o y.npy", negatives=True)
@operand_options
def mul(files: Files, source: str, other: str) -> Tensor:
    """Multiply by a number, a tensor of the same shape, or a Cx1x1 one."""
    return files.tensor(source).multiply(_operand(files, other))


@_subcommand("matmul", "filters.npy cols.npy -o y.npy")
@operand_options
def matmul(files: Files, source: str, other: str) -> Tensor:
    """Multiply two matrices: MxK by KxN gives MxN.

    Tensors of several channels are multiplied channel by channel.
    """
    left, right = files.tensor(source), files.tensor(other)
    columns = right.cols if len(right.raw_shape) > 1 else 1
    files.plan(max(left.channels, right.channels) * left.rows * columns)
    return left.matmul(right)


@_subcommand("apply", "x.npy leaky -o y.npy")
@source_argument
@click.argument("activation", type=click.Choice(sorted(ACTIVATIONS)), metavar="ACTIVATION")
@file_options()
def apply(files: Files, source: str, activation: str) -> Tensor:
    """Apply an activation, by the name that a cfg gives it."""
    return darkcli.activate(files.tensor(source), activation, max_memory=files.max_memory)


@_subcommand("im2col", "x.npy --kernel 3 --stride 2 --pad 1 -o cols.npy")
@source_argument
@window_options
@file_options()
def im2col(files: Files, source: str, **window: Any) -> Tensor:
    """Make each window of an image one column of a matrix.

    The rows run over channel, kernel row and kernel column, as in Darknet.
    """
    from darkcli.tools.tensor import window_values

    tensor = files.tensor(source)
    files.plan(window_values(tensor.shape, **window))
    return darkcli.Tensor(darkcli.im2col(tensor, **window))


@_subcommand("col2im", "cols.npy 3x8x8 --kernel 3 --stride 2 --pad 1 -o x.npy")
@source_argument
@click.argument("shape", type=Sizes("CxHxW or HxW, each at least 1", 2, 3))
@window_options
@click.option("--add-to", type=PATH, metavar="SOURCE", help="Start from this image, not zeros.")
@file_options()
def col2im(
    files: Files, source: str, shape: tuple[int, ...], add_to: str | None, **window: Any
) -> Tensor:
    """Sum columns back into an image of the given shape.

    This is the adjoint of im2col: overlaps add up, and the padding is dropped.
    """
    from darkcli.tools.tensor import window_values

    cols, start = files.tensor(source), None
    if add_to is not None:
        start = files.tensor(add_to).numpy().astype("float32")
    files.plan(window_values((1, *shape)[-3:], **window))
    return darkcli.Tensor(darkcli.col2im(cols, shape, add_to=start, **window).reshape(shape))
