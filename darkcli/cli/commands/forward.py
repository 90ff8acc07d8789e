from __future__ import annotations

import click

import darkcli
from darkcli.cli.options.inputs import Inputs, list_option, recursive_option
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.running import run_options
from darkcli.cli.options.shared import (
    FOLDER,
    NPY,
    NPZ,
    examples,
    fit_option,
    format_option,
    layers_option,
    layout_option,
    until_option,
)
from darkcli.cli.options.streams import destination
from darkcli.cli.render.forward import echo_activations
from darkcli.cli.render.output import echo_json
from darkcli.common.files import File, protect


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
@recursive_option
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
    given: ModelArguments,
    listing: str | None,
    recursive: bool,
    fit: str | None,
    layout: str | None,
    layers: str | None,
    until: int | None,
    dump: str | None,
    output: str | None,
    maps: str | None,
    timed: bool,
    form: str,
) -> None:
    """Run inputs through a network and show each layer's activations.

    Inputs are pictures, .npy arrays or folders of them. An array's leading axis is a batch, or
    for a recurrent network a sequence. Without weights, it shows what random ones give.
    """
    target = destination(output, form) if output else None
    inputs = Inputs(given, listing, recursive)
    if dump or output or maps:
        inputs.require_single("--dump" if dump else "-o" if output else "--maps")
    protect([dump, target], [listing])
    model = given.load(reuse=inputs.reuse)

    def work(x: File) -> None:
        result = darkcli.forward(
            model,
            x,
            layers=layers,
            until=until,
            fit=fit,
            layout=layout,
            dump=dump,
            output=target,
            maps=maps,
            time=timed,
        )
        if form == "json":
            echo_json(result)
        elif output != "-":
            echo_activations(result)

    inputs.each(work, form)
