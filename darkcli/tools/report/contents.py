"""Gathering all that a page holds, past the parts that fail, and within its limit of size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from darkcli import __version__
from darkcli.common.files import PathLike
from darkcli.darknet.network.purpose import require_detector
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.model import as_darknet
from darkcli.model.darknet import DarknetModel
from darkcli.predict.records import THRESH
from darkcli.tools.evaluate.models import models_to_rank
from darkcli.tools.report.findings import cfg_facts, diagnose, paths_of
from darkcli.tools.report.folders import FolderHider
from darkcli.tools.report.network import network_facts
from darkcli.tools.report.page import Facts, render
from darkcli.tools.report.picture import PictureRun
from darkcli.tools.report.scores import Exam, Request
from darkcli.tools.report.weights import origin_facts, value_facts
from darkcli.tools.report.words import FileTitles

LARGEST = 5_000_000  # bytes
_SPARE = 300_000  # for the captions of the images
_LEAST_ROOM = 100_000  # for images, however much the rest takes
_QUOTED = 1000  # of the files that were read, whose folders are known by name


class Contents:
    """Bad labels or options raise at once. What fails later is the model's, and gets a page."""

    def __init__(self, model: DarknetModel, request: Request | None, data: PathLike | None) -> None:
        self.model, self._request, self._data = model, request, data
        self.failures: list[DarkcliError] = []
        self._lacking: list[tuple[str, DarkcliError]] = []
        self._exam: Exam | None = None
        if request:
            self.model = as_darknet(next(models_to_rank(model, request.checkpoints, request.sizes)))
            with self._trying("scores"):
                if model.network.heads:
                    require_detector(model.network)
            if not self.failures:
                self._exam = Exam(model, request, data)
        self._names = self._exam.pictures.names if self._exam else model.names

    def files(self) -> Iterator[object]:
        """Those that it reads, besides the model's own."""
        yield self._data
        if request := self._request:
            yield from (request.dataset, request.labels, *(request.checkpoints or []))
        if self._exam:
            yield from self._exam.files()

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
        exam = self._score()
        model = self.model
        diagnostics = diagnose(model, self._data)
        title = self._exam.title if self._exam else FileTitles([])
        facts |= network_facts(model.files, self._names) | origin_facts(model, title)
        with self._trying("weights"):
            facts |= value_facts(model)
        if exam:
            facts |= exam.facts(model)
        run = self._run(feed, exam.scoring.thresh if exam else THRESH) if feed else None
        if run:
            facts["picture"] = run.facts

        paths = [*paths_of(model, self._data), *(error.file for _, error in self._lacking)]
        hide = FolderHider([*paths, *islice(self.files(), _QUOTED)])
        facts |= cfg_facts(model.network.document, diagnostics, hide)
        facts["failures"] = [
            {"part": part, "why": hide.message(error.headline)} for part, error in self._lacking
        ]

        if exam:
            facts["gallery"] = exam.gallery(_room(facts) // (3 if run else 2))
        if run:
            facts["picture"] |= run.images(_room(facts))
        return render(facts)

    def _score(self) -> Exam | None:
        """Makes the best checkpoint the page's model."""
        if self._exam:
            with self._trying("scores"):
                self.model = self._exam.run()
                self.failures += self._exam.failures()
                return self._exam
        return None

    def _run(self, feed: Feed, thresh: float) -> PictureRun | None:
        run = None
        with self._trying("predictions"):
            feed = replace(feed, shape=self.model.network.input_shape)  # the best of the sizes
            run = PictureRun(self.model, feed, self._names)
            run.predict(thresh)
        return run


def _room(facts: Facts) -> int:
    return max(LARGEST - _SPARE - len(render(facts)), _LEAST_ROOM)
