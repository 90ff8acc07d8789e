"""The part of the page about labelled pictures. The scores are `eval`'s own, from one run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from darkcli.common.files import PathLike
from darkcli.darknet.network.build import Size
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError
from darkcli.model import as_darknet
from darkcli.model.darknet import DarknetModel
from darkcli.project.record import DatasetSource
from darkcli.tools.evaluate.models import models_to_rank
from darkcli.tools.evaluate.pictures import data_file, open_pictures
from darkcli.tools.evaluate.ranking import rank
from darkcli.tools.evaluate.scoring import scoring_for
from darkcli.tools.report.page import Facts
from darkcli.tools.report.scores.figures import score_facts
from darkcli.tools.report.scores.gallery import gallery
from darkcli.tools.report.scores.labels import label_facts, training_split
from darkcli.tools.report.words import FileTitles


class Request(NamedTuple):
    """What `report` was asked to score."""

    dataset: DatasetSource | Dataset
    labels: PathLike | None
    split: str | None
    checkpoints: list[str] | None
    sizes: list[Size] | None
    rules: dict[str, Any]  # for `scoring_for`


class Exam:
    """The labelled pictures are opened at once, and `run` scores the checkpoints on them."""

    def __init__(self, model: DarknetModel, request: Request, data: PathLike | None) -> None:
        self._model, self._request = model, request
        files, dataset = model.files, request.dataset
        self._names = None if isinstance(dataset, Dataset) else files.given_names
        project = data_file(dataset, files.given_names, data)
        self.scoring = scoring_for(model.network, project, draw=None, **request.rules)
        where = request.labels, self._names, request.split
        self.pictures = open_pictures(model, dataset, *where, project)
        paths = [picture.path for picture in self.pictures.split.pictures]
        self.title = FileTitles([*(request.checkpoints or []), *paths])

    def files(self) -> Iterator[str | None]:
        for picture in self.pictures.split.pictures:
            yield from (picture.path, picture.label_file)

    def run(self) -> DarknetModel:
        """Returns the best, which the rest of the page is about."""
        checkpoints, sizes = self._request.checkpoints, self._request.sizes
        fit = self._request.rules["fit"]
        models = models_to_rank(self._model, checkpoints, sizes)
        self.ranking, self.best = rank(models, self.pictures, self.scoring, fit)
        best = self.best.evaluation
        assert best.input_shape
        size = best.input_shape.w, best.input_shape.h
        path = [best.weights] if checkpoints and best.weights else None
        return as_darknet(next(models_to_rank(self._model, path, [size] if sizes else None)))

    def failures(self) -> Iterator[DarkcliError]:
        """Of the checkpoints and the pictures that were left out."""
        for checkpoint in self.ranking.failed:
            yield DarkcliError(checkpoint.error)
        for picture in self.pictures.failed:
            yield DarkcliError(picture.error, file=picture.input)

    def facts(self, model: DarknetModel) -> Facts:
        request, splits = self._request, [self.pictures.split]
        if request.split is None and splits[0].name != "train":
            splits[:0] = training_split(model.files, request.dataset, request.labels, self._names)
        return {
            "scores": score_facts(self.ranking, self.best, self.pictures, self.scoring, self.title),
            "labels": label_facts(model.files, self.pictures.names, splits),
        }

    def gallery(self, room: int) -> list[Facts]:
        return gallery(self.best, self.pictures, self.scoring, self.title, room)
