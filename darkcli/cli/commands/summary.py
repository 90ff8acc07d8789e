from __future__ import annotations

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.shared import examples, format_option, layers_option
from darkcli.cli.render.output import echo, echo_json
from darkcli.cli.render.remarks import remarks_last
from darkcli.cli.render.summary import dot_lines, echo_summary, echo_summary_csv
from darkcli.tools.summary import SORTS


@click.command(
    "summary",
    cls=GroupedCommand,
    epilog=examples(
        "summary yolov4-tiny.cfg",
        "summary yolov3.cfg --size 608 --sort flops --top 10",
        "summary yolov4.cfg --gpu 8GB",
        "summary yolov4.cfg --format dot | dot -Tsvg > yolov4.svg",
    ),
)
@model_options("weights", fallback=True)
@layers_option
@click.option("--sort", type=click.Choice(list(SORTS)), help="Largest first. Default: index.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="The first N; by FLOPs unless sorted."
)
@click.option("--stride", is_flag=True, help="Add each layer's stride, in input pixels.")
@click.option("--receptive-field", is_flag=True, help="Add how many input pixels each layer sees.")
@click.option("--gpu", metavar="SIZE", help="Say whether training fits a card, such as 8GB.")
@format_option("csv", "dot")
def command(
    given: ModelArguments,
    layers: str | None,
    sort: str | None,
    top: int | None,
    stride: bool,
    receptive_field: bool,
    gpu: str | None,
    form: str,
) -> None:
    """Show a network's shapes, parameters, FLOPs and the GPU memory of training.

    Totals always cover the whole network. Given weights, it says whether their size fits.
    """
    if gpu is not None and form in ("csv", "dot"):
        raise click.UsageError(f"--format {form} has only the layers, so it cannot have --gpu.")
    with remarks_last():
        summary = darkcli.summarize(
            given.cfg_source(),
            given.weights,
            dialect=given.dialect,
            size=given.size,
            layers=layers,
            sort=sort,
            top=top,
            gpu=gpu,
        )
        if form == "json":
            echo_json(summary)
        elif form == "csv":
            echo_summary_csv(summary)
        elif form == "dot":
            echo(*dot_lines(summary))
        else:
            echo_summary(summary, stride, receptive_field)
