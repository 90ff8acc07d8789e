"""One self-contained HTML page about a model. Python gathers the facts, and the page draws them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from darkcli.batch import Workers
from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import File, PathLike, label, path_of
from darkcli.common.outputs import Outputs
from darkcli.common.records import NOT_IN_JSON
from darkcli.common.wording import bytes_text, command, option
from darkcli.darknet.about import About, AboutModel
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import needs_cfg
from darkcli.dataset.records import Dataset
from darkcli.dataset.thumbnails import remembering_thumbnails
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, collecting_remarks, note, warn
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.predict.thresholds import Thresh
from darkcli.project.kinds import file_type
from darkcli.project.locate import ModelFiles
from darkcli.project.record import DatasetSource
from darkcli.tools.evaluate.checkpoints import find_checkpoints
from darkcli.tools.evaluate.scoring import refuse
from darkcli.tools.log import inspect_log
from darkcli.tools.report.contents import LARGEST, Contents, verdict_page
from darkcli.tools.report.folder import ProjectFolder


@dataclass(kw_only=True)
class Report(AboutModel):
    output: str
    bytes: int
    failures: list[DarkcliError] = field(metadata=NOT_IN_JSON)  # of what the page lacks


@remembering_thumbnails()  # check, dataset and eval all look for leaks
def report(
    model: Model | PathLike | ProjectFolder,
    output: File,
    picture: Source | None = None,
    *,
    data: PathLike | None = None,
    log: PathLike | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    dataset: DatasetSource | Dataset | None = None,
    checkpoints: PathLike | Iterable[PathLike] | None = None,
    sizes: Iterable[Size] | None = None,
    labels: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    metric: str | None = None,
    iou: float | None = None,
    points: int | None = None,
    thresh: Thresh | None = None,
    nms: float | None = None,
    agnostic_nms: bool = False,
    top: int | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Report:
    """Write the page. With a `picture` it also has predictions, heatmaps and feature maps.

    With a `dataset` it has the scores too. That and the parameters after it are as for
    `rank_checkpoints`, and the rest of the page is then about the best checkpoint.
    With a training `log` it has the curves of the loss and the mAP, and that log's findings.
    A project's folder as the `model` gives the dataset, the checkpoints and the log too. The page
    then opens with the verdict of `inspect_project`, unless other labels or checkpoints are given.

    Its findings cover the model's files, and the .data file `data` if that is not one of them.
    A model that cannot run still gets a page, which says why, as do a warning and `failures`.
    """
    check_path("output", output, stream=True)
    check_path("data", data, optional=True)
    check_path("log", log, optional=True)
    if isinstance(model, str | os.PathLike) and os.path.isdir(model):
        model = ProjectFolder.of(model, None, data)
    project, read_log = None, None
    if isinstance(model, ProjectFolder):
        project = model
        if not project.files.cfg:
            raise DarkcliError("there is no Darknet cfg in this folder", file=project.choice.folder)
        if log:
            with suppress(DarkcliError):  # the page will say why
                project.log = read_log = inspect_log(log)
        with collecting_remarks():  # the verdict says what they would
            project.gather()
        if not project.network:
            return _without_network(project, output, overwrite)
        model, data = project.model(), project.files.data
        read_log = read_log if log else project.own_log()
        is_as_found = all(own is None for own in (dataset, checkpoints, sizes, labels))
        if dataset is None:
            dataset = project.project.source if labels or negatives else project.scored_dataset()
        if dataset is not None and checkpoints is None:
            checkpoints = project.sound_checkpoints or None
        project = project if is_as_found and not negatives else None
    model = as_darknet(model, reuse=dataset is not None)
    feed = None if picture is None else model.feed(picture, fit, layout, bgr, to_predict=True)
    if data is None:
        given = map(path_of, (model.given_names, dataset))
        data = next((path for path in given if file_type(path) == "data"), None)
    options: dict[str, Any] = {"labels": labels, "split": split, "metric": metric, "iou": iou}
    options |= {"points": points, "thresh": thresh, "top": top, "tile": tile}
    options |= {"nms": nms, "agnostic_nms": agnostic_nms or None}
    if dataset is None:
        if not project:  # whose verdict says why nothing is scored
            why = f"is for scoring, which needs {option('dataset', flag='--eval')}"
            refuse(why, checkpoints=checkpoints, sizes=sizes, **options)
            refuse(why, jobs=jobs, executor=executor, negatives=negatives or None)
        contents = Contents(model.or_random(), data, project)
    else:
        paths = None if checkpoints is None else find_checkpoints(checkpoints)
        for path in filter(is_exported, paths or []):
            raise needs_cfg(path, command("report"))
        sizes = None if sizes is None else as_list("sizes", sizes, "a list, such as [320, 416]")
        contents = Contents(model, data, project)
        # Where nothing was asked for, what stops the scoring is a fault of the project.
        is_unasked = project and all(value is None for value in (fit, *options.values()))
        options |= {"fit": fit, "workers": Workers(jobs, executor)}
        with contents.trying("scores") if is_unasked else nullcontext():
            contents.add_scores(dataset, paths, sizes, negatives, **options)
    if shown_log := read_log or log:
        contents.add_log(shown_log)

    outputs = Outputs([*model.paths(), picture, *contents.files], overwrite)
    outputs.claim(output)
    with outputs.open(output) as file:  # first, so that a path that will not do costs no long run
        page = contents.page(feed)
        file.write(page)
    if path_of(output):
        note(f"wrote {output} ({bytes_text(len(page))})")
    for folder, number in contents.title.numbers.items():
        note(f"folder {number} in the page is {folder}")
    if len(page) > LARGEST:
        warn(f"the page is over {bytes_text(LARGEST)}, because the network has so many layers")
    about = contents.model.about()
    return Report(**about, output=label(output), bytes=len(page), failures=contents.failures)


def _without_network(project: ProjectFolder, output: File, overwrite: bool) -> Report:
    cfg, error = str(project.files.cfg), project.failures["summary"]
    page, read = verdict_page(project, ModelFiles(cfg).document)
    Outputs(read, overwrite).write(output, page)
    warn(f"{label(output)} has only the verdict and the cfg: {error}")
    about = About(cfg=cfg, weights=None, seed=None, dialect="auto")
    return Report(**about, output=label(output), bytes=len(page), failures=[error])
