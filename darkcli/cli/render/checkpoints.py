"""Two checkpoints' differences, for people."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from math import isfinite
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
    from darkcli.tools.diff.records import CheckpointDiff, LayerMovement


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
