from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import click

import darkcli
from darkcli.cli.app import FAILED
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import single_input, worker_options
from darkcli.cli.options.model import (
    Labelled,
    ModelArguments,
    labelled_options,
    model_options,
    run_options,
)
from darkcli.cli.options.scoring import (
    checkpoint_options,
    scored_files,
    scoring_options,
)
from darkcli.cli.options.shared import (
    FILE,
    HTML,
    examples,
    fit_option,
    layout_option,
    overwrite_option,
    tile_option,
)
from darkcli.cli.options.streams import destination
from darkcli.cli.render.progress import progress_bars
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import file_type


@click.command(
    "report",
    cls=GroupedCommand,
    epilog=examples(
        "report . -o report.html",
        "report yolov4.cfg -o report.html",
        "report my.cfg my_best.weights my.names dog.jpg -o report.html",
        "report my.cfg my_last.weights train.log -o report.html",
        "report --eval obj.data my.cfg backup/ -o report.html",
        "report --eval my.weights val2017/ --labels instances.json dog.jpg -o report.html",
    ),
)
@checkpoint_options
@model_options("names", "input", size=False)
@click.option("-o", "--output", type=HTML, required=True, metavar="OUT.html", help="The page.")
@click.option("--log", type=FILE, metavar="FILE", help="The training log, under any name.")
@fit_option
@layout_option
@click.option(
    "--eval", "scored", is_flag=True, help="Also score it on labelled pictures, as `eval` does."
)
@labelled_options
@tile_option
@scoring_options
@overwrite_option
@run_options(engines=True)
@worker_options
def command(
    given: ModelArguments,
    checkpoints: list[str],
    sizes: list[tuple[int, int]],
    labelled: Labelled,
    output: str,
    scored: bool,
    log: str | None,
    **options: Any,
) -> None:
    """Write one self-contained HTML page about a model.

    It has the layer graph, the costs, check's findings, the weights, the learning rate and the
    anchors. With a picture, also its predictions, heatmaps and feature maps. Without weights, it
    shows what random ones give. With a training log, also the curves of the loss and the mAP.

    With --eval and labelled pictures, it starts with the scores, the threshold to use, the errors
    and the worst pictures. Of several checkpoints it shows the ranking, and then the best one.
    A project's folder is scored without --eval, if it has weights and labelled pictures, and its
    newest log is read.
    """
    from darkcli.project.logs import find_logs
    from darkcli.tools.evaluate.pictures import has_labels

    options.update(labelled.options())
    logs = [*filter(_is_log, given.inputs), *filter(None, [log])]
    if len(logs) > 1:
        hint = "name one; `darkcli log` sets several side by side"
        raise DarkcliError(f"{len(logs)} logs were given", hint=hint)
    given = replace(given, inputs=[name for name in given.inputs if name not in logs])
    # One picture beside a .data file, a list or a folder is to be shown, and not to be scored.
    single = list(filter(_is_one_input, given.inputs))
    shown = single if len(single) == 1 else []
    files = scored_files(given, checkpoints, sizes, labelled, shown)
    given, project = files.given, files.project
    if project and project.folder and not logs:
        logs = find_logs(project.folder)
    options["log"] = next(iter(logs), None)
    if scored or (project and files.checkpoints and has_labels(project)):
        others = [name for name in given.inputs if name not in shown]
        if not (others or given.data or labelled.listing or file_type(labelled.labels) == "json"):
            shown, others = [], given.inputs
        options["dataset"] = files._replace(given=replace(given, inputs=others)).source(labelled)
        model = files.first_model()
        if files.several:
            options.update(checkpoints=files.checkpoints or None, sizes=sizes)
    else:
        if labelled.listing:
            raise DarkcliError("--list is for scoring, which needs --eval", hint="leave it out")
        if len(checkpoints if project else files.checkpoints) > 1:
            hint = "name one, or rank them with --eval and labelled pictures"
            raise DarkcliError(f"{len(files.checkpoints)} checkpoints were given", hint=hint)
        shown = [name for name in given.inputs if not project or name != project.folder]
        weights, size = next(reversed(files.checkpoints), None), next(reversed(sizes), None)
        if len(files.checkpoints) > 1:
            note(f"using {weights}, since there are no labelled pictures to rank them by")
        model = replace(given, weights=weights, size=size).load()
    picture = single_input(replace(given, inputs=shown), "report") if shown else None
    with progress_bars():
        written = darkcli.report(model, destination(output), picture, data=given.data, **options)
    if written.failures:
        raise SystemExit(FAILED)


def _is_log(name: str) -> bool:
    from darkcli.project.logs import find_logs

    if file_type(name) not in ("text", "unknown") or not os.path.isfile(name):
        return False
    return any(os.path.samefile(name, log) for log in find_logs(os.path.dirname(name)))


def _is_one_input(name: str) -> bool:
    """By its name: a picture or an array, and not a folder or a list of them."""
    return name == "-" or (file_type(name) in ("picture", "array") and not os.path.isdir(name))
