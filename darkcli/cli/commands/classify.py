from __future__ import annotations

from typing import TYPE_CHECKING

import click

from darkcli.cli.options.inputs import Inputs, list_option
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run, run_options
from darkcli.cli.options.shared import (
    examples,
    fit_option,
    format_option,
    layout_option,
    model_options,
)
from darkcli.cli.render.output import echo_csv, echo_json, say
from darkcli.cli.render.table import echo_table

if TYPE_CHECKING:
    from darkcli.runtime.inputs.feed import Feed


@click.command(
    "classify",
    epilog=examples(
        "classify darknet19.weights dog.jpg --names imagenet.shortnames.list",
        "classify my.cfg pictures/ --top 1 --format csv",
    ),
)
@model_options("weights", "names", "input")
@list_option
@fit_option
@layout_option
@click.option("--top", type=click.IntRange(1), default=5, metavar="N", help="Default: 5 classes.")
@run_options(engines=True)
@format_option("csv")
def command(
    request: Request,
    listing: str | None,
    fit: str | None,
    layout: str | None,
    top: int,
    run: Run,
    form: str,
) -> None:
    """Show the likeliest classes of whole pictures.

    As in Darknet, the alexeyab dialect resizes and crops a picture, and pjreddie letterboxes it.
    """
    from darkcli.predict.classify import classify, require_classifier

    require_classifier(request.network)
    inputs = Inputs(request, listing, fit, layout)
    weights, names = run.weights(request), request.names
    runner = run.open(request, weights, reuse=inputs.reuse)
    inputs.announce_frames(runner)
    if form == "csv":
        echo_csv([["input", "class_id", "name", "confidence"]])

    def work(feed: Feed) -> None:
        best = classify(runner, feed.single()[0], names, top)
        if form == "json":
            found = list(map(vars, best))
            echo_json({"input": feed.name, **request.about(weights), "predictions": found})
        elif form == "csv":
            echo_csv([feed.name, p.class_id, p.name, round(p.confidence, 6)] for p in best)
        else:
            say(feed.name, bold=True)
            rows = ([p.class_id, p.name or "-", f"{p.confidence:.4f}"] for p in best)
            echo_table([">class", "~name", ">confidence"], rows)

    inputs.each(work, form)
