"""Several checkpoints and input sizes, scored on the same pictures and ranked."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace

from darkcli.batch import Workers
from darkcli.common.files import PathLike, path_of
from darkcli.darknet.network.build import Size
from darkcli.dataset.records import Dataset
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, warn
from darkcli.model import as_model
from darkcli.model.base import Model
from darkcli.project.record import DatasetSource
from darkcli.tools.evaluate.checkpoints import find_checkpoints, fingerprint, iterations_of
from darkcli.tools.evaluate.models import models_to_rank
from darkcli.tools.evaluate.pictures import Pictures, data_file, open_pictures
from darkcli.tools.evaluate.records import Evaluation, FailedCheckpoint, Ranking
from darkcli.tools.evaluate.scoring import Scoring, scoring_for, usual_fit
from darkcli.tools.evaluate.trial import Trial, examine, lead_over, run_trial


def rank_checkpoints(
    model: Model | PathLike,
    dataset: DatasetSource | Dataset,
    checkpoints: PathLike | Iterable[PathLike] | None = None,
    *,
    sizes: Iterable[Size] | None = None,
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
) -> Ranking:
    """`evaluate` each of the checkpoints at each of the sizes, and put the best first.

    `model` gives the cfg and how to run it, so its path will do. `checkpoints` is weights files and
    folders of them, and `sizes` is as `size` for `load`; either defaults to the model's own.
    Exported .onnx files may be among the checkpoints; each keeps its own size, fit and NMS.
    Only the best gets `errors`, `lead` and drawings. One that fails does not stop the others.
    """
    model = as_model(model)
    paths = None if checkpoints is None else find_checkpoints(checkpoints)
    models = models_to_rank(model, paths, sizes)
    data = data_file(dataset, names, model.given_names)
    scoring = scoring_for(
        model.network,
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
    pictures = open_pictures(model, dataset, labels, names, split, data)
    pictures.prepare_drawing(draw, overwrite)
    return rank(models, pictures, scoring, fit)[0]


def rank(
    models: Iterable[Model],
    pictures: Pictures,
    scoring: Scoring,
    fit: str | None,
) -> tuple[Ranking, Trial]:
    """Also the best one's trial, which has its answers. `fit` is None for each model's own."""
    ranking, leaders = _run_each(models, pictures, scoring, fit)
    if len(leaders) == 2:
        leaders[0].evaluation.lead = lead_over(leaders[0], leaders[1], pictures, scoring)
    examine(leaders[0], pictures, scoring)
    return ranking, leaders[0]


def _run_each(
    models: Iterable[Model], pictures: Pictures, scoring: Scoring, fit: str | None
) -> tuple[Ranking, list[Trial]]:
    """Also the two best trials. The others' detections are let go, to save memory."""
    ran: dict[object, Evaluation] = {}
    copies: dict[object, list[Evaluation]] = {}
    leaders: list[Trial] = []
    failed, errors = [], []
    for model in models:
        network, path = model.network, model.path
        try:
            key: object = path and fingerprint(path, network), network.input_shape
            if key in ran:
                copy = replace(ran[key], weights=path_of(path), same_as=ran[key].weights)
                copy.iterations = iterations_of(path, network)
                copies[key].append(copy)
                continue
            own = scoring._replace(fit=fit or usual_fit(network))
            leaders.append(run_trial(model, pictures, own, first=not ran))
        except DarkcliError as error:
            shape, message = network.input_shape, error.headline
            failed.append(FailedCheckpoint(weights=path_of(path), input_shape=shape, error=message))
            errors.append(error.with_traceback(None))
            continue
        ran[key], copies[key] = leaders[-1].evaluation, []
        leaders = sorted(leaders, key=lambda trial: _merit(trial.evaluation))[:2]
    if not ran:
        raise errors[0]
    for problem in errors:
        warn(f"not ranked: {problem}")

    evaluations = []
    for place, key in enumerate(sorted(ran, key=lambda key: _merit(ran[key])), 1):
        for evaluation in [ran[key], *copies[key]]:
            evaluation.rank = place
            evaluations.append(evaluation)
    return Ranking(evaluations=evaluations, failed=failed), leaders


def _merit(evaluation: Evaluation) -> tuple[float, bool, float]:
    """The least is the best. Of equal scores, weights beat their export, and then the cheaper."""
    return -evaluation.score, is_exported(evaluation.weights), evaluation.bflops or 0.0
