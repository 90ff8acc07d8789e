"""`weights` for people, and as CSV."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, echo_csv, say
from darkcli.cli.render.table import echo_facts, echo_table, left, number, right, short_type
from darkcli.common.wording import bytes_text, plural

if TYPE_CHECKING:
    from darkcli.tools.weights import LayerValues, WeightsInfo


_FIGURES = ("min", "max", "mean", "std")
_COLUMNS = ("index", "type", "offset", "count", *_FIGURES)
_COUNTS = ("nan", "inf", "dead_filters", "small_scales")


def echo_weights_csv(info: WeightsInfo, heading: bool) -> None:
    keys = [*_COLUMNS, *_COUNTS]
    if heading:
        echo_csv([[*keys, "weights"]])
    echo_csv([*(getattr(layer, key) for key in keys), info.weights] for layer in info.layers)


def echo_weights(info: WeightsInfo, small: float) -> None:
    seen = plural(info.seen, "image")
    if info.iterations is not None:
        seen += f", {plural(info.iterations, 'iteration')} of {info.batch}"
    if info.max_batches and info.max_batches > 0:
        seen += f" (max_batches={info.max_batches})"
    size = f"{bytes_text(info.bytes)} ({plural(info.bytes, 'byte')})"
    say(info.weights, style="bold")
    echo_facts(
        {
            "Size": f"{size}, {plural(info.values, 'value')}",
            "Header": f"version {info.version}, {info.header_bytes} bytes",
            "Seen": seen,
        }
    )
    if info.layers:
        echo("")
        _echo_layers(info.layers, small)


def _echo_layers(layers: Sequence[LayerValues], small: float) -> None:
    echo_table(
        [right("#"), left("type"), *map(right, ("offset", "values", *_FIGURES, "dead", "small"))],
        (
            [
                layer.index,
                short_type(layer.type),
                layer.offset,
                layer.count,
                *(number(float(f"{getattr(layer, key):.3g}")) for key in _FIGURES),
                _tally(layer.dead_filters),
                _tally(layer.small_scales),
            ]
            for layer in layers
        ),
    )
    dead = plural(sum(layer.dead_filters or 0 for layer in layers), "dead filter")
    scales = plural(sum(layer.small_scales or 0 for layer in layers), "batch-norm scale")
    echo("")
    say(f"{dead}, {scales} below {small:g}", style="bold")


def _tally(count: int | None) -> object:
    return "-" if count is None else Styled(count, "yellow" if count else "dim")
