"""`classify` for people, and as CSV."""

from __future__ import annotations

from typing import TYPE_CHECKING

from darkcli.cli.render.frames import input_cells, input_heading, title
from darkcli.cli.render.output import echo_csv, echo_json, say
from darkcli.cli.render.table import (
    Bar,
    bars,
    echo_table,
    folding,
    right,
)

if TYPE_CHECKING:
    from darkcli.tools.classify import Classification


def echo_heading(has_frames: bool) -> None:
    echo_csv([[*input_heading(has_frames), "class_id", "name", "confidence"]])


def echo_classes(result: Classification, form: str, has_frames: bool) -> None:
    best = result.predictions
    if form == "json":
        echo_json(result)
    elif form == "csv":
        first = input_cells(result, has_frames)
        echo_csv([*first, p.class_id, p.name, round(p.confidence, 6)] for p in best)
    else:
        say(title(result), style="bold")
        echo_table(
            [right("class"), folding("name"), right("confidence"), bars()],
            ([p.class_id, p.name or "-", f"{p.confidence:.4f}", Bar(p.confidence)] for p in best),
        )
