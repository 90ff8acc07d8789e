"""What `eval` and `report` have in common: the rules of scoring, and what is scored."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from darkcli.cli.options.model import Labelled, ModelArguments, without_ncnn_weights
from darkcli.cli.options.shared import (
    FILE,
    Command,
    Probability,
    Threshold,
    agnostic_nms_option,
    parse_size,
    stacked,
)
from darkcli.common.files import is_missing
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError
from darkcli.project.discovery import bundles_in
from darkcli.project.kinds import file_type
from darkcli.project.label_formats import label_format
from darkcli.project.locate import cfg_named_like
from darkcli.project.pictures import files_in, pictures_in
from darkcli.project.record import Project

if TYPE_CHECKING:
    from darkcli.model.base import Model

_OPTIONS = [
    click.option(
        "--metric",
        type=click.Choice(["darknet", "coco"]),
        help="Darknet's `detector map`, or COCO's twelve figures. Default: darknet.",
    ),
    click.option(
        "--iou", type=Probability(), metavar="IOU", help="A hit overlaps by more. Default: 0.5."
    ),
    click.option(
        "--points",
        type=click.IntRange(0),
        metavar="N",
        help="Sample the curve at N recalls, such as VOC 2007's 11. Default: 0, its area.",
    ),
    click.option(
        "--thresh",
        type=Threshold(),
        metavar="P",
        help="For precision and recall; or by class: dog=0.4,cat=0.6,0.3. Default: 0.25.",
    ),
    click.option(
        "--top",
        type=click.IntRange(1),
        metavar="K",
        help="A classifier's. Default: the .data file's.",
    ),
]


def scoring_options(function: Command) -> Command:
    return stacked(function, _OPTIONS)


def nms_options(function: Command) -> Command:
    nms = click.option(
        "--nms",
        type=Probability(),
        metavar="IOU",
        help="As for `detect`. Default: Darknet's for the metric, 0.45 for its own.",
    )
    return stacked(function, [nms, agnostic_nms_option])


def checkpoint_options(function: Command) -> Command:
    """Several checkpoints and sizes, where other commands take one of each.

    It goes above `model_options`, and takes the weights out of its FILES, as `checkpoints`.
    """

    @wraps(function)
    def command(files: Sequence[str], checkpoints: Sequence[str], **rest: Any) -> Any:
        weights = [name for name in files if file_type(name) in ("weights", "archive", "exported")]
        others = without_ncnn_weights([name for name in files if name not in weights], weights)
        return function(files=others, checkpoints=[*weights, *checkpoints], **rest)

    weights = click.option(
        "--weights",
        "checkpoints",
        type=FILE,
        multiple=True,
        metavar="PATH",
        help="Weights under any name, or a folder of them. Repeat it for more.",
    )
    sizes = click.option(
        "--size",
        "sizes",
        multiple=True,
        metavar="WxH",
        callback=lambda ctx, param, texts: [parse_size(ctx, param, text) for text in texts],
        help="Rebuild the network at this input size. Repeat it to rank several.",
    )
    return stacked(command, [sizes, weights])


class ScoredFiles(NamedTuple):
    """The arguments, with what their folders stand for in place of those."""

    given: ModelArguments
    checkpoints: list[str]
    sizes: list[tuple[int, int]]
    several: bool  # were asked for, though a folder may turn out to hold only one
    project: Project | None  # if a folder holds one

    def source(self, labelled: Labelled) -> str | Sequence[str]:
        """An export names its own pictures, so --labels alone will do."""
        alone = not (self.given.inputs or self.given.data or labelled.listing)
        if alone and labelled.labels and file_type(labelled.labels) in ("json", "xml"):
            return labelled.labels
        return labelled.source(self.given)

    def first_model(self) -> Model:
        """The first checkpoint at the first size, which stands for them all."""
        # The others share the first one's cfg, and an exported file has none.
        weights = min(self.checkpoints, key=is_exported, default=None)
        first = replace(self.given, weights=weights, size=next(iter(self.sizes), None))
        model = first.load(reuse=True)
        if not model.has_weights:  # the usual hint offers random ones, which score nothing
            hint = "name a .weights file, or a folder of checkpoints to rank, such as backup/"
            raise DarkcliError(f"there are no weights for {model.network.file}", hint=hint)
        return model


def scored_files(
    given: ModelArguments,
    named: list[str],
    sizes: list[tuple[int, int]],
    labelled: Labelled,
    shown: Sequence[str] = (),
) -> ScoredFiles:
    """A folder may hold checkpoints, pictures, or a project. What is named wins over that.

    `shown` are inputs that give no pictures to score.
    """
    from darkcli.tools.evaluate.checkpoints import find_checkpoints, only_checkpoints

    has_pictures = bool(given.data or labelled.listing)
    folder = None if has_pictures else _project_folder(given, shown)
    folders = [] if folder else _checkpoint_folders(given, has_pictures)
    checkpoints = find_checkpoints([*named, *folders]) if named or folders else []
    given = _without(given, folders)
    if folders and not has_pictures:  # as in `eval . backup/`
        folder = _project_folder(given, shown)
    project = None
    if folder:
        project = labelled.project(replace(given, inputs=[folder]))
        weights = min(checkpoints, key=is_exported, default=None)
        has_own_cfg = weights and (is_exported(weights) or cfg_named_like(Path(weights)))
        cfg = given.cfg or (None if has_own_cfg else project.cfg())
        data = project.path if project.data else None
        given = replace(given, cfg=cfg, names=project.names_source, data=data)
        if data or not pictures_in(folder, recursive=True):
            given = _without(given, [folder])
        if not checkpoints and not given.random_weights:
            checkpoints = only_checkpoints(project.checkpoints)
    several = bool(folders) or len(checkpoints) > 1 or len(sizes) > 1
    return ScoredFiles(given, checkpoints, sizes, several, project)


def _without(given: ModelArguments, inputs: Sequence[str]) -> ModelArguments:
    return replace(given, inputs=[name for name in given.inputs if name not in inputs])


def _project_folder(given: ModelArguments, shown: Sequence[str]) -> str | None:
    """The only other input, if it is a folder with a cfg or a .data file."""
    others = _without(given, shown).inputs
    return others[0] if len(others) == 1 and _holds_project(others[0], given.dialect) else None


def _holds_project(name: str, dialect: str) -> bool:
    return os.path.isdir(name) and any(own.cfg or own.data for own in bundles_in(name, dialect))


def _holds_pictures_or_labels(folder: str) -> bool:
    """Labels alone will do for stored results."""
    files = files_in(folder, recursive=True)
    labels = (path for path in files if label_format(path) not in (None, "empty"))
    return bool(pictures_in(folder, recursive=True)) or any(labels)


def _checkpoint_folders(given: ModelArguments, has_pictures: bool) -> list[str]:
    """Those that hold weights, unless one is there for its pictures."""
    from darkcli.tools.evaluate.checkpoints import NAME_EACH, checkpoints_in

    found = []
    for name in given.inputs:
        if name != "-" and is_missing(name):  # it may be the checkpoints' folder, misspelt
            raise DarkcliError("there is no such file or folder", file=name)
        if not os.path.isdir(name):
            continue
        if checkpoints_in(name):
            found.append(name)
        elif not (_holds_pictures_or_labels(name) or _holds_project(name, given.dialect)):
            message = "this folder holds neither checkpoints nor pictures"
            raise DarkcliError(message, hint=NAME_EACH, file=name)
    if has_pictures or len(found) < len(given.inputs):
        return found
    return [folder for folder in found if not pictures_in(folder, recursive=True)]
