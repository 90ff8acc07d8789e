"""How a training run went, from what Darknet printed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Literal

from darkcli.common.arguments import check_path
from darkcli.common.files import File, label, path_of
from darkcli.common.records import Record
from darkcli.common.wording import plural
from darkcli.darknet.dialects import FORK_NAMES
from darkcli.darknet.findings import ERROR
from darkcli.darknet.logs.reading import read_runs
from darkcli.darknet.logs.runs import Checkpoint, LossPoint, MapPoint, Run
from darkcli.darknet.logs.text import open_log
from darkcli.errors import DarkcliError, note
from darkcli.project.logs import find_logs
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import diagnose
from darkcli.tools.log.history import BestMap, History
from darkcli.tools.log.rules import log_rules

State = Literal["finished", "unfinished", "failed"]


@dataclass(kw_only=True)
class TrainingLog(Record):
    file: str
    fork: str | None  # None if Darknet stopped before it showed
    state: State  # "failed" also if it ran to its end and learnt nothing
    last_iteration: int | None
    max_batches: int | None  # which older forks do not print
    time_left: str | None  # Darknet's own estimate, while it is unfinished
    first_nan: int | None
    resumed_at: list[int]  # the first iteration of each later run
    best: BestMap | None
    checkpoints: list[Checkpoint]  # by iteration, each as it was saved last
    loss: list[LossPoint]
    map: list[MapPoint]
    diagnostics: list[Diagnostic]

    def passed(self) -> bool:
        return self.state != "failed"

    def progress(self) -> str:
        """Such as `unfinished at iteration 1,500 of 6,000 (25%), with 2.5 hours left`."""
        if self.last_iteration is None:
            return f"{self.state}, with no iteration"
        text = f"{self.state} at iteration {self.last_iteration:,}"
        if self.max_batches and self.last_iteration < self.max_batches:
            text += f" of {self.max_batches:,} ({100 * self.last_iteration // self.max_batches}%)"
        if self.state == "failed":
            text = text.replace("failed at", "failed; it got to")
        return f"{text}, with {self.time_left} left" if self.time_left else text

    def account(self) -> str:
        """How training went, in a line or two."""
        if errors := [found for found in self.diagnostics if found.severity is ERROR]:
            return f"failed: {errors[0].message}"
        parts = [self.progress()]
        if self.loss:
            parts.append(f"average loss {self.loss[-1].average:.4g}")
        if best := self.best:
            where = f" at {best.iteration:,}" if best.iteration else ""
            parts.append(f"best mAP {best.map:.1%}{where}")
        return "; ".join(parts)


def inspect_log(log: File) -> TrainingLog:
    """Read what any fork printed while training: as text, gzipped, or in a notebook.

    A folder stands for the newest log in it. A run that failed does not raise; see `passed()`.
    """
    check_path("log", log, stream=True)
    if (path := path_of(log)) and os.path.isdir(path):
        log = _newest_in(path)
    name = label(log)
    with open_log(log) as text:
        runs = read_runs(text.lines)
    if not runs:
        hint = "keep both of Darknet's streams: darknet detector train ... 2>&1 | tee train.log"
        if text.is_notebook:
            hint = "save the notebook with the output of the cell that trains"
        raise DarkcliError("it has no output of Darknet's training", hint=hint, file=name)
    history = History(runs)
    if replaced := len(history.trained) - len(history.joined):
        note(f"{name} also has {plural(replaced, 'earlier run')} that the last does not continue")
    diagnostics = _diagnose(history, name, numbered=not text.is_notebook)
    state: State = "finished" if history.last.finished else "unfinished"
    if any(found.severity is ERROR for found in diagnostics):
        state = "failed"
    fork = history.last.fork or history.latest.fork
    return TrainingLog(
        file=name,
        fork=FORK_NAMES[fork] if fork else None,
        state=state,
        last_iteration=history.loss[-1].iteration if history.loss else None,
        max_batches=history.latest.max_batches,
        time_left=history.last.time_left if state == "unfinished" else None,
        first_nan=history.first_nan,
        resumed_at=[run.loss[0].iteration for run in history.joined[1:]],
        best=history.best,
        checkpoints=history.checkpoints,
        loss=history.loss,
        map=history.map,
        diagnostics=diagnostics,
    )


def _newest_in(folder: str) -> str:
    if not (logs := find_logs(folder)):
        raise DarkcliError("there is no training log in this folder", hint="name one", file=folder)
    note(f"using {logs[0]}" + (f", the newest of {len(logs)} logs" if logs[1:] else ""))
    return logs[0]


def _diagnose(history: History, file: str, numbered: bool) -> list[Diagnostic]:
    """The lines of a notebook's output are not those of its file, so they are not `numbered`."""
    sources = dict(m for run in (*history.joined, history.last) for m in _messages(run))
    found = [(rule, finding) for rule in log_rules() for finding in rule.check(history)]
    if not numbered:
        found = [(rule, finding._replace(line=None)) for rule, finding in found]
    diagnostics = diagnose(found, file, lambda line: sources.get(line or 0, ""))
    return sorted(diagnostics, key=lambda own: own.code)


def _messages(run: Run) -> list[tuple[int, str]]:
    complaints = (repeated.first for repeated in run.complaints.values())
    return [*run.errors, *complaints, *filter(None, [run.first_nan])]
