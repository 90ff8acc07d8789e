from __future__ import annotations

from typing import Any

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import single_input
from darkcli.cli.options.model import ModelArguments, model_options, run_options
from darkcli.cli.options.shared import (
    FILE,
    NPY,
    NPZ,
    examples,
    fit_option,
    format_option,
    layers_option,
    layout_option,
    overwrite_option,
)
from darkcli.cli.options.streams import destination
from darkcli.cli.render.explain import echo_gradients
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.remarks import remarks_last


@click.command(
    "backward",
    cls=GroupedCommand,
    epilog=examples(
        "backward yolov4-tiny.weights dog.jpg --class dog --heatmap dog-heat.png",
        "backward my.cfg image.npy --layer 12 --channel 3 -o gradient.npy",
    ),
)
@model_options("weights", "names", "input")
@fit_option
@layout_option
@click.option("--class", "wanted", metavar="NAME|ID", help="Target: its score, or its best box.")
@click.option("--layer", type=int, metavar="N", help="Target: the mean of this layer's output.")
@click.option("--channel", type=click.IntRange(0), metavar="C", help="Only this channel of it.")
@layers_option
@click.option("--dump", type=NPZ, metavar="OUT.npz", help="Save the shown gradients.")
@click.option("-o", "--output", type=NPY, metavar="OUT.npy", help="Save the input's gradient.")
@click.option("--heatmap", type=FILE, metavar="OUT.png", help="Draw what the target depends on.")
@click.option(
    "--method",
    type=click.Choice(["gradient", "gradcam", "layercam"]),
    help="Of the heatmap. Default: layercam.",
)
@click.option("--heatmap-layers", metavar="LAYERS", help="Make the heatmap from these layers.")
@overwrite_option
@run_options()
@format_option()
def command(
    given: ModelArguments, wanted: str | None, output: str | None, form: str, **options: Any
) -> None:
    """Show the gradient of a prediction at each layer, or as a heatmap.

    The target is the top prediction, unless --class or --layer chooses another. Without weights,
    it shows what random ones give.
    """
    target, model = destination(output, form) if output else None, given.load()
    with remarks_last():
        picture = single_input(given, "backward")
        result = darkcli.backward(model, picture, wanted, output=target, **options)
        if form == "json":
            echo_json(result)
        elif output != "-":
            echo_gradients(result)
