from __future__ import annotations

from collections.abc import Collection
from typing import Any

import click
from click.core import ParameterSource

import darkcli
from darkcli.cli.app import FAILED, FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import named_inputs
from darkcli.cli.options.model import (
    Labelled,
    ModelArguments,
    labelled_options,
    model_options,
    run_options,
)
from darkcli.cli.options.shared import (
    PATH,
    examples,
    fit_option,
    format_option,
    layout_option,
    max_drop_option,
    tol_option,
    until_option,
)
from darkcli.cli.options.streams import input_source, read_once
from darkcli.cli.render.agreement import echo_agreement, echo_worst_pictures
from darkcli.cli.render.compare import echo_comparison
from darkcli.cli.render.output import echo_json, say
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import remarks_last
from darkcli.common.files import File
from darkcli.errors import DarkcliError

_FOR_LAYERS = ("--all", "--tol", "--until")
_FOR_BOXES = (
    "--max-drop",
    "--list",
    "--labels",
    "--split",
    "--negatives",
    "--names",
    "--engine",
    "--provider",
)


@click.command(
    "compare",
    cls=GroupedCommand,
    epilog=examples(
        "compare yolov3.weights dog.jpg --against port.onnx",
        "compare my.cfg my.weights image.npy --against dumps/ --tol 1e-2",
        "compare obj.data my.weights --against int8.onnx --boxes",
    ),
)
@model_options("weights", "names", "input")
@click.option(
    "--against",
    type=PATH,
    metavar="PORT",
    required=True,
    help="An .onnx, .tflite or .param file, an .npz, or a folder of .npy files.",
)
@click.option(
    "--all", "every_row", is_flag=True, help="List every layer, not only those that matter."
)
@tol_option
@until_option
@click.option(
    "--boxes", is_flag=True, help="Judge the port by its predictions on many pictures instead."
)
@max_drop_option
@labelled_options
@fit_option
@layout_option
@run_options(engines=True)
@format_option()
def command(
    given: ModelArguments,
    labelled: Labelled,
    against: str,
    every_row: bool,
    tol: float,
    until: int | None,
    boxes: bool,
    max_drop: float | None,
    form: str,
    **reading: Any,
) -> None:
    """Find the first layer at which a port departs from the network.

    The port's tensors, CHW or HWC, are matched to layers by name, or else by shape and values. If
    one differs, the usual mistakes are tried to name the cause, and the status is 1.

    With --boxes, both run on many pictures, which need no labels. The status is 1 if the port loses
    too much of what the model finds. That is the test for a quantised port.
    """
    if boxes:
        _refuse(_FOR_LAYERS, "is for layers, not for --boxes", "leave out one of the two")
        reading.update(labelled.options(), max_drop=max_drop)
        _by_predictions(given, labelled, against, form, reading)
        return
    _refuse(_FOR_BOXES, "goes with --boxes", "add --boxes, or leave it out")
    model, picture = given.load(), _single_picture(given)
    with remarks_last():
        result = darkcli.compare(model, picture, against, tol=tol, until=until, **reading)
        if form == "json":
            echo_json(result)
        else:
            echo_comparison(result, every_row)
    if result.first_divergence is not None:
        raise SystemExit(FOUND)


def _refuse(flags: Collection[str], why: str, hint: str) -> None:
    context = click.get_current_context()
    for param in context.command.params:
        typed = context.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE
        if typed and param.opts[0] in flags:
            raise DarkcliError(f"{param.opts[0]} {why}", hint=hint)


def _single_picture(given: ModelArguments) -> File:
    hint = "name one picture, or add --boxes to judge the port by its predictions on many"
    if unused := given.data or given.names:
        raise DarkcliError("a comparison of layers has no use for this", hint=hint, file=unused)
    if not given.inputs:
        raise DarkcliError("no input was given", hint=hint)
    first, *others = named_inputs(given).known
    if others:
        raise DarkcliError("compare takes a single input", hint=hint)
    return input_source(first)


def _by_predictions(
    given: ModelArguments, labelled: Labelled, against: str, form: str, options: dict[str, Any]
) -> None:
    if not (given.inputs or given.data or labelled.listing):
        hint = "name pictures, a folder of them, a .data file, or a list with --list"
        raise DarkcliError("no pictures were given", hint=hint)
    read_once(given.cfg, *given.inputs)
    model, named = given.load(reuse=True), labelled.source(given)
    pictures = [input_source(name) for name in ([named] if isinstance(named, str) else named)]
    with remarks_last():
        with progress_bars():
            result = darkcli.compare(model, pictures, against, boxes=True, **options)
        if form == "json":
            echo_json(result)
        else:
            echo_worst_pictures(result)
            say(f"read {result.reading}", style="dim")
            echo_agreement(result)
    if result.failed or not result.passed:
        raise SystemExit(FAILED if result.failed else FOUND)
