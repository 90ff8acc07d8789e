"""Curves over the iterations of training, drawn by plotext on a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, isfinite, log10
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rich.console import Console

    from darkcli.tools.log import TrainingLog

COLOURS = ("cyan", "magenta", "green", "blue", "red")  # which plotext and rich both know
_HEIGHT, _WIDEST, _NARROWEST = 14, 140, 50

Points = list[tuple[float, float]]


class _Panel(NamedTuple):
    title: str
    curves: list[Points]  # one for each log
    ticks: dict[float, str]


def echo_curves(console: Console, logs: Sequence[TrainingLog]) -> None:
    """The loss and the mAP side by side, where there is room and anything to draw."""
    width = min(console.width, _WIDEST)
    panels = list(filter(None, [_loss_panel(logs, width), _map_panel(logs)]))
    if not panels or width < _NARROWEST:
        return
    import plotext
    from rich.text import Text

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.plot_size(width, _HEIGHT)
    figure.subplots(1, len(panels))
    first = min(log.loss[0].iteration for log in logs if log.loss) - 1
    last = max(log.loss[-1].iteration for log in logs if log.loss)
    for column, panel in enumerate(panels, 1):
        plot = figure.subplot(1, column) if len(panels) > 1 else figure
        _draw(plot, panel, first, last, console.options.ascii_only)
    console.print(Text.from_ansi(figure.build().string().rstrip("\n")), soft_wrap=True)


def _draw(plot: Any, panel: _Panel, first: int, last: int, ascii_only: bool) -> None:
    plot.theme("colorless")
    plot.title(panel.title)
    plot.axes(not ascii_only)
    for place, points in enumerate(panel.curves):
        if points:
            plot.draw(_signal(plot, points, COLOURS[place % len(COLOURS)], ascii_only))
    iterations = [first, (first + last) // 2, last]
    plot.ruler("x").lim(first, last).ticks(iterations, [f"{at:,}" for at in iterations])
    plot.ruler("y").lim(min(panel.ticks), max(panel.ticks))
    plot.ruler("y").ticks(list(panel.ticks), list(panel.ticks.values()))


def _signal(plot: Any, points: Points, colour: str, ascii_only: bool) -> Any:
    import plotext

    marker = plotext.marker("*" if ascii_only else "hd", pixel=colour)
    return plot.signal(*map(list, zip(*points)), marker=marker).lines()


def _loss_panel(logs: Sequence[TrainingLog], width: int) -> _Panel | None:
    """On a log scale, since the first iterations would flatten all the others."""
    curves: list[Points] = []
    for log in logs:
        drawn = [point for point in log.loss if isfinite(point.average) and point.average > 0]
        step = ceil(len(drawn) / (2 * width)) or 1
        parts = (drawn[at : at + step] for at in range(0, len(drawn), step))
        curves.append([(p[-1].iteration, log10(fmean(q.average for q in p))) for p in parts])
    heights = [y for curve in curves for _, y in curve]
    if len(set(heights)) < 2:
        return None
    low, high = min(heights), max(heights)
    ticks = [low + (high - low) * step / 3 for step in range(4)]
    labels = {y: f"{10**y:.0f}" if 2 <= y < 6 else f"{10**y:.3g}" for y in ticks}
    return _Panel("average loss (log scale)", curves, labels)


def _map_panel(logs: Sequence[TrainingLog]) -> _Panel | None:
    curves: list[Points] = [
        [(point.iteration, point.map) for point in log.map if isfinite(point.map)] for log in logs
    ]
    if not any(curves):
        return None
    top = ceil(10 * max(y for curve in curves for _, y in curve)) / 10 or 0.1
    return _Panel("mAP", curves, {y: f"{y:.0%}" for y in (0, top / 2, top)})
