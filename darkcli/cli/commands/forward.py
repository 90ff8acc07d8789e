from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from darkcli.cli.options.inputs import Inputs, list_option
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run, run_options
from darkcli.cli.options.shared import (
    FOLDER,
    NPY,
    NPZ,
    examples,
    fit_option,
    format_option,
    layers_option,
    layout_option,
    model_options,
    until_option,
)
from darkcli.cli.render.output import (
    Record,
    binary_output,
    echo,
    echo_json,
    layer_text,
    note_written,
    number,
    percent,
    say,
    short_type,
    warning,
)
from darkcli.cli.render.table import echo_table
from darkcli.common.units import plural
from darkcli.darknet.layers import INPUT
from darkcli.darknet.network import Network
from darkcli.darknet.selection import layer_index, select_layers
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.runtime.inputs.feed import Feed
    from darkcli.tensor import Array


@click.command(
    "forward",
    epilog=examples(
        "forward image.npy",
        "forward yolov3.weights dog.jpg --layers 80-82 --dump layers.npz",
        "forward yolov3.weights dog.jpg --layers 0,36,61 --maps maps/",
        "forward yolov4.conv.137 dog.jpg --until 136 -o features.npy",
    ),
)
@model_options("weights", "input", fallback=True)
@list_option
@fit_option
@layout_option
@layers_option
@until_option
@click.option("--dump", type=NPZ, metavar="OUT.npz", help="Save the input and the shown layers.")
@click.option(
    "-o", "--output", type=NPY, metavar="OUT.npy", help="Save the output, or the one layer chosen."
)
@click.option("--maps", type=FOLDER, metavar="DIR", help="Draw the channels of the shown layers.")
@click.option("--time", "timed", is_flag=True, help="Show each layer's time instead of its values.")
@run_options(engines=True)
@format_option()
def command(
    request: Request,
    listing: str | None,
    fit: str | None,
    layout: str | None,
    layers: str | None,
    until: int | None,
    dump: str | None,
    output: str | None,
    maps: str | None,
    timed: bool,
    run: Run,
    form: str,
) -> None:
    """Run inputs through a network and show each layer's activations.

    Inputs are pictures, .npy arrays or folders of them. An array's leading axis is a batch, or
    for a recurrent network a sequence. Without weights, it shows what random ones give.
    """
    import numpy as np

    from darkcli.runtime.arrays.dump import dumping, layer_key
    from darkcli.runtime.arrays.npy import write_npy
    from darkcli.tools.explain.forward import measure

    if output == "-" and form == "json":
        raise click.UsageError("-o - and --json both want standard output; give one.")
    network, inputs = request.network, Inputs(request, listing, fit, layout)
    last = None if until is None else layer_index(network, until)
    shown = _shown(network, layers, last)
    saved = _saved(network, shown if layers else None, last) if output else None
    if dump or output or maps:
        inputs.require_single("--dump" if dump else "-o" if output else "--maps")
    if timed and run.settings.engine != "numpy":
        raise DarkcliError("--time times the numpy engine only", hint="leave out --engine")
    weights = run.weights(request, just_looking=not (dump or output))
    request.protect(dump, output, inputs=[listing, *inputs.known])
    sheets = None
    if maps:
        from darkcli.cli.render.maps import Maps  # loads Pillow

        sheets = Maps(maps, shown, request, [listing, *inputs.known])
    runner = run.open(request, weights, reuse=inputs.reuse, until=last)

    def work(feed: Feed) -> None:
        kept: list[Array] = []
        about = {"input": feed.name, **request.about(weights)}
        with ExitStack() as stack:
            archive = stack.enter_context(dumping(dump, about, feed.leading)) if dump else None
            file = stack.enter_context(binary_output(output)) if output else None

            def observe(index: int, array: Array) -> None:
                if archive and (index == INPUT or index in shown):
                    archive.add("input" if index == INPUT else layer_key(index), array)
                if index == saved:
                    kept.append(array)
                if sheets:
                    sheets.add(index, array)

            result = measure(runner, feed, shown, observe, timed)
            if file:
                write_npy(file, np.stack(kept) if feed.leading else kept[0])
        if output != "-":
            _show({**about, **result}, form, timed)
        note_written(dump, output)
        if sheets:
            sheets.announce(len(feed))
        if (broken := result["first_nonfinite"]) is not None:
            place = layer_text(network, broken)
            warning(f"{feed.name}: the first layer with NaN or infinity is {place}")

    inputs.each(work, form)


def _shown(network: Network, layers: str | None, last: int | None) -> dict[int, None]:
    chosen = [i for i in select_layers(network, layers) if last is None or i <= last]
    if not chosen:
        raise DarkcliError(f"--layers {layers} chooses nothing up to layer {last}")
    return dict.fromkeys(chosen)


def _saved(network: Network, chosen: dict[int, None] | None, last: int | None) -> int:
    found = list(chosen or (network.outputs if last is None else [last]))
    if len(found) > 1:
        listed = ", ".join(map(str, found[:8])) + ", ..." * (len(found) > 8)
        hint = f"pick one, as in --layers {found[-1]}, or save them all with --dump"
        raise DarkcliError(f"-o writes one array, but there are layers {listed}", hint=hint)
    return found[0]


def _show(result: Record, form: str, timed: bool) -> None:
    if form == "json":
        return echo_json(result)
    samples = f" ({plural(result['samples'], 'sample')})" * (result["samples"] > 1)
    say(result["input"] + samples, bold=True)
    if not timed:
        return _echo_statistics(result["layers"])
    echo_table(
        [">#", "type", ">CxHxW", ">ms", ">share", ">GFLOP/s"],
        (
            [
                *_identity(row),
                f"{row['ms']:.2f}",
                percent(row["time_share"]),
                f"{row['gflops_per_second']:.1f}" if row["gflops_per_second"] else "-",
            ]
            for row in result["layers"]
        ),
    )
    return echo("", f"{result['ms']:,.1f} ms in all layers")


def _identity(row: Record) -> list[object]:
    return [row["index"], short_type(row["type"]), row["output"]]


def _echo_statistics(rows: Sequence[Record]) -> None:
    counts = [key for key in ("nan", "inf") if any(row[key] for row in rows)]
    moments = ("min", "max", "mean", "std")
    echo_table(
        [">#", "type", ">CxHxW", *(f">{key}" for key in (*moments, "zeros", *counts))],
        (
            [
                *_identity(row),
                *(number(row[key]) for key in moments),
                percent(row["zeros"]),
                *(f"{row[key]:,}" for key in counts),
            ]
            for row in rows
        ),
    )
