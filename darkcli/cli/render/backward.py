"""`backward` for people."""

from __future__ import annotations

from math import log10
from typing import TYPE_CHECKING

from darkcli.cli.render.numbers import count_of_bad, percent, short_type
from darkcli.cli.render.output import echo, say
from darkcli.cli.render.table import (
    Bar,
    bars,
    echo_table,
    left,
    right,
)
from darkcli.common.wording import plural

if TYPE_CHECKING:
    from darkcli.tools.explain.backward import Gradient, Gradients


_DECADES = 10  # that a full bar spans


def echo_gradients(result: Gradients) -> None:
    from darkcli.tools.explain.targets import BoxTarget

    target = result.target
    say(f"{result.input}: gradient of {target}", style="bold")
    if isinstance(target, BoxTarget):
        box, (row, col) = ",".join(f"{n:.0f}" for n in target.xyxy), target.cell
        say(f"head {target.head}, anchor {target.anchor}, row {row}, column {col}; at {box}")
    reached = [layer for layer in result.layers if layer.reached]
    gradients = [result.input_gradient, *reached]
    top = max((found.norm for found in gradients if found.norm > 0), default=1)
    broken = any(found.nan or found.inf for found in gradients)

    def cells(found: Gradient) -> list[object]:
        length = max(1 + log10(found.norm / top) / _DECADES, 0.05) if found.norm > 0 else 0
        low, high, norm = (f"{value:.1e}" for value in (found.min, found.max, found.norm))
        bad = [count_of_bad(found.nan + found.inf)] if broken else []
        return [found.output, low, high, percent(found.zeros), norm, *bad, Bar(length)]

    headings = ["CxHxW", "min", "max", "zeros", "norm", *(["NaN or inf"] if broken else [])]
    echo_table(
        [right("#"), left("type"), *map(right, headings), bars("log norm")],
        [
            ["", "input", *cells(result.input_gradient)],
            *([layer.index, short_type(layer.type), *cells(layer)] for layer in reached),
        ],
    )
    if apart := len(result.layers) - len(reached):
        echo("")
        say(f"Left out: {plural(apart, 'layer')} that the target does not depend on.")
