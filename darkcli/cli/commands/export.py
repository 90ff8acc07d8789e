from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

import darkcli
from darkcli.cli.app import FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import single_input
from darkcli.cli.options.model import (
    Labelled,
    ModelArguments,
    labelled_options,
    model_options,
    run_options,
)
from darkcli.cli.options.shared import (
    PATH,
    Probability,
    Threshold,
    agnostic_nms_option,
    examples,
    fit_option,
    format_option,
    layout_option,
    max_drop_option,
    overwrite_option,
    tol_option,
    until_option,
)
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import remarks_last
from darkcli.errors import DarkcliError


def _batch(ctx: click.Context, param: click.Parameter, text: str) -> int | str:
    if not re.fullmatch(r"dynamic|[1-9][0-9]{0,5}", text):
        raise click.BadParameter(f"{text!r} is not dynamic or a number from 1 to 999999")
    return text if text == "dynamic" else int(text)


@click.command(
    "export",
    cls=GroupedCommand,
    epilog=examples(
        "export yolov4-tiny.weights -o model.onnx",
        "export my.weights --precision fp16 -o model.tflite",
        "export my.cfg my.weights dog.jpg --size 608x352 --batch dynamic -o model.onnx",
        "export my.weights --precision int8 --calibrate obj.data -o small.onnx",
        "export my.weights --for frigate -o model.onnx",
        "export my.cfg parameters.npz -o my.weights",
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
    help="Its name picks the form: .onnx, .tflite, .param (ncnn), .npz, .weights or .conv.N.",
)
@click.option(
    "--outputs",
    type=click.Choice(["boxes", "ultralytics", "detections", "raw"]),
    help="boxes and confs (a detector's default in ONNX), Ultralytics' one table (in TFLite and "
    "ncnn), detections after NMS (ONNX only), or the last layers as they are.",
)
@click.option(
    "--thresh",
    type=Threshold(),
    metavar="P",
    help="Of --outputs detections; or by class: dog=0.4,cat=0.6,0.3. Default: 0.25.",
)
@click.option(
    "--nms", type=Probability(), metavar="IOU", help="Of --outputs detections. Default: 0.45."
)
@agnostic_nms_option
@click.option(
    "--for",
    "target",
    type=click.Choice(["frigate", "tensorrt"]),
    help="Write ONNX as this program takes it: for Frigate with its labels and config, and for "
    "TensorRT with symmetric int8.",
)
@click.option(
    "--batch", metavar="N|dynamic", default="1", callback=_batch, help="Samples a run. Default: 1."
)
@click.option(
    "--input-name",
    metavar="NAME",
    help="Of the model's input. Default: input. With Ultralytics' outputs, as in its files.",
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "int8", "integer"]),
    help="Of the model's numbers. integer is a TFLite file that is integer throughout, for NPUs. "
    "Default: fp32.",
)
@click.option(
    "--calibrate",
    type=PATH,
    metavar="PICTURES",
    multiple=True,
    help="A .data file, folder, list or video, to calibrate and verify on. Labels are optional.",
)
@labelled_options
@click.option(
    "--keep-float",
    metavar="LAYERS",
    help="Leave these in float32, such as 0-3,12 or none. Default: the most sensitive.",
)
@max_drop_option
@until_option
@click.option("--clear-seen", is_flag=True, help="Reset a weights file's count of images seen.")
@click.option("--no-verify", is_flag=True, help="Write the model without running it.")
@tol_option
@fit_option
@layout_option
@overwrite_option
@run_options()
@format_option()
def command(
    given: ModelArguments,
    calibrate: Sequence[str],
    labelled: Labelled,
    no_verify: bool,
    form: str,
    **options: Any,
) -> None:
    """Write verified ONNX, TFLite or ncnn, named arrays, or a cut weights file.

    A model is first run in its own runtime and held against the NumPy engine, layer by layer, on
    noise or on the picture given. If they differ, nothing is written and the status is 1.

    With --calibrate, an fp16 or int8 file must also find what the float model finds, on pictures
    that calibration did not see: a .data file's valid list, or else a third that is held out.
    """
    from darkcli.cli.render.export import echo_export
    from darkcli.model import as_darknet

    several = len(given.inputs) > 1 or any(map(os.path.isdir, given.inputs))
    if several and (options["precision"] or options["outputs"] == "detections"):
        hint = "give it their folder, a list of them, or a .data file"
        raise DarkcliError("only --calibrate takes several pictures", hint=hint)
    model = as_darknet(given.load())
    if several:  # a project's folder does not say which of its weights to export
        model.require_weights()
    pictures = [*calibrate, *filter(None, [labelled.listing])]
    for name in ("batch", "tol"):  # the library refuses them for weights and arrays
        if click.get_current_context().get_parameter_source(name) is ParameterSource.DEFAULT:
            del options[name]
    with remarks_last():
        with progress_bars():
            result = darkcli.export(
                model,
                picture=single_input(given, "export") if given.inputs else None,
                verify=not no_verify,
                calibrate=pictures or None,
                **labelled.options(),
                **options,
            )
        if form == "json":
            echo_json(result)
        else:
            echo_export(result, model.network)
    if result.output is None:
        raise SystemExit(FOUND)
