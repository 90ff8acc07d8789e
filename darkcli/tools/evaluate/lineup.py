"""The models of a ranking: which are run together, which are copies, and which have failed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from darkcli.common.files import path_of
from darkcli.common.machine import fits, usable_cores
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError
from darkcli.model.base import Model
from darkcli.model.exported import ExportedModel
from darkcli.predict.records import NMS
from darkcli.tools.evaluate.checkpoints import fingerprint, iterations_of
from darkcli.tools.evaluate.records import Evaluation, FailedCheckpoint
from darkcli.tools.evaluate.scoring import Scoring, usual_fit

_GROUP_BYTES = 2**30  # beside a network that takes more, decoding a picture is nothing


class Lineup:
    """`count` is that of the checkpoints. `fit` is None for each model's own."""

    def __init__(
        self, models: Iterator[Model], count: int, names: Names, metric: str, fit: str | None
    ) -> None:
        self._models, self._count, self._names = models, count, names
        self._metric, self._fit = metric, fit
        self.errors: list[DarkcliError] = []
        self._failed: list[FailedCheckpoint] = []
        self._originals: dict[object, str | None] = {}  # the first file with each content
        # For the weights that are run at a size: the path and the iterations of each copy.
        self._copies: dict[
            tuple[str | None, Shape | None], list[tuple[str | None, int | None]]
        ] = {}

    def scoring_of(self, model: Model, scoring: Scoring) -> Scoring:
        """With the model's fit. A file with NMS inside has that, and refuses another."""
        scoring = scoring._replace(fit=self._fit or usual_fit(model.network, self._metric))
        if not (isinstance(model, ExportedModel) and model.built_in_nms):
            return scoring
        thresh = scoring.thresholds.text(model.names) if scoring.thresholds.own else scoring.thresh
        nms = NMS if scoring.nms is None else scoring.nms
        search = model.search_for(thresh, nms, None, scoring.tile, scoring.agnostic_nms)
        floor = min(model.built_in_nms.thresholds)
        return scoring._replace(nms=search.nms, agnostic_nms=search.agnostic, floor=floor)

    def groups(self, pictures: int, scoring: Scoring) -> Iterator[list[Model]]:
        """Prepared models that can share each decoded picture, as many as memory allows."""
        group: list[Model] = []
        for given in self._models:
            try:
                if self._is_copy(given):
                    continue
                given.check_names(self._names)
                job = pictures * max(self._count, 1)
                model = given.for_job(job, scoring.workers.executor, scoring.tile)
                model.predictor()
                own = self.scoring_of(model, scoring)
            except DarkcliError as error:
                self.fail(given, error)
                continue
            if group and own != self.scoring_of(group[0], scoring):
                yield group
                group = []
            group.append(model)
            if not _has_room_for_another(group):
                yield group
                group = []
        if group:
            yield group

    def _is_copy(self, model: Model) -> bool:
        network, path = model.network, model.path
        if not path or self._count < 2:
            return False
        content = fingerprint(path, network), network.input_shape
        if content not in self._originals:
            self._originals[content] = path_of(path)
            return False
        copies = self._copies.setdefault((self._originals[content], network.input_shape), [])
        copies.append((path_of(path), iterations_of(path, network)))
        return True

    def copies_of(self, scores: Evaluation) -> list[Evaluation]:
        return [
            replace(scores, weights=path, iterations=iterations, same_as=scores.weights)
            for path, iterations in self._copies.get((scores.weights, scores.input_shape), [])
        ]

    def fail(self, model: Model, error: DarkcliError) -> None:
        weights, shape = path_of(model.path), model.network.input_shape
        self._failed.append(
            FailedCheckpoint(weights=weights, input_shape=shape, error=error.headline)
        )
        if error not in self.errors:
            self.errors.append(error.with_traceback(None))

    def failed(self) -> list[FailedCheckpoint]:
        """With their copies."""
        found = []
        for own in self._failed:
            copies = self._copies.get((own.weights, own.input_shape), [])
            found += [own, *(replace(own, weights=path) for path, _ in copies)]
        return found


def _has_room_for_another(group: list[Model]) -> bool:
    """Each worker holds them all, and half of the memory is to stay free."""
    sizes = [model.predictor().running_bytes for model in group]
    needed = sum(sizes) + sizes[-1]
    limit = group[0].settings.max_memory
    return needed <= _GROUP_BYTES and fits(2 * usable_cores() * needed, limit)
