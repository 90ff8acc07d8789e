"""What a log says of one run of Darknet, from its start to its end or the next start."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from math import isfinite
from typing import NamedTuple

from darkcli.common.paths import file_name
from darkcli.common.records import Record
from darkcli.darknet.dialects import Fork

_SAVED_AS = re.compile(r"(.*?)(?:_(last|best|final|ema|\d{1,9}))?\.\w+")
_ROUNDING = 1e-4  # of an mAP that is printed as a percentage


@dataclass(frozen=True, slots=True)
class LossPoint(Record):
    iteration: int
    loss: float
    average: float
    rate: float

    @property
    def is_finite(self) -> bool:
        return isfinite(self.loss) and isfinite(self.average)


@dataclass(frozen=True)
class MapPoint(Record):
    iteration: int
    map: float


@dataclass(frozen=True)
class Checkpoint(Record):
    path: str  # as Darknet printed it
    iteration: int


class Message(NamedTuple):
    line: int
    text: str


@dataclass
class Repeated:
    """A complaint that Darknet makes each time that it draws a bad file."""

    first: Message
    count: int = 0


def saved_as(path: str) -> tuple[str, str]:
    """`("my", "best")` for backup/my_best.weights. The second is empty for my.backup."""
    found = _SAVED_AS.fullmatch(file_name(path))
    return (found[1], found[2] or "") if found else (path, "")


@dataclass
class Run:
    fork: Fork | None = None
    trains: bool | None = None  # False for `detector test` or `map`; None where nothing says
    began: bool = False  # whether the log has the start of its training
    finished: bool = False
    max_batches: int | None = None
    time_left: str | None = None
    batch: int | None = None  # images in an iteration
    loss: list[LossPoint] = field(default_factory=list)
    map: list[MapPoint] = field(default_factory=list)
    stated_best: float = 0.0  # the best mAP so far, which Darknet repeats at each iteration
    saves: dict[str, int] = field(default_factory=dict)  # the iteration printed before the last one
    first_nan: Message | None = None
    errors: list[Message] = field(default_factory=list)  # at which Darknet stops
    complaints: dict[str, Repeated] = field(default_factory=dict)  # by their first words
    # Lines of the heads since a label file was missing: all, and those that had an object.
    head_lines: int = 0
    head_lines_with_objects: int = 0

    @property
    def model(self) -> str | None:
        """The name of its cfg, as its checkpoints show it."""
        return next((saved_as(path)[0] for path in self.saves), None)

    def best(self) -> tuple[float, int | None] | None:
        """The mAP of its `_best` weights, and their iteration unless that is cut from the log."""
        scores = [(point.map, point.iteration) for point in self.map if isfinite(point.map)]
        best = max(scores, default=None)
        if self.stated_best > (best[0] if best else 0) + _ROUNDING:
            return self.stated_best, None
        return best

    def checkpoints(self) -> list[Checkpoint]:
        if not self.loss:
            return []
        return [Checkpoint(path, self._saved_at(path, seen)) for path, seen in self.saves.items()]

    def _saved_at(self, path: str, seen: int) -> int:
        """A save is announced on stderr, often before the iterations that wait in stdout."""
        kind, best = saved_as(path)[1], self.best()
        if kind.isdecimal():
            return int(kind)
        if kind == "final":
            return self.loss[-1].iteration
        if kind == "best" and best and best[1] and best[1] >= seen:
            return best[1]
        seen = seen or self.loss[0].iteration - 1
        # The versions that print max_batches also flush stdout. The others save every 100.
        return seen if self.max_batches or kind == "best" else round(seen, -2)
