from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import click

import darkcli
from darkcli.cli.app import FAILED
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.shared import (
    FILE,
    Probability,
    examples,
    format_option,
    layers_option,
    overwrite_option,
)
from darkcli.cli.render.output import echo, echo_json
from darkcli.cli.render.remarks import remarks_last, show_error
from darkcli.cli.render.weights import echo_weights, echo_weights_csv
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.locate import ModelFiles


@click.command(
    "weights",
    cls=GroupedCommand,
    epilog=examples(
        "weights backup/my_last.weights",
        "weights my.cfg my.weights --layers 0-10",
        "weights my.cfg backup/*.weights --format csv",
        "weights my.cfg my.weights --small 0.05 --json",
    ),
)
@model_options("weights", many_weights=True)
@layers_option
@click.option(
    "--small",
    type=Probability(),
    default=0.01,
    metavar="X",
    help="Batch-norm scales below this count as near zero. Default: 0.01.",
)
@click.option("--filters", type=FILE, metavar="OUT.png", help="Draw the first layer's kernels.")
@overwrite_option
@format_option("csv")
def command(
    given: ModelArguments,
    layers: str | None,
    small: float,
    filters: str | None,
    overwrite: bool,
    form: str,
) -> None:
    """Show a weights file's header, and the statistics of each layer.

    min, max, mean and std are those of a layer's weights, without its biases and batch norm. dead
    counts filters whose weights are all below 1e-6, and small counts batch-norm scales near zero.
    Without a cfg it shows the header and the size. Several files are shown in turn, and a bad one
    fails alone.
    """
    if form == "csv" and layers is None:
        layers = "0--1"  # all of them, which needs a cfg
    several = len(given.all_weights) > 1
    if several and filters:
        raise DarkcliError("--filters takes a single weights file", hint="run it once for each")
    cfg, document = given.cfg_source(), None
    if several and cfg:  # it may be a pipe, and its faults are not those of each file
        document = ModelFiles(cfg, dialect=given.dialect, size=given.size).network.document
    shown: list[str] = []

    def show(weights: str | None) -> DarkcliError | None:
        """Returns the misfit, if that is a failure."""
        with remarks_last():
            info = darkcli.inspect_weights(
                document or cfg,
                weights,
                dialect=given.dialect,
                size=given.size,
                layers=layers,
                small=small,
                filters=filters,
                overwrite=overwrite,
            )
            if form == "json":
                echo_json(info)
            elif form == "csv":
                echo_weights_csv(info, heading=not shown)
            else:
                if shown:
                    echo("")
                echo_weights(info, small)
        shown.append(info.weights)
        if info.misfit and given.cfg and not info.backbone:
            return info.misfit
        if info.misfit:
            warn(info.misfit.headline)
        return None

    if several:
        _show_each(given.all_weights, show, form)
    elif misfit := show(given.weights):
        raise misfit


def _show_each(names: Sequence[str], show: Callable[[str], DarkcliError | None], form: str) -> None:
    failures = 0
    for name in names:
        try:
            failure = show(name)
        except DarkcliError as error:
            own = error.file is not None and Path(error.file) == Path(name)
            message = error.message if own else error.headline
            failure = DarkcliError(message, hint=error.hint, file=name)
            if form == "json":
                echo_json({"weights": str(Path(name)), "error": message})
        if failure:
            failures += 1
            show_error(failure)
    if failures:
        note(f"{failures} of {len(names)} files failed")
        raise SystemExit(FAILED)
