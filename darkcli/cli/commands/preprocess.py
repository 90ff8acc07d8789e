from __future__ import annotations

import click

from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import single_input
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.shared import (
    NPY,
    examples,
    fit_option,
    layout_option,
    max_memory_option,
    overwrite_option,
)
from darkcli.cli.options.streams import destination
from darkcli.common.outputs import Outputs
from darkcli.darknet.shape import dims
from darkcli.errors import note


@click.command(
    "preprocess",
    cls=GroupedCommand,
    epilog=examples(
        "preprocess yolov3.cfg dog.jpg -o image.npy",
        "preprocess my.cfg dog.jpg --fit letterbox -o - | darkcli tensor show -",
    ),
)
@model_options("weights", "input")
@fit_option
@layout_option
@click.option(
    "-o", "--output", type=NPY, metavar="OUT.npy", required=True, help="- is standard output."
)
@overwrite_option
@max_memory_option
def command(
    given: ModelArguments, fit: str | None, layout: str | None, output: str, overwrite: bool
) -> None:
    """Save a picture as the exact tensor that the network sees.

    The array is float32, CxHxW, RGB, from 0 to 1.
    """
    from darkcli.tools.tensor.files import write_samples

    model, picture, target = given.load(), single_input(given, "preprocess"), destination(output)
    outputs = Outputs([*model.paths(), picture], overwrite)
    array = model.preprocess(picture, fit=fit, layout=layout)
    write_samples(array, target, outputs)
    if output != "-":
        fit = fit or model.network.default_fit
        note(f"wrote {output}: {dims(array.shape)} float32, fit by {fit}")
