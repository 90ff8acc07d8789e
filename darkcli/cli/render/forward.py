"""`forward` for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.numbers import count_of_bad, number, percent, short_type
from darkcli.cli.render.output import Styled, echo, say
from darkcli.cli.render.table import (
    Bar,
    bars,
    echo_table,
    left,
    right,
)
from darkcli.common.wording import plural

if TYPE_CHECKING:
    from darkcli.tools.explain.forward import Activations, LayerActivations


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
