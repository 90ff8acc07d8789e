"""The results of `diff`, for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isfinite

from darkcli.cli.render.output import Record, echo, folded, number, percent, say, short_type, styled
from darkcli.cli.render.table import echo_table
from darkcli.common.text import printable
from darkcli.common.units import plural
from darkcli.common.wording import layer_span
from darkcli.tools.diff.cfgs import REFERENCES

_TOTALS = {
    "input_shape": "Input CxHxW",
    "layer_count": "Layers",
    "params": "Parameters",
    "flops": "FLOPs",
    "weights_bytes": "Weights bytes",
}


def echo_cfg_diff(result: Record) -> None:
    a, b, rows = result["a"], result["b"], result["layers"]
    if result["same"]:
        return say(f"{a['cfg']} and {b['cfg']} mean the same.")
    say(f"A  {a['cfg']}", bold=True)
    say(f"B  {b['cfg']}", bold=True)
    echo("")
    if a["dialect"] != b["dialect"]:
        say(f"~ dialect: {a['dialect']} -> {b['dialect']}", fg="yellow")
    moved = {row["a"]["index"]: row["b"] and row["b"]["index"] for row in rows if row["a"]}
    if result["net"]:
        say("~ [net]", fg="yellow")
        _details(*(_change(change, moved) for change in result["net"]))
    for status, group in groupby(rows, lambda row: row["status"]):
        if status == "affected":
            _echo_affected(list(group))
        elif status != "same":
            for row in group:
                _echo_layer(row, moved)
    echo("")
    echo_table(["", ">A", ">B", ">change"], (_total(key, a[key], b[key]) for key in _TOTALS))
    echo("")
    return say(_fit(result["weights_fit"]))


def _details(*lines: str) -> None:
    for line in filter(None, lines):
        echo(*map(styled, folded(f"    {printable(line)}", indent=" " * 6)))


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_value, value)) or "none"
    return "none" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)


def _change(change: Record, moved: dict[int, int | None]) -> str:
    old = _value(change["a"])
    if change["key"] in REFERENCES and isinstance(change["a"], tuple):
        old = ", ".join(_fate(n, moved.get(n, n)) for n in change["a"])
    return f"{change['key']}: {old} -> {_value(change['b'])}"


def _fate(old: int, new: int | None) -> str:
    return str(old) if old == new else f"{old} ({'removed' if new is None else f'now {new}'})"


def _text(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


def _both(old: object, new: object) -> str:
    return _text(old) if old == new else f"{_text(old)} -> {_text(new)}"


def _effects(a: Record, b: Record) -> Iterator[str]:
    for key, title in (("output", "output"), ("params", "parameters"), ("flops", "FLOPs")):
        if a[key] != b[key]:
            yield f"({title} {_both(a[key], b[key])})"


def _echo_layer(row: Record, moved: dict[int, int | None]) -> None:
    a, b, kind = row["a"], row["b"], f"[{row['type']}]"
    if a and b:
        place = f"layer {_both(a['index'], b['index'])} {kind}, line {_both(a['line'], b['line'])}"
        say(f"~ {place}", fg="yellow")
        _details(*(_change(change, moved) for change in row["changes"]), *_effects(a, b))
    else:
        only, (sign, side, colour) = a or b, ("-", "A", "red") if a else ("+", "B", "green")
        cost = f", {plural(only['params'], 'parameter')}" * bool(only["params"])
        place = f"layer {only['index']} {kind}, line {only['line']} of {side}"
        say(f"{sign} {place}: {only['output']}{cost}", fg=colour)


def _echo_affected(rows: Sequence[Record]) -> None:
    """A run of layers whose own options are unchanged, added up."""
    a, b = (
        {
            "output": rows[-1][side]["output"],
            **{key: sum(row[side][key] for row in rows) for key in ("params", "flops")},
        }
        for side in "ab"
    )
    old, new = (layer_span(rows[0][side]["index"], rows[-1][side]["index"]) for side in "ab")
    place = old if old == new else f"{old} -> {new.partition(' ')[2]}"
    kind = f" [{rows[0]['type']}]" * (len(rows) == 1)
    say(f"  {place}{kind}: same options, other input")
    _details(*_effects(a, b))


def _total(key: str, old: object, new: object) -> list[str]:
    change = ""
    if isinstance(old, int) and isinstance(new, int) and old != new:
        change = f"{new - old:+,}" if key == "layer_count" or not old else f"{new / old - 1:+.1%}"
    return [_TOTALS[key], _text(old), _text(new), change]


def _fit(fit: Record) -> str:
    if fit["whole"]:
        return "The weights of either fit the other."
    text = "The weights of one do not fit the other"
    if fit["same_size"]:
        text += ", although they have the same size, so that Darknet would load them"
    if not (until := fit["until"]):
        return f"{text}; not even the first layer's do."
    where = "" if until["a"] == until["b"] else f" of A, which is {until['b']} of B"
    return f"{text}. They do up to layer {until['a']}{where}; `export --until` cuts them there."


def echo_checkpoint_diff(result: Record) -> None:
    for side in "ab":
        about = result[side]
        seen = f"{plural(about['seen'], 'image')} seen, iteration {about['iterations']:,}"
        say(f"{side.upper()}  {about['weights']}: {seen}", bold=True)
    echo("")
    if result["same"]:
        return say("They have the same weights.")
    rows = result["layers"]
    held = [row for row in rows if row["status"] != "missing"]
    broken = any(row["nonfinite"] for row in held)
    headings = [">#", "type", "status", ">|B-A|/|A|", ">max change", ">changed", ">BN statistics"]
    echo_table(
        [*headings, *[">nan/inf"] * broken],
        (
            [
                row["index"],
                short_type(row["type"]),
                row["status"],
                _distance(row["distance"]),
                number(row["max_change"]),
                percent(row["changed"]),
                _distance(row["statistics_distance"]),
                *[_text(row["nonfinite"])] * broken,
            ]
            for row in held
        ),
    )
    echo("")
    for status, title in (("frozen", "Frozen"), ("missing", "Missing from a backbone")):
        runs = [list(run) for key, run in groupby(rows, lambda row: row["status"]) if key == status]
        ends = (dict.fromkeys((run[0]["index"], run[-1]["index"])) for run in runs)
        if spans := ", ".join("-".join(map(str, pair)) for pair in ends):
            count = f"{sum(map(len, runs))} of {plural(len(rows), 'layer')} with weights"
            say(f"{title}: {spans} ({count})")
    if moving := [row for row in held if row["status"] == "moved"]:
        most = max(moving, key=lambda row: row["distance"])
        say(f"Moved: {plural(len(moving), 'layer')}, layer {most['index']} the furthest")
    return None


def _distance(value: float | None) -> str:
    return "-" if value is None else number(value) if isfinite(value) else "inf"
