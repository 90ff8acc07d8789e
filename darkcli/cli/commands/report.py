from __future__ import annotations

import click

import darkcli
from darkcli.cli.options.inputs import single_input
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.running import run_options
from darkcli.cli.options.shared import (
    HTML,
    examples,
    fit_option,
    layout_option,
)
from darkcli.cli.options.streams import destination


@click.command(
    "report",
    epilog=examples(
        "report yolov4.cfg -o report.html",
        "report my.cfg my_best.weights my.names dog.jpg -o report.html",
    ),
)
@model_options("weights", "names", "input")
@click.option("-o", "--output", type=HTML, required=True, metavar="OUT.html", help="The page.")
@fit_option
@layout_option
@run_options()
def command(given: ModelArguments, output: str, fit: str | None, layout: str | None) -> None:
    """Write one self-contained HTML page about a model.

    It has the layer graph, the costs, check's findings, the weights, the learning rate and the
    anchors. With a picture, also its predictions, a heatmap and feature maps. Without weights, it
    shows what random ones give.
    """
    picture = single_input(given, "report") if given.inputs else None
    darkcli.report(
        given.load(), destination(output), picture, data=given.data, fit=fit, layout=layout
    )
