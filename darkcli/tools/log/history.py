"""The runs of a log, joined into the one training that the last of them continues."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

from darkcli.common.records import Record
from darkcli.darknet.logs.runs import Checkpoint, LossPoint, MapPoint, Run, saved_as


@dataclass(frozen=True)
class BestMap(Record):
    map: float
    iteration: int | None  # None if it is in a part that was cut from the log
    checkpoint: Checkpoint | None  # the nearest that was saved and not overwritten


class History:
    """A run that resumes at iteration 201 takes the place of all that came after 200."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.last = runs[-1]  # which may have stopped before its first iteration
        self.trained = [run for run in runs if run.loss]
        self.latest = self.trained[-1] if self.trained else self.last
        self.joined: list[Run] = []  # those that have a part in the series
        self.loss: list[LossPoint] = []
        self.map: list[MapPoint] = []
        self.checkpoints: list[Checkpoint] = []
        for run in self.trained:
            self._join(run)
        self.first_nan = next((p.iteration for p in self.loss if not p.is_finite), None)
        self.scores = [point for point in self.map if isfinite(point.map)]
        self.best = self._best()

    def _join(self, run: Run) -> None:
        start = run.loss[0].iteration
        if run.model and any(other.model not in (None, run.model) for other in self.joined):
            start = 0  # it trains another cfg
        self.joined = [*(r for r in self.joined if r.loss[0].iteration < start), run]
        while self.loss and self.loss[-1].iteration >= start:
            self.loss.pop()
        self.loss += run.loss
        self.map = [point for point in self.map if point.iteration < start] + run.map
        kept = [c for c in self.checkpoints if c.iteration < start and c.path not in run.saves]
        self.checkpoints = sorted(kept + run.checkpoints(), key=lambda c: c.iteration)

    def sound_checkpoints(self) -> list[Checkpoint]:
        """Those from before the loss became NaN for good."""
        if self.first_nan is None or self.recovered:
            return self.checkpoints
        return [saved for saved in self.checkpoints if saved.iteration < self.first_nan]

    @property
    def recovered(self) -> bool:
        """Whether the loss is a number again at the end. Its average may stay NaN for ever."""
        return all(isfinite(point.loss) for point in self.loss[-10:])

    def _best(self) -> BestMap | None:
        top = max(self.scores, key=lambda point: (point.map, point.iteration), default=None)
        bests = filter(None, (run.best() for run in self.joined))
        unseen = max((score for score, iteration in bests if iteration is None), default=0)
        if unseen > (top.map if top else 0):
            return BestMap(unseen, None, None)
        return BestMap(top.map, top.iteration, self.nearest(top.iteration)) if top else None

    def nearest(self, iteration: int) -> Checkpoint | None:
        """Of equals, not `_last`, which the next save replaces."""

        def distance(saved: Checkpoint) -> tuple[int, bool]:
            return abs(saved.iteration - iteration), saved_as(saved.path)[1] in ("last", "ema", "")

        return min(self.sound_checkpoints(), key=distance, default=None)
