from __future__ import annotations

from collections.abc import Sequence
from math import prod

import click

from darkcli.cli.options.model import Request
from darkcli.cli.options.shared import examples, format_option, layers_option, model_options
from darkcli.cli.render.output import (
    Record,
    echo,
    echo_csv,
    echo_json,
    note,
    percent,
    say,
    short_type,
    warning,
)
from darkcli.cli.render.table import echo_table
from darkcli.common.files import reading
from darkcli.common.units import bytes_text, plural
from darkcli.darknet.network import Network
from darkcli.darknet.selection import select_layers
from darkcli.tools.summary.figures import summarize

_SORTS = {
    "index": lambda layer: layer["index"],
    "params": lambda layer: -layer["params"],
    "flops": lambda layer: -layer["flops"],
    "memory": lambda layer: -prod(layer["output"]),
}


@click.command(
    "summary",
    epilog=examples(
        "summary yolov4-tiny.cfg",
        "summary yolov3.cfg --size 608 --sort flops --top 10",
        "summary yolov4.cfg --format dot | dot -Tsvg > yolov4.svg",
    ),
)
@model_options("weights", fallback=True)
@layers_option
@click.option("--sort", type=click.Choice(list(_SORTS)), help="Largest first. Default: index.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="The first N; by FLOPs unless sorted."
)
@click.option("--stride", is_flag=True, help="Add each layer's stride, in input pixels.")
@click.option("--receptive-field", is_flag=True, help="Add how many input pixels each layer sees.")
@format_option("csv", "dot")
def command(
    request: Request,
    layers: str | None,
    sort: str | None,
    top: int | None,
    stride: bool,
    receptive_field: bool,
    form: str,
) -> None:
    """Show a network's shapes, parameters, FLOPs and memory.

    Totals always cover the whole network. Given weights, it says whether their size fits.
    """
    network = request.network
    weights = request.weights if "weights" in request.given else None
    if weights:
        _compare_size(network, str(weights))
    summary = summarize(network)
    rows = [summary["layers"][index] for index in select_layers(network, layers)]
    rows = sorted(rows, key=_SORTS[sort or ("flops" if top else "index")])[:top]
    if form == "json":
        echo_json({**request.about(weights), **summary, "layers": rows})
    elif form == "csv":
        _echo_csv(rows)
    elif form == "dot":
        from darkcli.tools.summary.dot import dot_lines

        echo(*dot_lines(summary, rows))
    else:
        say(f"{network.document.file}: input {network.input_shape} (CxHxW)", bold=True)
        _echo_layers(rows, summary["flops"], ["stride"] * stride + ["field"] * receptive_field)
        _echo_totals(summary)
    for fault in (
        *request.draft.run_faults,
        *(f for h in network.heads for f in h.decoding_faults()),
    ):
        warning(network.error(fault).headline)


def _compare_size(network: Network, path: str) -> None:
    from darkcli.darknet.weights.header import read_header
    from darkcli.darknet.weights.misfit import explain_misfit

    with reading(path) as file:
        misfit = explain_misfit(network, *read_header(file, path, network.dialect))
    if misfit:
        warning(f"{path} does not fit: {misfit.message}")
    else:
        note(f"{path} has the right size")


def _pair(values: Sequence[float]) -> str:
    return "x".join(map(str, values[:1] if values[0] == values[1] else values))


def _echo_layers(rows: Sequence[Record], flops: int, extras: Sequence[str]) -> None:
    headings = [">#", "type", "~from", "~kernel", ">CxHxW", ">params", ">MFLOPs", ">share"]
    fields = [{"stride": "stride", "field": "receptive_field"}[extra] for extra in extras]
    cells = (
        [
            row["index"],
            short_type(row["type"]),
            ",".join(map(str, row["sources"])) or "-",
            row["detail"] or "-",
            row["output"],
            f"{row['params']:,}" if row["params"] else "-",
            f"{row['flops'] / 1e6:,.{1 if flops > 1e9 else 3}f}" if row["flops"] else "-",
            percent(row["flops"] / flops) if row["flops"] else "-",
            *(_pair(row[field]) for field in fields),
        ]
        for row in rows
    )
    echo_table([*headings, *(f">{extra}" for extra in extras)], cells)


def _echo_totals(summary: Record) -> None:
    if summary["heads"]:
        echo("")
        echo_table(
            [">#", "head", ">classes", ">grid HxW", ">stride", "~anchors WxH"],
            (
                [
                    head["index"],
                    head["type"],
                    head["classes"],
                    "{}x{}".format(*head["grid"]),
                    _pair(head["stride"]),
                    " ".join(f"{w:g}x{h:g}" for w, h in head["anchors"]) or "-",
                ]
                for head in summary["heads"]
            ),
        )
    size, flops = summary["weights_bytes"], summary["flops"]
    total, peak = (bytes_text(summary[f"{key}activation_bytes"]) for key in ("", "peak_"))
    echo(
        "",
        f"Parameters    {summary['params']:,} in {plural(len(summary['layers']), 'layer')}",
        f"Operations    {flops / 1e9:,.3f} BFLOPs ({flops:,})",
        f"Weights file  {bytes_text(size)} ({size:,} bytes)",
        f"Activations   {total} in all, {peak} at once",
    )


def _echo_csv(rows: Sequence[Record]) -> None:
    heading = "index type line sources detail channels height width params flops"
    heading += " stride_y stride_x receptive_field_y receptive_field_x"
    echo_csv([heading.split()])
    echo_csv(
        [
            *(row[key] for key in ("index", "type", "line")),
            " ".join(map(str, row["sources"])),
            row["detail"],
            *row["output"],
            *(row[key] for key in ("params", "flops")),
            *row["stride"],
            *row["receptive_field"],
        ]
        for row in rows
    )
