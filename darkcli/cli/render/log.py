"""How `log` prints a training run, or several side by side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from darkcli.cli.render.check import echo_findings
from darkcli.cli.render.curves import COLOURS, echo_curves
from darkcli.cli.render.output import Styled, echo, echo_csv, say, terminal
from darkcli.cli.render.table import echo_facts, echo_table, folding, left, percent, right
from darkcli.common.paths import file_name
from darkcli.common.records import plain
from darkcli.common.wording import listed, plural

if TYPE_CHECKING:
    from darkcli.tools.log import TrainingLog


def echo_logs(logs: Sequence[TrainingLog]) -> None:
    if console := terminal():
        echo_curves(console, logs)
    if len(logs) == 1:
        echo_facts({key: text for key, text in _facts(logs[0]).items() if text})
    else:
        numbers = map(right, ["iteration", "avg loss", "best mAP", "at"])
        columns = [folding("log"), left("state"), *numbers, folding("nearest checkpoint")]
        echo_table(columns, map(_row, logs, cycle(COLOURS)))
    echo("")
    found = [diagnostic for log in logs for diagnostic in log.diagnostics]
    echo_findings(found)
    if not found:
        say("no faults found", style="bold green")


def _row(log: TrainingLog, colour: str) -> list[object]:
    """Its name has the colour of its curves."""
    best = log.best
    return [
        Styled(log.file, colour),
        log.state,
        f"{log.last_iteration:,}" if log.loss else "-",
        f"{log.loss[-1].average:.4g}" if log.loss else "-",
        percent(best.map) if best else "-",
        f"{best.iteration:,}" if best and best.iteration else "-",
        file_name(best.checkpoint.path) if best and best.checkpoint else "-",
    ]


def _facts(log: TrainingLog) -> dict[str, str]:
    return {
        "log": log.file,
        "fork": log.fork or "",
        "training": log.progress(),
        "resumed at": listed([f"{iteration:,}" for iteration in log.resumed_at]),
        "average loss": _loss(log),
        "best mAP": _best(log),
        "checkpoint": _checkpoint(log),
    }


def _loss(log: TrainingLog) -> str:
    if not log.loss:
        return ""
    first, last = log.loss[0], log.loss[-1]
    return f"{last.average:.4g}, from {first.average:.4g} at iteration {first.iteration:,}"


def _best(log: TrainingLog) -> str:
    if not (best := log.best):
        return "not in the log; `darkcli eval` scores the checkpoints" if log.passed() else ""
    if best.iteration is None:
        return f"{percent(best.map)}, saved as _best in a part that is cut from the log"
    text, last = f"{percent(best.map)} at iteration {best.iteration:,}", log.map[-1]
    return text if last.iteration == best.iteration else f"{text}; last {percent(last.map)}"


def _checkpoint(log: TrainingLog) -> str:
    """The one that is nearest to the best mAP, or else the latest."""
    best = log.best
    if best and best.checkpoint and best.iteration:
        gap = best.checkpoint.iteration - best.iteration
        when = f"{plural(abs(gap), 'iteration')} {'after' if gap > 0 else 'before'}"
        return f"{best.checkpoint.path}, saved {when if gap else 'at'} the best"
    if not log.checkpoints or not log.passed():
        return ""
    return f"{log.checkpoints[-1].path}, the latest, at {log.checkpoints[-1].iteration:,}"


def echo_series(logs: Sequence[TrainingLog]) -> None:
    """A row for each iteration. A cell is empty for NaN, and where no mAP was measured."""

    def rows() -> Iterator[Sequence[object]]:
        yield "file", "iteration", "loss", "average", "rate", "map"
        for log in logs:
            scores = {point.iteration: point.map for point in log.map}
            for p in log.loss:
                numbers = plain([p.loss, p.average, p.rate, scores.get(p.iteration)])
                yield log.file, p.iteration, *numbers

    echo_csv(rows())
