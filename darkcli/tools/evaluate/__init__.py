"""How good a model is on labelled pictures, and where it errs.

`running` gives a model's detections, and `results` stored ones. `matching` says which are hits,
`scores` and `coco` count them, `mistakes` explains the rest, `proposals` finds labels to fix,
`settings` better ways to run it, and `ranking` leads through it all.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace

from darkcli.batch import Workers
from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike
from darkcli.common.wording import option
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.dataset.reading import dataset_source
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError
from darkcli.model import as_model
from darkcli.model.base import Model
from darkcli.predict.thresholds import Thresh
from darkcli.project.record import DatasetSource, find_project
from darkcli.tools.evaluate.checkpoints import find_checkpoints, project_model
from darkcli.tools.evaluate.ranking import Evaluator
from darkcli.tools.evaluate.records import Evaluation, Ranking


def evaluate(
    model: Model | PathLike | None,
    dataset: DatasetSource | Dataset | None = None,
    *,
    results: PathLike | None = None,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    metric: str | None = None,
    iou: float | None = None,
    points: int | None = None,
    thresh: Thresh | None = None,
    nms: float | None = None,
    agnostic_nms: bool = False,
    top: int | None = None,
    fit: str | None = None,
    draw: PathLike | None = None,
    fixes: PathLike | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score a detector as `darknet detector map` does, or a classifier as `classifier valid`.

    `dataset` to `negatives` are as for `read_dataset`; by default the valid split is used.
    A hit overlaps by more than `iou` (0.5). `points` samples the curve at so many recalls (0 takes
    its area). Precision, recall and F1 are at `thresh` (0.25). `metric="coco"` follows `detector
    valid` and pycocotools instead. `top` is a classifier's k. `draw` is a folder for the pictures.
    `fixes` is a CSV file for proposed corrections of the labels.
    Pictures that cannot be read are left out, warned of, and listed in `failed`.
    `thresh`, `nms`, `agnostic_nms`, `tile`, `jobs` and `executor` are as for `Model.detect_many`.

    With a project's folder for the model, its best checkpoint's scores are returned.
    With None for the model, `results` is a file of stored detections, which are scored instead.
    """
    check_path("results", results, optional=True)
    if (model is None) == (results is None):
        raise DarkcliError(f"give either a model, or None and {option('results')}")
    evaluator = Evaluator(
        *_what_to_score(model, dataset, None, labels, names, negatives),
        labels=labels,
        names=names,
        split=split,
        draw=draw,
        fixes=fixes,
        overwrite=overwrite,
        metric=metric,
        iou=iou,
        points=points,
        thresh=thresh,
        nms=nms,
        agnostic_nms=agnostic_nms,
        top=top,
        fit=fit,
        tile=tile,
        workers=Workers(jobs, executor),
        results=results,
    )
    if results is not None:
        return evaluator.score_stored(results)
    ranking, best = evaluator.rank()
    return best.evaluation if len(ranking.evaluations) > 1 else replace(best.evaluation, rank=None)


def rank_checkpoints(
    model: Model | PathLike,
    dataset: DatasetSource | Dataset | None = None,
    checkpoints: PathLike | Iterable[PathLike] | None = None,
    *,
    sizes: Iterable[Size] | None = None,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    metric: str | None = None,
    iou: float | None = None,
    points: int | None = None,
    thresh: Thresh | None = None,
    nms: float | None = None,
    agnostic_nms: bool = False,
    top: int | None = None,
    fit: str | None = None,
    draw: PathLike | None = None,
    fixes: PathLike | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Ranking:
    """`evaluate` each of the checkpoints at each of the sizes, and put the best first.

    `model` gives the cfg and how to run it, so its path will do. `checkpoints` is weights files and
    folders of them, and `sizes` is as `size` for `load`; either defaults to the model's own.
    A project's folder as the `model` gives the dataset and the checkpoints too.
    Exported files may be among the checkpoints; each keeps its own size, fit and NMS.
    Only the best gets `errors`, `lead`, drawings and `fixes`. One that fails stops no other.
    """
    evaluator = Evaluator(
        *_what_to_score(model, dataset, checkpoints, labels, names, negatives),
        sizes,
        labels=labels,
        names=names,
        split=split,
        draw=draw,
        fixes=fixes,
        overwrite=overwrite,
        metric=metric,
        iou=iou,
        points=points,
        thresh=thresh,
        nms=nms,
        agnostic_nms=agnostic_nms,
        top=top,
        fit=fit,
        tile=tile,
        workers=Workers(jobs, executor),
    )
    return evaluator.rank()[0]


def _what_to_score(
    model: Model | PathLike | None,
    dataset: DatasetSource | Dataset | None,
    checkpoints: PathLike | Iterable[PathLike] | None,
    labels: PathLike | None,
    names: PathLike | None,
    negatives: bool,
) -> tuple[Model | None, DatasetSource | Dataset, list[str] | None]:
    """A project's folder as the model stands for whatever else is not given."""
    paths = None if checkpoints is None else find_checkpoints(checkpoints)
    if isinstance(model, str | os.PathLike) and os.path.isdir(model):
        project = find_project(model, labels=labels, names=names)
        model, own = project_model(project)
        dataset, paths = project.source if dataset is None else dataset, paths or own or None
    if dataset is None:
        hint = "give a dataset, or a project's folder as the model"
        raise DarkcliError("no labelled pictures were given", hint=hint)
    loaded = None if model is None else as_model(model, reuse=True)
    network = loaded.network if loaded else None
    cfg = network.document.path if isinstance(network, Network) else None
    return loaded, dataset_source(dataset, cfg, labels, names, negatives), paths
