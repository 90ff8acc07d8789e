from __future__ import annotations

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import Labelled, ModelArguments, labelled_options, model_options
from darkcli.cli.options.shared import (
    FOLDER,
    Probability,
    examples,
    format_option,
    overwrite_option,
)
from darkcli.cli.options.streams import text_source
from darkcli.cli.render.dataset import echo_dataset
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import remarks_last


@click.command(
    "dataset",
    cls=GroupedCommand,
    epilog=examples(
        "dataset .",
        "dataset obj.data my.cfg",
        "dataset photos/ --draw drawn/",
        "dataset JPEGImages/ --labels Annotations/ --valid 0.2 -o project",
        "dataset obj.data --split valid --format coco > instances.json",
    ),
)
@model_options("names", "input")
@labelled_options
@click.option(
    "--draw", type=FOLDER, metavar="DIR", help="Save the pictures with their labels drawn."
)
@click.option(
    "-o", "--output", type=FOLDER, metavar="DIR", help="Write a clean Darknet project here."
)
@click.option(
    "--valid", type=Probability(), metavar="FRACTION", help="Set this much aside for validation."
)
@overwrite_option
@format_option("coco")
def command(
    given: ModelArguments,
    labelled: Labelled,
    draw: str | None,
    output: str | None,
    valid: float | None,
    overwrite: bool,
    form: str,
) -> None:
    """Show what labelled pictures hold, draw them, or make a project of them.

    The pictures are those of a .data file, a folder or a list. A folder with a cfg and a .data file
    stands for that project. Labels may be Darknet's, Pascal VOC XML or COCO JSON. With a cfg, it
    adds the boxes' sizes in pixels of the network's input.
    """
    with remarks_last():
        with progress_bars():
            info = darkcli.inspect_dataset(
                labelled.project(given),
                text_source(given.cfg) if given.cfg else None,
                split=labelled.split,
                negatives=labelled.negatives,
                dialect=given.dialect,
                size=given.size,
                draw=draw,
                output=output,
                valid=valid,
                overwrite=overwrite,
            )
            document = info.dataset.to_coco() if form == "coco" else info
        if form == "table":
            echo_dataset(info)
        else:
            echo_json(document)
