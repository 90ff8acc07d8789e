"""What the page says of a training log: its curves, cut to what a chart can show, and findings."""

from __future__ import annotations

from math import ceil

import numpy as np

from darkcli.tensor import Array
from darkcli.tools.log import TrainingLog
from darkcli.tools.report.findings import FolderHider, finding_facts
from darkcli.tools.report.page import Facts, file_text, line_text

_STRETCHES = 300  # of iterations, each of which is one point of a curve
_MOST_CHECKPOINTS, _MOST_RESTARTS = 60, 20


def log_facts(log: TrainingLog, hide: FolderHider) -> Facts:
    iterations = np.array([point.iteration for point in log.loss])
    loss = np.array([point.loss for point in log.loss])
    average = np.array([point.average for point in log.loss])
    average = np.where(np.isfinite(average), average, loss)  # Darknet's stays NaN after one NaN
    scores = np.array([point.map for point in log.map])
    every = ceil(len(log.checkpoints) / _MOST_CHECKPOINTS) or 1
    best = log.best
    return {
        "name": file_text(log.file),
        "fork": log.fork,
        "progress": line_text(log.progress()),
        "iterations": [log.loss[0].iteration, log.last_iteration] if log.loss else None,
        "last_loss": float(average[-1]) if log.loss else None,
        "loss": curve(iterations, average, loss),
        "nan": nan_spans(iterations, loss),
        "map": curve(np.array([point.iteration for point in log.map]), scores, scores),
        "best": best and {"map": best.map, "iteration": best.iteration},
        "nearest": file_text(best.checkpoint.path) if best and best.checkpoint else None,
        "checkpoints": [(c.iteration, file_text(c.path)) for c in log.checkpoints[::-every]],
        "checkpoint_count": len(log.checkpoints),
        "resumed_at": log.resumed_at[-_MOST_RESTARTS:],
        "findings": finding_facts(log.diagnostics, hide),
    }


def _stretches(count: int) -> list[Array]:
    """The places of so many points, in equal parts."""
    return np.array_split(np.arange(count), min(count, _STRETCHES)) if count else []


def curve(iterations: Array, line: Array, values: Array) -> list[Facts | None]:
    """For each stretch, the mean of `line` and the range of `values`, so that no spike is lost.

    A stretch with only NaN is None, and leaves a gap.
    """
    finite = np.isfinite(line) & np.isfinite(values)
    return [
        {
            "iteration": float(iterations[own].mean()),
            "mean": float(line[own].mean()),
            "least": float(values[own].min()),
            "most": float(values[own].max()),
        }
        if (own := places[finite[places]]).size
        else None
        for places in _stretches(len(values))
    ]


def nan_spans(iterations: Array, values: Array) -> list[list[int]]:
    """From the first NaN or infinity to the last, of each run of stretches that have any."""
    spans: list[list[int]] = []
    goes_on = False
    for places in _stretches(len(values)):
        broken = iterations[places][~np.isfinite(values[places])].tolist()
        if broken and goes_on:
            spans[-1][1] = broken[-1]
        elif broken:
            spans.append([broken[0], broken[-1]])
        goes_on = bool(broken)
    return spans
