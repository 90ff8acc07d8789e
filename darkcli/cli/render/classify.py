"""`classify` for people, and as CSV."""

from __future__ import annotations

from typing import TYPE_CHECKING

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


CSV_HEADING = ["input", "class_id", "name", "confidence"]


def echo_classes(result: Classification, form: str) -> None:
    best = result.predictions
    if form == "json":
        echo_json(result)
    elif form == "csv":
        echo_csv([result.input, p.class_id, p.name, round(p.confidence, 6)] for p in best)
    else:
        say(result.input, style="bold")
        echo_table(
            [right("class"), folding("name"), right("confidence"), bars()],
            ([p.class_id, p.name or "-", f"{p.confidence:.4f}", Bar(p.confidence)] for p in best),
        )
