from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from darkcli.cli.app import FOUND
from darkcli.cli.commands.export_onnx import write_onnx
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
from darkcli.cli.options.tolerance import tol_option
from darkcli.cli.render.output import Record, echo_json, note, say
from darkcli.common.memory import require_memory
from darkcli.common.units import bytes_text, plural
from darkcli.darknet.companions import kind_of
from darkcli.darknet.network import Network
from darkcli.darknet.selection import layer_index
from darkcli.errors import DarkcliError

_ONLY_FOR = {
    ".onnx": ("outputs", "batch", "no_verify", "tol", "fit", "layout"),
    ".weights": ("clear_seen",),
}


def _batch(ctx: click.Context, param: click.Parameter, text: str) -> int | None:
    if not re.fullmatch(r"dynamic|[1-9][0-9]{0,5}", text):
        raise click.BadParameter(f"{text!r} is not dynamic or a number from 1 to 999999")
    return None if text == "dynamic" else int(text)


@click.command(
    "export",
    epilog=examples(
        "export yolov4-tiny.weights -o model.onnx",
        "export my.cfg my.weights dog.jpg --size 608x352 --batch dynamic -o model.onnx",
        "export yolov4.weights --until 136 --clear-seen -o yolov4.conv.137",
    ),
)
@model_options("weights", "names", "input")
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="FILE",
    required=True,
    help="Its name picks the form: .onnx, .npz, .weights or .conv.N.",
)
@click.option(
    "--outputs",
    type=click.Choice(["boxes", "raw"]),
    help="boxes and confs (a detector's default), or the last layers as they are.",
)
@click.option(
    "--batch", metavar="N|dynamic", default="1", callback=_batch, help="Samples a run. Default: 1."
)
@until_option
@click.option("--clear-seen", is_flag=True, help="Reset a weights file's count of images seen.")
@click.option("--no-verify", is_flag=True, help="Write the ONNX file without running it.")
@tol_option
@fit_option
@layout_option
@run_options()
@format_option()
def command(
    request: Request,
    output: str,
    until: int | None,
    clear_seen: bool,
    run: Run,
    form: str,
    **onnx_options: Any,
) -> None:
    """Write a model as verified ONNX, named arrays, or a cut weights file.

    An ONNX file is first run in onnxruntime and held against the NumPy engine, layer by layer, on
    noise or on the picture given. If they differ, nothing is written and the status is 1.
    """
    kind = _kind(output, request)
    last = _last_layer(request.network, until, output)
    weights = run.weights(request)
    if kind == ".onnx":
        result, lines = write_onnx(request, run, weights, output, last, **onnx_options)
    else:
        result, lines = _parameters(request, run, weights, output, last, kind, clear_seen)
    written = result.get("difference") is None
    size = os.path.getsize(output) if written else None
    if form == "json":
        about = {"output": output if written else None, "bytes": size, "until": last}
        echo_json({**request.about(weights), **about, **result})
    else:
        heading = f"{output} was not written" if size is None else f"wrote {output}"
        say(heading + ("" if size is None else f" ({bytes_text(size)})"), bold=True)
        for line in lines:
            say(line)
    if not written:
        raise SystemExit(FOUND)


def _kind(output: str, request: Request) -> str:
    """The form that the output's name asks for, once it is clear that the options suit it."""
    kind = ".weights" if kind_of(output) == "weights" else Path(output).suffix.lower()
    if kind not in (".onnx", ".npz", ".weights"):
        hint = "end it in .onnx, .npz, .weights or .conv.N"
        raise DarkcliError("the name does not say what to write", hint=hint, file=output)
    source = click.get_current_context().get_parameter_source
    for wanted, keys in _ONLY_FOR.items():
        given = [key for key in keys if source(key) is ParameterSource.COMMANDLINE]
        if given and kind != wanted:
            flag = "--" + given[0].replace("_", "-")
            raise DarkcliError(f"{flag} is for {wanted} files only", file=output)
    if request.inputs and (kind != ".onnx" or source("no_verify") is ParameterSource.COMMANDLINE):
        message = "an input serves only to verify an ONNX file"
        raise DarkcliError(message, hint="leave it out", file=request.inputs[0])
    return kind


def _last_layer(network: Network, until: int | None, output: str) -> int:
    last = layer_index(network, -1 if until is None else until)
    if found := re.search(r"\.conv\.(\d+)$", output, re.IGNORECASE):
        count = int(found[1])
        if until is None and 0 < count <= len(network.layers):
            last = count - 1
            note(f"stopping after layer {last}, since the name ends in .conv.{count}")
        if count != last + 1:
            message = (
                f"the name says {plural(count, 'layer')}, but layers 0 to {last} are {last + 1}"
            )
            other = f", or use --until {count - 1}" * (0 < count <= len(network.layers))
            raise DarkcliError(message, hint=f"end it in .conv.{last + 1}{other}", file=output)
    return last


def _parameters(
    request: Request,
    run: Run,
    source: Path | int,
    output: str,
    last: int,
    kind: str,
    clear_seen: bool,
) -> tuple[Record, list[str]]:
    from darkcli.runtime.runner import get_weights
    from darkcli.tools.export.parameters import write_arrays, write_weights

    network = request.network
    request.protect(output)
    needed = 4 * network.floats_through(last)
    require_memory(needed, run.settings.max_memory, "reading the weights", network.document.file)
    weights = get_weights(network, source, last)
    if kind == ".npz":
        count = write_arrays(output, weights, request.about(source))
        return {"arrays": count}, [f"{plural(count, 'array')} of layers 0 to {last}"]
    write_weights(output, weights, clear_seen)
    seen = 0 if clear_seen else weights.header.seen
    return {"seen": seen}, [f"layers 0 to {last}, {plural(seen, 'image')} seen"]
