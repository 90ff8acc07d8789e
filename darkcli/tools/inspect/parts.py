"""Running check, dataset, log and eval on one project. One that fails stops no other."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.findings import ERROR, NOTE
from darkcli.darknet.logs.runs import saved_as
from darkcli.darknet.network import Network
from darkcli.dataset.records import Dataset, Split
from darkcli.errors import DarkcliError
from darkcli.model import load
from darkcli.project.choosing import Candidate, Choice
from darkcli.project.locate import ModelFiles
from darkcli.project.pictures import pictures_in
from darkcli.project.record import Project, project_of
from darkcli.tools.check import check_bundle
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.dataset import DatasetInfo, inspect_dataset
from darkcli.tools.evaluate import rank_checkpoints
from darkcli.tools.evaluate.checkpoints import only_checkpoints
from darkcli.tools.evaluate.records import Cause, Evaluation, Ranking
from darkcli.tools.inspect.records import Sample
from darkcli.tools.inspect.sampling import affordable, likeliest_checkpoints, sample_pictures
from darkcli.tools.log import TrainingLog, inspect_log

_MOST_LOGS = 3  # that are read in search of this model's


@dataclass
class Parts:
    """What the other commands say of a project. A `log` or `ranking` that is given is kept."""

    choice: Choice
    gpu: int | str | None = None
    log: TrainingLog | None = None
    ranking: Ranking | None = None

    checked: list[Diagnostic] = field(default_factory=list, init=False)
    dataset: DatasetInfo | None = field(default=None, init=False)
    sample: Sample | None = field(default=None, init=False)
    network: Network | None = field(default=None, init=False)
    model_names: Names = field(default=(), init=False)
    project: Project = field(default_factory=Project, init=False)
    failures: dict[str, DarkcliError] = field(default_factory=dict, init=False)  # by command

    def complete(self, sample: bool = True) -> None:
        self.gather()
        if self.ranking is None:
            with self._attempt("eval"):
                self._rank(sample)

    def gather(self) -> None:
        """Run every part but the scoring."""
        self.project = Project(folder=self.choice.home)
        with self._attempt("check"):
            self.checked = check_bundle(self.files.bundle(), self.gpu)
        if self.files.cfg:
            with self._attempt("summary"):
                model = ModelFiles(self.files.cfg, names=self.names)
                self.network = model.network
                with suppress(DarkcliError):  # of which `check` speaks
                    self.model_names = model.own_names
        with self._attempt("dataset"):
            self._read_pictures()
        if self.log is None:
            with self._attempt("log"):
                self._read_log()

    @property
    def files(self) -> Candidate:
        return self.choice.files

    @property
    def names(self) -> str | None:
        return self.files.names_source

    @property
    def checkpoints(self) -> list[str]:
        return only_checkpoints(self.files.weights)

    @property
    def sound_checkpoints(self) -> list[str]:
        """Those that can be run: not damaged, and not just a backbone."""
        faults = (d for d in self.checked if d.severity is ERROR or d.code == "W102")
        spoilt = {found.file for found in faults}
        return [path for path in self.checkpoints if path not in spoilt]

    @property
    def best(self) -> Evaluation | None:
        return self.ranking.evaluations[0] if self.ranking else None

    @property
    def scoring_fault(self) -> Cause | None:
        """What makes most boxes wrong, such as turned pictures, so that the score means nothing."""
        return self.best.errors.cause if self.best and self.best.errors else None

    @property
    def has_labels(self) -> bool:
        return self.dataset is not None and any(split.objects for split in self.dataset.splits)

    def scored_dataset(self) -> Dataset | None:
        """None if there is nothing to score, or nothing to score it on."""
        if not (self.network and self.network.classes and self.dataset and self.sound_checkpoints):
            return None
        dataset = self.dataset.dataset
        pictures = _scored_split(dataset).pictures
        return dataset if any(picture.counted.any() for picture in pictures) else None

    def diagnostics(self) -> list[Diagnostic]:
        """A failure is left out if a finding in the same file explains it."""
        found = [*self.checked, *(self.log.diagnostics if self.log else ())]
        failures = list(self.failures.items())
        for failed in self.ranking.failed if self.ranking else ():
            message = failed.error.removeprefix(f"{failed.weights}: ")
            failures.append(("eval", DarkcliError(message, file=failed.weights)))
        if self.best and not self.files.data:  # `check` reads only the pictures of lists
            for picture in self.best.failed:
                failures.append(("eval", DarkcliError(picture.error, file=picture.input)))
        for part, error in failures:
            file = error.file or self.choice.folder
            if not any(_explains(own, file, error.line) for own in found):
                found.append(Diagnostic(file, error.line, ERROR, part, error.message, error.hint))
        return found

    def log_mismatch(self) -> str:
        """Why the log may not be of the run that left the checkpoints; empty if nothing says so."""
        if self.log is None:
            return ""
        if other := self.other_model(self.log):
            return f"it is of a cfg called {other}, so it may be another model's"
        end = self.log.last_iteration or 0
        if not self.log.passed() and self.log.first_nan:
            end = self.log.first_nan
        scored = self.ranking.evaluations if self.ranking else []
        # Darknet's buffer may hold back the last lines of a log.
        if any(own.score and (own.iterations or 0) > end + 100 for own in scored):
            return "working checkpoints go further, so it may be another run's"
        return ""

    def other_model(self, log: TrainingLog) -> str | None:
        """The name of the cfg that a log's checkpoints are of, if that is not this project's."""
        saved = [saved_as(checkpoint.path)[0] for checkpoint in log.checkpoints]
        ours = {saved_as(path)[0] for path in self.checkpoints}
        if not self.files.cfg or {Path(self.files.cfg).stem, *ours}.intersection(saved):
            return None
        return next(iter(saved), None)

    @contextmanager
    def _attempt(self, part: str) -> Iterator[None]:
        try:
            yield
        except DarkcliError as error:
            self.failures[part] = error
        except MemoryError:
            self.failures[part] = DarkcliError("the machine ran out of memory")
        except OSError as error:
            self.failures[part] = DarkcliError(error.strerror or str(error), file=error.filename)

    def _read_pictures(self) -> None:
        data, home = self.files.data, self.choice.home
        if not data and not pictures_in(home, recursive=True):
            return
        yaml = Path(home, "data.yaml")
        source = data or (str(yaml) if yaml.is_file() else home)
        names = self.names if data and self.names != data else None
        self.project = replace(project_of(source, None, names), folder=home)
        classes, known = self.network and self.network.classes, self.project.names
        fits = classes and (not known.named or len(known.names) == classes)
        cfg = self.files.cfg if fits else None
        try:
            self.dataset = inspect_dataset(self.project, cfg)
        except DarkcliError:
            with suppress(DarkcliError):  # a model is often handed over with only these
                self.dataset = inspect_dataset(self.project, cfg, split="valid")
            raise

    def _read_log(self) -> None:
        """Take this model's newest log, or else the newest of any."""
        for path in self.project.logs[:_MOST_LOGS]:
            log = inspect_log(path)
            if not self.other_model(log):
                self.log = log
                return
            self.log = self.log or log

    def _rank(self, sample: bool) -> None:
        if not (self.network and (dataset := self.scored_dataset())):
            return
        paths, split = self.sound_checkpoints, _scored_split(dataset)
        pictures = list(filter(dataset.scored, split.pictures))
        whole = len(pictures), len(paths)
        if sample and (counts := affordable(self.network.flops, *whole)) != whole:
            pictures = sample_pictures(pictures, counts[0])
            paths = likeliest_checkpoints(paths, counts[1])
            self.sample = Sample(
                pictures=len(pictures),
                of_pictures=whole[0],
                checkpoints=len(paths),
                of_checkpoints=whole[1],
            )
        splits = [Split(own.name, pictures) if own is split else own for own in dataset.splits]
        model = load(self.files.cfg, paths[0], names=self.names, lazy=True)
        self.ranking = rank_checkpoints(model, replace(dataset, splits=splits), paths)


def _scored_split(dataset: Dataset) -> Split:
    return next((own for own in dataset.splits if own.name == "valid"), dataset.splits[0])


def _explains(found: Diagnostic, file: str, line: int | None) -> bool:
    if found.severity is NOTE:
        return False
    places = [(found.file, found.line), *((own.file, own.line) for own in found.others or ())]
    lines = [at for path, at in places if Path(path).resolve() == Path(file).resolve()]
    return bool(lines) and (found.severity is ERROR or line in (None, *lines))
