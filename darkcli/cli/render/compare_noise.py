"""What `compare` adds for a port that rounds to fewer bits."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled
from darkcli.common.wording import layer_title, listed

if TYPE_CHECKING:
    from darkcli.tools.compare.records import Comparison, LayerNoise

_NOISIEST = 5
_NONE = 1e-5  # below this, it is float32's own rounding
_NAMED = 3  # of those, in words
_TOO_MUCH = {"int8": 0.3, "float16": 0.02}  # for rounding to add in one layer


def _noisiest(result: Comparison) -> list[LayerNoise]:
    layers = [row for row in result.noise.layers if row.added >= _NONE] if result.noise else []
    return sorted(layers, key=lambda row: -row.added)[:_NOISIEST]


def _steepest(result: Comparison) -> tuple[LayerNoise, LayerNoise] | None:
    """The two rows between which the total rises most, if it is noise from before that grows."""
    peak, steps = None, []
    for row in result.noise.layers if result.noise else []:
        if peak and row.total - peak.total > 2 * max(row.added, _NONE):
            steps.append((peak, row))
        if not peak or row.total > peak.total:
            peak = row
    return max(steps, key=lambda step: step[1].total - step[0].total, default=None)


def noisy_rows(result: Comparison) -> list[int]:
    """The layers that the table should show."""
    return [row.index for row in (*_noisiest(result), *(_steepest(result) or ()))]


def noise_cells(result: Comparison, index: int | None) -> list[object]:
    """Under `added` and `total`, if the table has those columns."""
    if not result.noise:
        return []
    row = next((row for row in result.noise.layers if row.index == index), None)
    if not row:
        return ["", ""]
    style = "bold" if row in _noisiest(result) else ""
    return [Styled(_text(row.added), style), _text(row.total)]


def noise_lines(result: Comparison) -> Iterator[str]:
    if not (result.noise and (worst := _noisiest(result)[:_NAMED])):
        return
    if result.noise.precision == "int8":
        yield "the port is quantised, so some error is to be expected in every layer"
    first, last = result.layers[worst[0].index], result.noise.layers[-1]
    title = layer_title(first.index, first.type, first.line)
    line = f"most noise enters at {title}, which adds {_text(worst[0].added)}"
    if others := [f"{row.index} ({_text(row.added)})" for row in worst[1:]]:
        line += f", then at {listed(others)}"
    yield line
    line = f"by layer {last.index} it totals {_text(last.total)}"
    if step := _steepest(result):
        line += f"; layer {step[1].index} magnifies it most, "
        line += f"from {_text(step[0].total)} to {_text(step[1].total)}"
    yield line
    if worst[0].added > _TOO_MUCH[result.noise.precision]:
        yield "that is more than rounding should add: look there for a bad range, or a mistake"
    yield "--boxes tells whether its predictions suffer, on many pictures"


def _text(fraction: float) -> str:
    """Two or three digits, from float16's 0.03% to int8's 30%."""
    if not isfinite(fraction):
        return "inf"
    if fraction < _NONE:
        return "0"
    return f"{fraction:.3%}" if fraction < 0.01 else f"{fraction:.1%}"
