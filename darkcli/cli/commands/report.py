from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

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
    nms_options,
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
from darkcli.cli.render.remarks import name_as_typed
from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import is_inside
from darkcli.project.kinds import file_type

if TYPE_CHECKING:
    from darkcli.model.base import Model
    from darkcli.tools.report.folder import ProjectFolder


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
@nms_options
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

    A project's folder stands for all of these, and its page opens with the verdict of `inspect`.
    """
    from darkcli.tools.evaluate.pictures import has_labels

    options.update(labelled.options())
    logs = [*filter(_is_log, given.inputs), *filter(None, [log])]
    if len(logs) > 1:
        hint = "name one; `darkcli log` sets several side by side"
        raise DarkcliError(f"{len(logs)} logs were given", hint=hint)
    given = replace(given, inputs=[name for name in given.inputs if name not in logs])
    options["log"] = next(iter(logs), None)
    # One picture beside a .data file, a list or a folder is to be shown, and not to be scored.
    single = list(filter(_is_one_input, given.inputs))
    shown = single if len(single) == 1 else []
    has_other_labels = labelled.listing or labelled.labels or labelled.negatives
    is_as_found = not (checkpoints or sizes or has_other_labels)
    if is_as_found and (folder := _project_folder(given, shown, scored)):
        _write(folder, output, replace(given, inputs=shown, data=None), options)
        if scored and not folder.ranking:
            raise DarkcliError("nothing could be scored", hint="the page's verdict says why")
        return

    files = scored_files(given, checkpoints, sizes, labelled, shown)
    given, project = files.given, files.project
    if scored or (project and files.checkpoints and has_labels(project)):
        others = [name for name in given.inputs if name not in shown]
        is_export = file_type(labelled.labels) in ("json", "xml")  # which names its own pictures
        if not (others or given.data or labelled.listing or is_export):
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
    _write(model, output, replace(given, inputs=shown), options)


def _write(
    model: Model | ProjectFolder, output: str, given: ModelArguments, options: dict[str, Any]
) -> None:
    picture = single_input(given, "report") if given.inputs else None
    with progress_bars():
        written = darkcli.report(model, destination(output), picture, data=given.data, **options)
    if written.failures:
        raise SystemExit(FAILED)


def _project_folder(given: ModelArguments, shown: list[str], scored: bool) -> ProjectFolder | None:
    """If the arguments are a folder with a cfg, and at most choose among its projects."""
    from darkcli.tools.report.folder import ProjectFolder

    folder, *others = [name for name in given.inputs if name not in shown] or [""]
    if others or not os.path.isdir(folder) or (scored and given.data):
        return None
    if given.names or given.random_weights or given.dialect != "auto":
        return None
    named = filter(None, [given.cfg, given.data])
    if not all(os.path.isfile(path) and is_inside(path, folder) for path in named):
        return None
    project = ProjectFolder.of(folder, given.cfg, given.data)
    project.load = lambda **files: replace(given, data=None, **files).load(reuse=True)
    name_as_typed(folder)
    return project if project.files.cfg else None


def _is_log(name: str) -> bool:
    from darkcli.project.logs import is_log

    return file_type(name) in ("text", "unknown") and is_log(name)


def _is_one_input(name: str) -> bool:
    """By its name: a picture or an array, and not a folder or a list of them."""
    return name == "-" or (file_type(name) in ("picture", "array") and not os.path.isdir(name))
