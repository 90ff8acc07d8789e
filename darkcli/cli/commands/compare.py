from __future__ import annotations

import click

import darkcli
from darkcli.cli.app import FOUND
from darkcli.cli.options.inputs import single_input
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.running import run_options
from darkcli.cli.options.shared import (
    PATH,
    examples,
    fit_option,
    format_option,
    layout_option,
    tol_option,
    until_option,
)
from darkcli.cli.render.compare import echo_comparison
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.remarks import remarks_last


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
@click.option(
    "--all", "every_row", is_flag=True, help="List every layer, not only those that matter."
)
@tol_option
@until_option
@fit_option
@layout_option
@run_options()
@format_option()
def command(
    given: ModelArguments,
    against: str,
    every_row: bool,
    tol: float,
    until: int | None,
    fit: str | None,
    layout: str | None,
    form: str,
) -> None:
    """Find the first layer at which a port departs from the network.

    The port's tensors, CHW or HWC, are matched to layers by name, or else by shape and values. If
    one differs, the usual mistakes are tried to name the cause, and the status is 1.
    """
    model, picture = given.load(), single_input(given, "compare")
    with remarks_last():
        result = darkcli.compare(
            model, picture, against, tol=tol, until=until, fit=fit, layout=layout
        )
        if form == "json":
            echo_json(result)
        else:
            echo_comparison(result, every_row)
    if result.first_divergence is not None:
        raise SystemExit(FOUND)
