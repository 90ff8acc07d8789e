from __future__ import annotations

from concurrent.futures import Executor
from functools import partial
from typing import Any

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import (
    frames_option,
    list_option,
    named_inputs,
    recursive_option,
    worker_options,
)
from darkcli.cli.options.model import ModelArguments, model_options, run_options
from darkcli.cli.options.shared import (
    examples,
    fit_option,
    format_option,
    layout_option,
)
from darkcli.cli.render.progress import show_each
from darkcli.darknet.network.purpose import require_classifier


@click.command(
    "classify",
    cls=GroupedCommand,
    epilog=examples(
        "classify darknet19.weights dog.jpg --names imagenet.shortnames.list",
        "classify my.cfg pictures/ --top 1 --format csv",
        "classify my.cfg clip.mp4 --frames ::25 --json",
    ),
)
@model_options("weights", "names", "input")
@list_option
@recursive_option
@frames_option
@fit_option
@layout_option
@click.option("--top", type=click.IntRange(1), default=5, metavar="N", help="Default: 5 classes.")
@run_options(engines=True)
@worker_options
@format_option("csv")
def command(
    given: ModelArguments,
    listing: str | None,
    recursive: bool,
    frames: range | None,
    jobs: int | None,
    executor: Executor | None,
    form: str,
    **options: Any,
) -> None:
    """Show the likeliest classes of whole pictures or video frames.

    As in Darknet, the alexeyab dialect resizes and crops a picture, and pjreddie letterboxes it.
    """
    from darkcli.batch import Workers
    from darkcli.cli.render.detect import echo_classes, echo_heading

    inputs = named_inputs(given, listing, recursive, frames, takes_video=True)
    model = given.load(reuse=inputs.reuse)
    require_classifier(model.network)
    model = model.for_job(inputs.count, executor)
    model.prepare()  # so that nothing is printed for a model that cannot run
    model.names  # noqa: B018 - or whose names do not fit
    if form == "csv":
        echo_heading(inputs.has_frames)
    batch = inputs.run(model, partial(darkcli.classify, **options), Workers(jobs, executor))
    show_each(inputs, batch, lambda found: echo_classes(found, form, inputs.has_frames), form)
