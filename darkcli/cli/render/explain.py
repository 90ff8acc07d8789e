"""`forward` and `backward` for people."""

from __future__ import annotations

from collections.abc import Sequence
from math import log10
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, say
from darkcli.cli.render.table import (
    Bar,
    bars,
    count_of_bad,
    echo_table,
    left,
    number,
    percent,
    right,
    short_type,
)
from darkcli.common.wording import plural

if TYPE_CHECKING:
    from darkcli.tools.explain.backward import Gradient, Gradients
    from darkcli.tools.explain.forward import Activations, LayerActivations


_DECADES = 10  # that a full bar spans


_LAYER = [right("#"), left("type"), right("CxHxW")]


def echo_activations(result: Activations) -> None:
    samples = f" ({plural(result.samples, 'sample')})" if result.samples > 1 else ""
    say(f"{result.input}{samples}", style="bold")
    if result.ms is None:
        _echo_figures(result.layers)
    else:
        _echo_times(result.layers)
        echo("")
        say(f"{result.ms:,.1f} ms in all layers", style="bold")


def _echo_figures(layers: Sequence[LayerActivations]) -> None:
    counts = [key for key in ("nan", "inf") if any(getattr(layer, key) for layer in layers)]
    echo_table(
        [*_LAYER, *map(right, ("min", "max", "mean", "std", "zeros", *counts))],
        (
            [
                *(layer.index, short_type(layer.type), layer.output),
                *map(number, (layer.min, layer.max, layer.mean, layer.std)),
                Styled(percent(layer.zeros), "" if layer.zeros else "dim"),
                *(count_of_bad(getattr(layer, key)) for key in counts),
            ]
            for layer in layers
        ),
    )


def _echo_times(layers: Sequence[LayerActivations]) -> None:
    slowest = max(layer.ms or 0 for layer in layers) or 1
    echo_table(
        [*_LAYER, right("ms"), right("share"), right("GFLOP/s"), bars()],
        (
            [
                *(layer.index, short_type(layer.type), layer.output),
                f"{layer.ms:.2f}",
                percent(layer.time_share or 0),
                f"{layer.gflops_per_second:.1f}" if layer.gflops_per_second else "-",
                Bar((layer.ms or 0) / slowest),
            ]
            for layer in layers
        ),
    )


def echo_gradients(result: Gradients) -> None:
    from darkcli.tools.explain.backward import BoxTarget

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
