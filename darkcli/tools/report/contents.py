"""All that a page holds, gathered past the parts that fail, and within its limit of size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from darkcli import __version__
from darkcli.common.files import PathLike
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import require_detector
from darkcli.dataset.reading import dataset_source
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.model import as_darknet
from darkcli.model.darknet import DarknetModel
from darkcli.predict.detect import Search
from darkcli.predict.records import NMS, THRESH
from darkcli.predict.thresholds import Thresholds
from darkcli.project.record import DatasetSource
from darkcli.tools.evaluate.checkpoints import models_to_rank
from darkcli.tools.evaluate.ranking import Evaluator, ModelRun
from darkcli.tools.inspect import inspection_of
from darkcli.tools.log import TrainingLog, inspect_log
from darkcli.tools.report.findings import FolderHider, cfg_facts, diagnose, paths_of
from darkcli.tools.report.fixes import apply_facts, fix_facts
from darkcli.tools.report.folder import ProjectFolder, verdict_facts
from darkcli.tools.report.gallery import gallery
from darkcli.tools.report.labels import label_facts
from darkcli.tools.report.log import log_facts
from darkcli.tools.report.network import network_facts
from darkcli.tools.report.page import Facts, FileTitles, file_text, render
from darkcli.tools.report.picture import PictureRun
from darkcli.tools.report.scores import score_facts
from darkcli.tools.report.weights import origin_facts, value_facts

LARGEST = 5_000_000  # bytes
_SPARE = 300_000  # for the captions of the images
_LEAST_ROOM = 100_000  # for images, however much the rest takes
_QUOTED = 1000  # of the files that were read, whose folders are known by name


class Contents:
    """Bad labels or options raise at once. What fails later is the model's, and gets a page.

    With a `project`, the page opens with its verdict, and has its findings in place of `check`'s.
    """

    def __init__(
        self, model: DarknetModel, data: PathLike | None, project: ProjectFolder | None
    ) -> None:
        self.model = self._base = model
        self._project = project
        self._data = data
        self.files: list[object] = [data]  # that it reads, besides the model's own
        self.files += _files_of(project) if project else []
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
        with self.trying("scores"):
            if base.network.heads:
                require_detector(base.network)
        if self.failures:
            return
        names = None if isinstance(dataset, Dataset) else base.given_names
        cfg = base.network.document.path
        source = dataset_source(dataset, cfg, options["labels"], names, negatives)
        self._evaluator = Evaluator(
            base, source, checkpoints, sizes, names=names, data=self._data, **options
        )
        pictures = self._evaluator.pictures.split.pictures
        self.files += [file for picture in pictures for file in (picture.path, picture.label_file)]
        self.title = FileTitles([*(checkpoints or []), *(picture.path for picture in pictures)])

    def add_log(self, log: PathLike | TrainingLog) -> None:
        with self.trying("training curves"):
            self._log = log if isinstance(log, TrainingLog) else inspect_log(log)
        self.files.insert(0, self._log.file if self._log else log)

    @contextmanager
    def trying(self, part: str) -> Iterator[None]:
        """A model that fails is the one whose page is needed most. Each cause is said once."""
        try:
            yield
        except DarkcliError as error:
            if all(error.message != earlier.message for earlier in self.failures):
                self.failures.append(error.with_traceback(None))
                if self._project and part == "scores":
                    self._project.failures["eval"] = error  # for the verdict to say
                else:
                    self._lacking.append((part, error))
                warn(f"the page has no {part}: {error}")

    def page(self, feed: Feed | None) -> bytes:
        """The text comes first, and the images shrink into the room that it leaves."""
        facts: Facts = {"version": __version__, "distributions": {}, "faults": []}
        evaluator, best = self._evaluator, None
        if evaluator:
            with self.trying("scores"):
                scores, best = self._score(evaluator)
                facts |= scores
        model = self.model
        names: Names = ()
        with self.trying("class names"):
            names = evaluator.pictures.names if evaluator else model.names
        facts |= network_facts(model.files, names) | origin_facts(model, self.title)
        with self.trying("weights"):
            facts |= value_facts(model)
        search = Search(Thresholds(THRESH), NMS)
        if evaluator and best:
            scoring = evaluator.scoring
            nms = NMS if scoring.nms is None else scoring.nms
            search = Search(scoring.thresholds, nms, agnostic=scoring.agnostic_nms)
        run = self._run(feed, names, search) if feed else None
        if feed and run:
            facts["picture"] = run.facts | {"name": self.title(feed.name)}

        paths = [*paths_of(model, self._data), *(error.file for _, error in self._lacking)]
        if self._log:
            paths += [saved.path for saved in self._log.checkpoints[-_QUOTED:]]
        home = self._project.choice.folder if self._project else None
        hide = FolderHider([*paths, *self.files[:_QUOTED]], home)
        if self._project:
            self._project.log = self._log or self._project.log
            facts |= _project_facts(self._project, model.network.document, hide)
        else:
            facts |= cfg_facts(model.network.document, diagnose(model, self._data), hide)
        facts["log"] = self._log and log_facts(self._log, hide)
        facts["failures"] = [
            {"part": part, "why": hide.message(error.headline)} for part, error in self._lacking
        ]

        if evaluator and best and (errors := best.evaluation.errors) and errors.fixes:
            room = _room(facts) * 3 // (6 if run else 4)
            facts["fixes"] = fix_facts(errors.fixes, evaluator.pictures, self.title, room)
            facts["fixes"] |= apply_facts(errors.dataset_words, home)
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
        if self._project:
            self._project.ranking = ranking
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

    def _run(self, feed: Feed, names: Names, search: Search) -> PictureRun | None:
        run = None
        with self.trying("predictions"):
            feed = replace(feed, shape=self.model.network.input_shape)  # the best of the sizes
            run = PictureRun(self.model, feed, names)
            run.predict(search)
        return run


def verdict_page(project: ProjectFolder, cfg: Document) -> tuple[bytes, list[object]]:
    """For a cfg that gives no network: the verdict and the cfg's lines. Also the files it read."""
    read = [project.files.cfg, *_files_of(project)]
    facts = _project_facts(project, cfg, FolderHider(read[:_QUOTED], project.choice.folder))
    facts |= {"version": __version__, "cfg": file_text(cfg.file)}
    return render(facts | {"layers": [], "heads": [], "faults": [], "failures": []}), read


def _files_of(project: ProjectFolder) -> list[object]:
    """Those that its verdict may quote come first."""
    files, log = project.files, project.log
    found: list[object] = [project.choice.folder, files.data, *files.names, *files.weights]
    found += [log and log.file, *project.project.paths()]
    found += [path for other in project.choice.others for path in (other.cfg, other.data)]
    for split in project.dataset.dataset.splits if project.dataset else []:
        found += [path for own in split.pictures for path in (own.path, own.label_file)]
    return found


def _project_facts(project: ProjectFolder, cfg: Document, hide: FolderHider) -> Facts:
    found = inspection_of(project)
    return cfg_facts(cfg, found.diagnostics, hide) | {
        "verdict": verdict_facts(found, project, hide)
    }


def _room(facts: Facts) -> int:
    return max(LARGEST - _SPARE - len(render(facts)), _LEAST_ROOM)
