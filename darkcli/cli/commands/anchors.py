from __future__ import annotations

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import Labelled, ModelArguments, labelled_options, model_options
from darkcli.cli.options.shared import examples, format_option
from darkcli.cli.options.streams import text_source
from darkcli.cli.render.anchors import echo_anchors
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import remarks_last


@click.command(
    "anchors",
    cls=GroupedCommand,
    epilog=examples(
        "anchors .",
        "anchors obj.data my.cfg",
        "anchors obj.data my.cfg --count 9 --size 608x352",
        "anchors photos/ --count 6 --size 416 --json",
    ),
)
@model_options("names", "input")
@labelled_options
@click.option(
    "--count", type=click.IntRange(1), metavar="N", help="Default: as many as the heads use."
)
@format_option()
def command(given: ModelArguments, labelled: Labelled, count: int | None, form: str) -> None:
    """Show how well the anchors fit the labels, and better ones.

    It uses the training pictures, gives the same answer every time, and prints the command that
    puts the new anchors into the cfg. With both --count and --size it needs no cfg.
    """
    with remarks_last():
        with progress_bars():
            fitted = darkcli.fit_anchors(
                labelled.project(given),
                text_source(given.cfg) if given.cfg else None,
                count=count,
                size=given.size,
                split=labelled.split,
                negatives=labelled.negatives,
                dialect=given.dialect,
            )
        if form == "json":
            echo_json(fitted)
        else:
            echo_anchors(fitted, resized=given.size is not None, dialect=given.dialect)
