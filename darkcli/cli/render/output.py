"""Results on stdout: plain lines for a pipe, and wrapped, coloured ones for a terminal.

Text from files stays text: control characters are spelled out, and none is taken for markup.
"""

from __future__ import annotations

import csv
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TextIO

from darkcli.common.records import plain
from darkcli.common.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text


class Styled(NamedTuple):
    text: object
    style: str  # as rich names it

    def __str__(self) -> str:
        return str(self.text)


def terminal(stream: TextIO | None = None) -> Console | None:
    """rich's console for a stream, by default stdout, unless that goes to a pipe or a file."""
    stream = stream or sys.stdout
    if not stream.isatty():
        return None
    from rich.console import Console

    return Console(file=stream)


def rich_text(*parts: object) -> Text:
    from rich.text import Text

    return Text.assemble(
        *((printable(str(part)), part.style if isinstance(part, Styled) else "") for part in parts)
    )


def echo(*lines: str) -> None:
    """Lines of our own, exactly as they are."""
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def say(*parts: object, style: str = "", indent: int = 2, stream: TextIO | None = None) -> None:
    """One line, whose parts may be `Styled`. A terminal wraps it, and indents what follows."""
    stream = stream or sys.stdout
    if not (console := terminal(stream)):
        stream.write(printable("".join(map(str, parts))) + "\n")
        stream.flush()
        return
    text = rich_text(*parts)
    lead, rest = text[:indent], text[indent:]
    for line in rest.wrap(console, max(console.width - indent, 20)):
        line.rstrip()
        console.print(lead + line, style=style, soft_wrap=True)
        lead = rich_text(" " * indent)


def echo_patch(lines: Iterable[str]) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in lines:
        say(line, style=colours.get(line[:1], ""))


def json_text(document: object) -> str:
    """One line of valid JSON, of a record or of plain values."""
    return json.dumps(plain(document))


def echo_json(document: object) -> None:
    echo(json_text(document))


def echo_csv(rows: Iterable[Iterable[object]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    sys.stdout.flush()


def _csv_cell(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets a quote in front."""
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(value)}" if is_formula else printable(value)
