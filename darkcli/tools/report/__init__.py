"""One self-contained HTML page about a model. Python gathers the facts, and the page draws them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from darkcli import __version__
from darkcli.batch import Workers
from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import File, PathLike, label, path_of
from darkcli.common.outputs import Outputs
from darkcli.common.records import NOT_IN_JSON
from darkcli.common.wording import bytes_text, command, option
from darkcli.darknet.about import AboutModel
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import needs_cfg, require_detector
from darkcli.dataset.reading import dataset_source
from darkcli.dataset.records import Dataset
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note, warn
from darkcli.media.feed import Feed
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.predict.records import THRESH
from darkcli.project.kinds import file_type
from darkcli.project.logs import find_logs
from darkcli.project.record import DatasetSource, find_project
from darkcli.tools.evaluate.checkpoints import find_checkpoints, models_to_rank, project_model
from darkcli.tools.evaluate.pictures import has_labels
from darkcli.tools.evaluate.ranking import Evaluator, ModelRun
from darkcli.tools.evaluate.scoring import refuse
from darkcli.tools.log import TrainingLog, inspect_log
from darkcli.tools.report.findings import FolderHider, cfg_facts, diagnose, paths_of
from darkcli.tools.report.fixes import apply_facts, fix_facts
from darkcli.tools.report.gallery import gallery
from darkcli.tools.report.labels import label_facts
from darkcli.tools.report.log import log_facts
from darkcli.tools.report.network import network_facts
from darkcli.tools.report.page import Facts, FileTitles, render
from darkcli.tools.report.picture import PictureRun
from darkcli.tools.report.scores import score_facts
from darkcli.tools.report.weights import origin_facts, value_facts

LARGEST = 5_000_000  # bytes
_SPARE = 300_000  # for the captions of the images
_LEAST_ROOM = 100_000  # for images, however much the rest takes
_QUOTED = 1000  # of the files that were read, whose folders are known by name


@dataclass(kw_only=True)
class Report(AboutModel):
    output: str
    bytes: int
    failures: list[DarkcliError] = field(metadata=NOT_IN_JSON)  # of what the page lacks


def report(
    model: Model | PathLike,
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
    thresh: float | None = None,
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
    A project's folder as the `model` gives the dataset, the checkpoints and its newest log too.

    Its findings cover the model's files, and the .data file `data` if that is not one of them.
    A model that cannot run still gets a page, which says why, as do a warning and `failures`.
    """
    check_path("output", output, stream=True)
    check_path("data", data, optional=True)
    check_path("log", log, optional=True)
    if isinstance(model, str | os.PathLike) and os.path.isdir(model):
        project = find_project(model, labels=labels)
        log = log or next(iter(find_logs(model)), None)
        model, own = project_model(project)
        if dataset is None and (own or checkpoints) and has_labels(project):
            dataset = project.source
        if dataset is not None and checkpoints is None:
            checkpoints = own or None
    model = as_darknet(model, reuse=dataset is not None)
    feed = None if picture is None else model.feed(picture, fit, layout, bgr)
    if data is None:
        given = map(path_of, (model.given_names, dataset))
        data = next((path for path in given if file_type(path) == "data"), None)
    options: dict[str, Any] = {"labels": labels, "split": split, "metric": metric, "iou": iou}
    options |= {"points": points, "thresh": thresh, "top": top, "tile": tile}
    if dataset is None:
        why = f"is for scoring, which needs {option('dataset', flag='--eval')}"
        refuse(why, checkpoints=checkpoints, sizes=sizes, **options, jobs=jobs, executor=executor)
        refuse(why, negatives=negatives or None)
        contents = Contents(model.or_random(), data)
    else:
        paths = None if checkpoints is None else find_checkpoints(checkpoints)
        for path in filter(is_exported, paths or []):
            raise needs_cfg(path, command("report"))
        sizes = None if sizes is None else as_list("sizes", sizes, "a list, such as [320, 416]")
        contents = Contents(model, data)
        workers = Workers(jobs, executor)
        contents.add_scores(dataset, paths, sizes, negatives, fit=fit, workers=workers, **options)
    if log:
        contents.add_log(log)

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


class Contents:
    """Gathers all that a page holds, past the parts that fail, and within its limit of size.

    Bad labels or options raise at once. What fails later is the model's, and gets a page.
    """

    def __init__(self, model: DarknetModel, data: PathLike | None) -> None:
        self.model = self._base = model
        self._data = data
        self.files: list[object] = [data]  # that it reads, besides the model's own
        self.failures: list[DarkcliError] = []
        self._lacking: list[tuple[str, DarkcliError]] = []
        self._evaluator: Evaluator | None = None
        self._log: TrainingLog | None = None
        self.title = FileTitles([])

    def add_scores(
        self,
        dataset: DatasetSource | Dataset,
        checkpoints: list[str] | None,
        sizes: list[Size] | None,
        negatives: bool,
        **options: Any,
    ) -> None:
        """Reads the labels. The `options` are `Evaluator`'s."""
        base, self._checkpoints, self._sizes = self._base, checkpoints, sizes
        self.model = as_darknet(next(models_to_rank(base, checkpoints, sizes)))
        self.files += [dataset, options["labels"], *(checkpoints or [])]
        self._counts_training = options["split"] is None
        with self._trying("scores"):
            if base.network.heads:
                require_detector(base.network)
        if self.failures:
            return
        names = None if isinstance(dataset, Dataset) else base.given_names
        cfg = base.network.document.path
        source = dataset_source(dataset, cfg, options["labels"], names, negatives)
        self._project = source.project if isinstance(source, Dataset) else source
        self._evaluator = Evaluator(
            base, source, checkpoints, sizes, names=names, data=self._data, **options
        )
        pictures = self._evaluator.pictures.split.pictures
        self.files += [file for picture in pictures for file in (picture.path, picture.label_file)]
        self.title = FileTitles([*(checkpoints or []), *(picture.path for picture in pictures)])

    def add_log(self, log: PathLike) -> None:
        with self._trying("training curves"):
            self._log = inspect_log(log)
        self.files.insert(0, self._log.file if self._log else log)

    @contextmanager
    def _trying(self, part: str) -> Iterator[None]:
        """A model that fails is the one whose page is needed most. Each cause is said once."""
        try:
            yield
        except DarkcliError as error:
            if all(error.message != earlier.message for earlier in self.failures):
                self.failures.append(error.with_traceback(None))
                self._lacking.append((part, error))
                warn(f"the page has no {part}: {error}")

    def page(self, feed: Feed | None) -> bytes:
        """The text comes first, and the images shrink into the room that it leaves."""
        facts: Facts = {"version": __version__, "distributions": {}, "faults": []}
        evaluator, best = self._evaluator, None
        if evaluator:
            with self._trying("scores"):
                scores, best = self._score(evaluator)
                facts |= scores
        model = self.model
        names = evaluator.pictures.names if evaluator else model.names
        diagnostics = diagnose(model, self._data)
        facts |= network_facts(model.files, names) | origin_facts(model, self.title)
        with self._trying("weights"):
            facts |= value_facts(model)
        thresh = evaluator.scoring.thresh if evaluator and best else THRESH
        run = self._run(feed, names, thresh) if feed else None
        if feed and run:
            facts["picture"] = run.facts | {"name": self.title(feed.name)}

        paths = [*paths_of(model, self._data), *(error.file for _, error in self._lacking)]
        if self._log:
            paths += [saved.path for saved in self._log.checkpoints[-_QUOTED:]]
        hide = FolderHider([*paths, *self.files[:_QUOTED]])
        facts |= cfg_facts(model.network.document, diagnostics, hide)
        facts["log"] = self._log and log_facts(self._log, hide)
        facts["failures"] = [
            {"part": part, "why": hide.message(error.headline)} for part, error in self._lacking
        ]

        if evaluator and best and (errors := best.evaluation.errors) and errors.fixes:
            room = _room(facts) * 3 // (6 if run else 4)
            facts["fixes"] = fix_facts(errors.fixes, evaluator.pictures, self.title, room)
            facts["fixes"] |= apply_facts(self._project, evaluator.pictures, model.names_path, None)
        if evaluator and best:
            room = _room(facts) // (3 if run else 2)
            facts["gallery"] = gallery(
                best, evaluator.pictures, evaluator.scoring, self.title, room
            )
        if run:
            facts["picture"] |= run.images(_room(facts))
        return render(facts)

    def _score(self, evaluator: Evaluator) -> tuple[Facts, ModelRun]:
        """Makes the best checkpoint the page's model."""
        ranking, best = evaluator.rank()
        pictures = evaluator.pictures
        shape, weights = best.evaluation.input_shape, best.evaluation.weights
        paths = [weights] if self._checkpoints and weights else None
        sizes = [(shape.w, shape.h)] if self._sizes and shape else None
        self.model = as_darknet(next(models_to_rank(self._base, paths, sizes)))
        self.failures += [DarkcliError(checkpoint.error) for checkpoint in ranking.failed]
        self.failures += [DarkcliError(own.error, file=own.input) for own in pictures.failed]
        splits = [pictures.split]
        if self._counts_training and pictures.split.name != "train" and pictures.training:
            splits[:0] = filter(None, [pictures.training.split])
        facts = {
            "scores": score_facts(ranking, best, pictures, evaluator.scoring, self.title),
            "labels": label_facts(self.model, pictures.names, splits),
        }
        return facts, best

    def _run(self, feed: Feed, names: Names, thresh: float) -> PictureRun | None:
        run = None
        with self._trying("predictions"):
            feed = replace(feed, shape=self.model.network.input_shape)  # the best of the sizes
            run = PictureRun(self.model, feed, names)
            run.predict(thresh)
        return run


def _room(facts: Facts) -> int:
    return max(LARGEST - _SPARE - len(render(facts)), _LEAST_ROOM)
