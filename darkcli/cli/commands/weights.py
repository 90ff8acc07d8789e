from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from darkcli.cli.options.model import Request
from darkcli.cli.options.shared import (
    FILE,
    Share,
    examples,
    format_option,
    layers_option,
    model_options,
)
from darkcli.cli.render.output import (
    Record,
    echo,
    echo_csv,
    echo_json,
    note,
    number,
    say,
    short_type,
    warning,
)
from darkcli.cli.render.table import echo_table
from darkcli.common.files import reading
from darkcli.common.units import bytes_text, plural
from darkcli.darknet.dialects import ALEXEYAB, DIALECTS
from darkcli.darknet.network import Network
from darkcli.darknet.selection import select_layers
from darkcli.darknet.weights.header import read_header
from darkcli.darknet.weights.misfit import explain_misfit
from darkcli.errors import DarkcliError

_FIGURES = ("min", "max", "mean", "std")
_TALLIES = ("nan", "inf", "dead_filters", "small_scales")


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
    type=Share(),
    default=0.01,
    metavar="X",
    help="Batch-norm scales below this count as near zero. Default: 0.01.",
)
@click.option("--filters", type=FILE, metavar="OUT.png", help="Draw the first layer's kernels.")
@format_option("csv")
def command(
    request: Request, layers: str | None, small: float, filters: str | None, form: str
) -> None:
    """Show a weights file's header, and the statistics of each layer.

    min, max, mean and std are those of a layer's weights, without its biases and batch norm. dead
    counts filters whose weights are all below 1e-6, and small counts batch-norm scales near zero.
    Without a cfg it shows the header and the size.
    """
    if "weights" not in request.given and not request.weights:
        raise DarkcliError("no weights were given", hint="name a .weights file")
    path = Path(request.weights or "")
    network = _network(request, path, needed=layers is not None or form == "csv" or bool(filters))
    if network and filters:
        from darkcli.cli.render.maps import save_filters  # loads NumPy and Pillow

        save_filters(filters, request, path, select_layers(network, layers))
    dialect = network.dialect if network else DIALECTS.get(request.dialect, ALEXEYAB)
    rows: list[Record] = []
    with reading(path) as file:
        header, payload = read_header(file, path, dialect)
        misfit = explain_misfit(network, header, payload) if network else None
        if network:
            from darkcli.runtime.weights.statistics import layer_statistics  # loads NumPy

            chosen = {i for i in select_layers(network, layers) if not misfit or i < misfit.usable}
            rows = list(layer_statistics(file, header, network, chosen, small))
    about = {"cfg": None, "weights": str(path), "dialect": dialect.name}
    record = {
        **(request.about(path) if network else about),
        "bytes": header.size + payload,
        "header_bytes": header.size,
        "version": header.version,
        "seen": header.seen,
        "iterations": network.net.iterations(header.seen) if network else None,
        "values": payload // 4,
        "fits": not misfit if network else None,
        "layers": rows,
    }
    if form == "json":
        echo_json(record)
    elif form == "csv":
        keys = ("index", "type", "offset", "count", *_FIGURES, *_TALLIES)
        echo_csv([keys, *([row[key] for key in keys] for row in rows)])
    else:
        _echo_header(record, network)
        _echo_layers(rows, small)
    if network and misfit:
        message = f"these weights do not fit {network.document.file}: {misfit.message}"
        if "cfg" in request.given and not misfit.backbone:
            raise DarkcliError(message, hint=misfit.hint, file=path)
        warning(f"{path}: {misfit.message if misfit.backbone else message}")


def _network(request: Request, path: Path, needed: bool) -> Network | None:
    """None if no cfg was given and none can be found, since the header can do without."""
    with reading(path):  # so that a missing file is not blamed on the cfg
        pass
    try:
        return request.network
    except DarkcliError as error:
        if needed or "cfg" in request.given:
            raise
        note(f"showing only the header, because {error.headline}")
        return None


def _echo_header(record: Record, network: Network | None) -> None:
    seen = plural(record["seen"], "image")
    if network:
        net = network.net
        seen += f", {plural(record['iterations'], 'iteration')} of {net.images_per_iteration}"
        seen += f" (max_batches={net.max_batches})" * (net.max_batches > 0)
    say(record["weights"], bold=True)
    echo(
        f"Size     {bytes_text(record['bytes'])} ({plural(record['bytes'], 'byte')}), "
        + plural(record["values"], "value"),
        f"Header   version {record['version']}, {record['header_bytes']} bytes",
        f"Seen     {seen}",
    )


def _echo_layers(rows: Sequence[Record], small: float) -> None:
    if not rows:
        return
    echo("")
    headings = ["offset", "values", *_FIGURES, "dead", "small"]
    echo_table(
        [">#", "type", *(f">{heading}" for heading in headings)],
        (
            [
                row["index"],
                short_type(row["type"]),
                row["offset"],
                row["count"],
                *(number(float(f"{row[key]:.3g}")) for key in _FIGURES),
                *("-" if row[key] is None else row[key] for key in _TALLIES[2:]),
            ]
            for row in rows
        ),
    )
    nans, infinite, dead, scales = (sum(row[key] or 0 for row in rows) for key in _TALLIES)
    echo("")
    say(f"{plural(dead, 'dead filter')}, {plural(scales, 'batch-norm scale')} below {small:g}")
    if nans or infinite:
        first = next(row["index"] for row in rows if row["nan"] or row["inf"])
        counts = f"{plural(nans, 'NaN')} and {plural(infinite, 'infinite value')}"
        warning(f"the figures leave out {counts}, the first in layer {first}")
