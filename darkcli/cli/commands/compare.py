from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isfinite

import click

from darkcli.cli.app import FOUND
from darkcli.cli.options.inputs import single_feed
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run, run_options
from darkcli.cli.options.shared import (
    PATH,
    examples,
    fit_option,
    format_option,
    layout_option,
    model_options,
    until_option,
)
from darkcli.cli.options.tolerance import error_text, tol_option
from darkcli.cli.render.output import Record, echo, echo_json, layer_text, say, short_type, warning
from darkcli.cli.render.table import echo_table
from darkcli.common.units import plural
from darkcli.darknet.network import Network
from darkcli.darknet.selection import layer_index
from darkcli.darknet.shape import dims

_NAMES_SHOWN = 8
_ROUNDING = 1e-2


@click.command(
    "compare",
    epilog=examples(
        "compare yolov3.weights dog.jpg --against port.onnx",
        "compare my.cfg my.weights image.npy --against dumps/ --tol 1e-2",
    ),
)
@model_options("weights", "input")
@click.option(
    "--against",
    type=PATH,
    metavar="PORT",
    required=True,
    help="An .onnx file, an .npz, or a folder of .npy files.",
)
@tol_option
@until_option
@fit_option
@layout_option
@run_options()
@format_option()
def command(
    request: Request,
    against: str,
    tol: float,
    until: int | None,
    fit: str | None,
    layout: str | None,
    run: Run,
    form: str,
) -> None:
    """Find the first layer at which a port departs from the network.

    The port's tensors, CHW or HWC, are matched to layers by name, or else by shape and values. If
    one differs, the usual mistakes are tried to name the cause, and the status is 1.
    """
    from threadpoolctl import threadpool_limits

    from darkcli.tools.compare.report import compare

    network = request.network
    last = None if until is None else layer_index(network, until)
    feed, weights = single_feed(request, "compare", fit, layout), run.weights(request)
    with threadpool_limits(run.settings.threads):
        result = compare(
            network, weights, feed, against, tol=tol, until=last, settings=run.settings
        )
    if form == "json":
        echo_json({"input": feed.name, "against": against, **request.about(weights), **result})
    else:
        _table(result)
        for line in _unmatched(result):
            say(line)
        verdict, *details = _verdict(network, result)
        say(verdict, bold=True, fg="green" if result["first_divergence"] is None else "red")
        for line in details:
            say(line)
    if result["first_divergence"] is not None:
        raise SystemExit(FOUND)
    if unchecked := result["unchecked_layers"]:
        warning(f"no matched tensor depends on these, so they are unchecked: {_layers(unchecked)}")


def _table(result: Record) -> None:
    def row(identity: Sequence[object], error: float | None, tensor: str) -> list[object]:
        if error is None:
            return [*identity, "-", "", ""]
        return [*identity, error_text(error), "!" * (error > result["tol"]), tensor]

    rows = [row(["", "input", "", ""], result["input_error"], "input")]
    rows *= result["input_error"] is not None
    for layer in result["layers"]:
        kind = short_type(layer["type"])
        tensor = (layer["tensor"] or "") + " (HWC)" * (layer["layout"] == "hwc")
        rows.append(
            row([layer["index"], kind, layer["line"], layer["output"]], layer["error"], tensor)
        )
    rows += [row(["", "decoded", "", ""], r["error"], r["name"]) for r in result["outputs"]]
    echo_table([">#", "type", ">line", ">CxHxW", ">error", "", "~port's tensor"], rows)
    echo("")


def _layers(indices: Sequence[int]) -> str:
    runs = ([i for _, i in run] for _, run in groupby(enumerate(indices), lambda p: p[1] - p[0]))
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"layers {ranges}" if indices[1:] else f"layer {ranges}"


def _unmatched(result: Record) -> Iterator[str]:
    if layers := result["unmatched_layers"]:
        yield f"no tensor matches {_layers(layers)}"
    if names := result["unmatched_tensors"]:
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        yield f"no layer matches {plural(len(names), 'tensor')}: {shown}"


def _verdict(network: Network, result: Record) -> Iterator[str]:
    first, tol = result["first_divergence"], result["tol"]
    matched = [row for row in result["layers"] if row["tensor"] is not None]
    if first is None:
        worst = error_text(max(row["error"] for row in matched + result["outputs"]))
        count = f"{len(matched):,} of {plural(len(result['layers']), 'layer')}"
        yield f"no divergence in {count}: worst error {worst} (tolerance {tol:g})"
        return
    yield f"first divergence: {layer_text(network, first)}"
    row = result["layers"][first]
    if first in result["unchecked_layers"]:
        yield f"the port goes on from here, but without a tensor of {row['output']}"
        yield "check its padding, stride and number of filters"
        return
    if row["tensor"] is None or row["error"] <= tol:
        wrong = " and ".join(r["name"] for r in result["outputs"] if r["error"] > tol)
        yield f"the decoded {wrong} differ, although no matched layer does"
        yield "check the port's anchors, mask, scale_x_y and new_coords"
        return
    if row["layout"] is None:
        yield f"the port's {row['tensor']} is {dims(row['tensor_shape'])}, not {row['output']}"
    elif not isfinite(row["error"]):
        yield "NaN or infinity is in only one of the two"
    else:
        yield f"error {error_text(row['error'])}, over the tolerance of {tol:g}"
    start = max((r["index"] for r in matched if r["index"] < first), default=-1) + 1
    if start < first:
        yield f"it may begin earlier, since nothing matches {_layers(range(start, first))}"
    yield from _causes(network, result)
    if not result["causes"] and max(r["error"] for r in matched) < _ROUNDING:
        yield f"every error is below {_ROUNDING:g}, as with float16 or TF32; if so, raise --tol"


def _causes(network: Network, result: Record) -> Iterator[str]:
    for cause in result["causes"]:
        label = "likely cause" if cause["layer"] == result["first_divergence"] else "further cause"
        where = f" (from layer {cause['from_layer']} on)" * bool(cause["from_layer"])
        yield f"{label}{where}: {cause['message']}"
    if not result["causes"]:
        yield "none of the usual mistakes explains it"
    elif result["unexplained"] is None:
        yield "that accounts for every matched layer"
    else:
        yield f"that leaves a divergence at {layer_text(network, result['unexplained'])}"
