"""How good a model is on labelled pictures, and where it errs."""

from __future__ import annotations

from concurrent.futures import Executor

from darkcli.batch import Workers
from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike
from darkcli.common.wording import option
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError
from darkcli.model import as_model
from darkcli.model.base import Model
from darkcli.project.record import DatasetSource
from darkcli.tools.evaluate.pictures import data_file, open_pictures
from darkcli.tools.evaluate.records import Evaluation
from darkcli.tools.evaluate.scoring import scoring_for
from darkcli.tools.evaluate.trial import examine, run_trial, stored_trial


def evaluate(
    model: Model | PathLike | None,
    dataset: DatasetSource | Dataset,
    *,
    results: PathLike | None = None,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    metric: str | None = None,
    iou: float | None = None,
    points: int | None = None,
    thresh: float | None = None,
    top: int | None = None,
    fit: str | None = None,
    draw: PathLike | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score a detector as `darknet detector map` does, or a classifier as `classifier valid`.

    `dataset`, `labels`, `names` and `split` are as for `read_dataset`; the valid split is used.
    A hit overlaps by more than `iou` (0.5). `points` samples the curve at so many recalls (0 takes
    its area). Precision, recall and F1 are at `thresh` (0.25). `metric="coco"` follows `detector
    valid` and pycocotools instead. `top` is a classifier's k. `draw` is a folder for the pictures.
    Pictures that cannot be read are left out, warned of, and listed in `failed`.
    `tile`, `jobs` and `executor` are as for `Model.detect_many`.

    With None for the model, `results` is a file of stored detections, which are scored instead.
    """
    check_path("results", results, optional=True)
    if (model is None) == (results is None):
        raise DarkcliError(f"give either a model, or None and {option('results')}")
    model = None if model is None else as_model(model, reuse=True)
    data = data_file(dataset, names, model.given_names if model else None)
    scoring = scoring_for(
        model.network if model else None,
        data,
        metric=metric,
        iou=iou,
        points=points,
        thresh=thresh,
        top=top,
        fit=fit,
        draw=draw,
        tile=tile,
        workers=Workers(jobs, executor),
    )
    if model:
        model.require_weights()
    pictures = open_pictures(model, dataset, labels, names, split, data)
    pictures.prepare_drawing(draw, overwrite)
    if model:
        trial = run_trial(model, pictures, scoring)
    else:
        assert results is not None
        trial = stored_trial(results, pictures, scoring)
    examine(trial, pictures, scoring)
    return trial.evaluation
