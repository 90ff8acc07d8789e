from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.shared import (
    FILE,
    FOLDER,
    examples,
    format_option,
    max_memory_option,
    overwrite_option,
)
from darkcli.cli.render.output import echo_json, echo_patch
from darkcli.cli.render.remarks import remarks_last
from darkcli.project.names import MOST_CLASSES


@click.command(
    "retarget",
    cls=GroupedCommand,
    epilog=examples(
        "retarget yolov4-tiny.weights --keep bicycle,car,dog -o street",
        "retarget yolov4-tiny.weights --to pets.names --name pets -o training",
        "retarget yolov4.cfg yolov4.conv.137 --to cat,dog --complete -o pets",
        "retarget yolov3.cfg --size 608 --set 12.activation=mish -o new",
    ),
)
@model_options("weights", "names")
@click.option("--keep", metavar="CLASSES", help="Keep only these, such as car,dog or 2,16.")
@click.option(
    "--to",
    type=FILE,
    metavar="CLASSES",
    help="Prepare to train for these: a names file, or cat,dog.",
)
@click.option(
    "--classes",
    "count",
    type=click.IntRange(1, MOST_CLASSES),
    metavar="N",
    help="Prepare to train for N new classes.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="LAYERS.KEY=VALUE",
    help="Set an option of net or of some layers; no VALUE deletes it. May be repeated.",
)
@click.option(
    "--complete", is_flag=True, help="Make whole weights of a backbone, as the hank-ai fork needs."
)
@click.option("-o", "--output", type=FOLDER, metavar="DIR", required=True, help="The new model.")
@click.option("--name", metavar="STEM", help="Name the files so. Default: like the cfg.")
@click.option("--no-weights", is_flag=True, help="Leave out the weights that lie beside the cfg.")
@overwrite_option
@max_memory_option
@format_option()
def command(
    given: ModelArguments,
    keep: str | None,
    to: str | None,
    count: int | None,
    settings: Sequence[str],
    complete: bool,
    output: str,
    name: str | None,
    no_weights: bool,
    overwrite: bool,
    form: str,
) -> None:
    """Write the same model for other classes, or with other settings.

    The cfg, weights and names that it writes agree with each other. With --keep the model works at
    once. With --to or --classes it is ready to be trained, from all the weights that still apply.
    A .data file that is given is written anew too. It prints what changed in the cfg.
    """
    if no_weights and given.weights:
        raise click.UsageError("--no-weights contradicts the weights.")
    model = replace(given, size=None).load()  # the size is an edit here
    with remarks_last():
        result = darkcli.retarget(
            model,
            output,
            keep=keep,
            to=to,
            classes=count,
            size=given.size,
            set=settings,
            name=name,
            weights=not no_weights,
            complete=complete,
            data=given.data,
            overwrite=overwrite,
        )
        if form == "json":
            echo_json(result)
        else:
            echo_patch(result.diff.split("\n")[:-1])
