"""The differences between two cfgs, or two checkpoints, for people."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from math import isfinite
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
from darkcli.common.wording import layer_span, plural
from darkcli.darknet.layers.base import REFERENCES
from darkcli.tools.diff import CfgDiff, Change, LayerDiff, LayerSide, WeightsFit

if TYPE_CHECKING:
    from darkcli.tools.diff.checkpoints import CheckpointDiff, LayerMovement

Moved = dict[int, int | None]  # for each layer of A, its number in B
_TOTALS = {
    "input_shape": "Input CxHxW",
    "layer_count": "Layers",
    "params": "Parameters",
    "flops": "FLOPs",
    "weights_bytes": "Weights bytes",
}


def echo_cfg_diff(result: CfgDiff) -> None:
    a, b = result.a, result.b
    if result.same:
        say(f"{a.cfg} and {b.cfg} mean the same.")
        return
    say(f"A  {a.cfg}", style="bold")
    say(f"B  {b.cfg}", style="bold")
    echo("")
    if a.dialect != b.dialect:
        say(f"~ dialect: {a.dialect} -> {b.dialect}", style="yellow")
    moved = {row.a.index: row.b.index if row.b else None for row in result.layers if row.a}
    if result.net:
        say("~ [net]", style="yellow")
        _echo_changes(result.net, moved)
    for status, group in groupby(result.layers, lambda row: row.status):
        if status == "affected":
            _echo_affected(list(group))
        elif status != "same":
            for row in group:
                _echo_layer(row, moved)
    echo("")
    totals = (_total(key, getattr(a, key), getattr(b, key)) for key in _TOTALS)
    echo_table([left(""), right("A"), right("B"), right("change")], totals)
    echo("")
    say(_fit(result.weights_fit))


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_value, value)) or "none"
    return "none" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)


def _echo_changes(changes: Sequence[Change], moved: Moved) -> None:
    for change in changes:
        old = _value(change.a)
        if change.key in REFERENCES and isinstance(change.a, tuple):
            old = ", ".join(_fate(n, moved.get(n, n)) for n in change.a)
        say(f"    {change.key}: {old} -> {_value(change.b)}", indent=6)


def _fate(old: int, new: int | None) -> str:
    return str(old) if old == new else f"{old} ({'removed' if new is None else f'now {new}'})"


def _text(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


def _both(old: object, new: object) -> str:
    return _text(old) if old == new else f"{_text(old)} -> {_text(new)}"


def _echo_effects(a: Sequence[LayerSide], b: Sequence[LayerSide]) -> None:
    """Of a run of layers: its last output, and its costs added up."""
    effects = {
        "output": (a[-1].output, b[-1].output),
        "parameters": (sum(x.params for x in a), sum(x.params for x in b)),
        "FLOPs": (sum(x.flops for x in a), sum(x.flops for x in b)),
    }
    for title, (old, new) in effects.items():
        if old != new:
            say(f"    ({title} {_both(old, new)})", style="dim", indent=6)


def _echo_layer(row: LayerDiff, moved: Moved) -> None:
    a, b, kind = row.a, row.b, f"[{row.type}]"
    if a and b:
        place = f"layer {_both(a.index, b.index)} {kind}, line {_both(a.line, b.line)}"
        say(f"~ {place}", style="yellow")
        _echo_changes(row.changes, moved)
        _echo_effects([a], [b])
    elif only := a or b:
        sign, side, colour = ("-", "A", "red") if a else ("+", "B", "green")
        cost = f", {plural(only.params, 'parameter')}" if only.params else ""
        place = f"layer {only.index} {kind}, line {only.line} of {side}"
        say(f"{sign} {place}: {only.output}{cost}", style=colour)


def _echo_affected(rows: Sequence[LayerDiff]) -> None:
    """A run of layers whose own options are unchanged."""
    a, b = [row.a for row in rows if row.a], [row.b for row in rows if row.b]
    old, new = (layer_span(side[0].index, side[-1].index) for side in (a, b))
    place = old if old == new else f"{old} -> {new.partition(' ')[2]}"
    kind = f" [{rows[0].type}]" if len(rows) == 1 else ""
    say(f"  {place}{kind}: same options, other input", indent=4)
    _echo_effects(a, b)


def _total(key: str, old: object, new: object) -> list[object]:
    change = ""
    if isinstance(old, int) and isinstance(new, int) and old != new:
        change = f"{new - old:+,}" if key == "layer_count" or not old else f"{new / old - 1:+.1%}"
    return [_TOTALS[key], _text(old), _text(new), Styled(change, "yellow")]


def _fit(fit: WeightsFit) -> str:
    if fit.whole:
        return "The weights of either fit the other."
    text = "The weights of one do not fit the other"
    if fit.same_size:
        text += ", although they have the same size, so that Darknet would load them"
    if not (until := fit.until):
        return f"{text}; not even the first layer's do."
    where = "" if until.a == until.b else f" of A, which is {until.b} of B"
    return f"{text}. They do up to layer {until.a}{where}; `export --until` cuts them there."


def echo_checkpoint_diff(result: CheckpointDiff) -> None:
    for letter, side in (("A", result.a), ("B", result.b)):
        seen = f"{plural(side.seen, 'image')} seen, iteration {side.iterations:,}"
        say(f"{letter}  {side.weights}: {seen}", style="bold")
    echo("")
    if result.same:
        say("They have the same weights.")
        return
    rows = result.layers
    _echo_movements([row for row in rows if row.status != "missing"])
    echo("")
    for status, title in (("frozen", "Frozen"), ("missing", "Missing from a backbone")):
        runs = [list(run) for key, run in groupby(rows, lambda row: row.status) if key == status]
        ends = (dict.fromkeys((run[0].index, run[-1].index)) for run in runs)
        if spans := ", ".join("-".join(map(str, pair)) for pair in ends):
            count = f"{sum(map(len, runs))} of {plural(len(rows), 'layer')} with weights"
            say(f"{title}: {spans} ({count})")
    if moving := [row for row in rows if row.status == "moved"]:
        most = max(moving, key=lambda row: row.distance or 0)
        say(f"Moved: {plural(len(moving), 'layer')}, layer {most.index} the furthest")


def _echo_movements(rows: Sequence[LayerMovement]) -> None:
    broken = any(row.nonfinite for row in rows)
    furthest = max((d for row in rows if (d := row.distance) and isfinite(d)), default=1)
    figures = ["|B-A|/|A|", "max change", "changed", "BN statistics"]
    figures += ["nan/inf"] if broken else []
    echo_table(
        [right("#"), left("type"), left("status"), *map(right, figures), bars()],
        (
            [
                row.index,
                short_type(row.type),
                Styled(row.status, "dim" if row.status == "frozen" else ""),
                _distance(row.distance),
                number(row.max_change or 0),
                percent(row.changed or 0),
                _distance(row.statistics_distance),
                *([count_of_bad(row.nonfinite or 0)] if broken else []),
                Bar((row.distance or 0) / furthest),
            ]
            for row in rows
        ),
    )


def _distance(value: float | None) -> str:
    return "-" if value is None else number(value) if isfinite(value) else "inf"
