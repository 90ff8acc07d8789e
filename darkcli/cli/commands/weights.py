from __future__ import annotations

import click

import darkcli
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.shared import (
    FILE,
    Probability,
    examples,
    format_option,
    layers_option,
)
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.remarks import remarks_last
from darkcli.cli.render.weights import echo_weights, echo_weights_csv
from darkcli.errors import warn


@click.command(
    "weights",
    epilog=examples(
        "weights backup/my_last.weights",
        "weights my.cfg my.weights --layers 0-10",
        "weights my.cfg my.weights --small 0.05 --json",
    ),
)
@model_options("weights")
@layers_option
@click.option(
    "--small",
    type=Probability(),
    default=0.01,
    metavar="X",
    help="Batch-norm scales below this count as near zero. Default: 0.01.",
)
@click.option("--filters", type=FILE, metavar="OUT.png", help="Draw the first layer's kernels.")
@format_option("csv")
def command(
    given: ModelArguments, layers: str | None, small: float, filters: str | None, form: str
) -> None:
    """Show a weights file's header, and the statistics of each layer.

    min, max, mean and std are those of a layer's weights, without its biases and batch norm. dead
    counts filters whose weights are all below 1e-6, and small counts batch-norm scales near zero.
    Without a cfg it shows the header and the size.
    """
    if form == "csv" and layers is None:
        layers = "0--1"  # all of them, which needs a cfg
    with remarks_last():
        info = darkcli.inspect_weights(
            given.cfg_source(),
            given.weights,
            dialect=given.dialect,
            size=given.size,
            layers=layers,
            small=small,
            filters=filters,
        )
        if form == "json":
            echo_json(info)
        elif form == "csv":
            echo_weights_csv(info)
        else:
            echo_weights(info, small)
    if info.misfit and given.cfg and not info.backbone:
        raise info.misfit
    if info.misfit:
        warn(info.misfit.headline)
