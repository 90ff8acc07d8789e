"""Everything that is printed: results on stdout, the rest on stderr, and file text kept as text."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from math import isfinite
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from darkcli.common.files import writing
from darkcli.common.text import printable
from darkcli.common.wording import listed
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.darknet.network import Network

Record = dict[str, Any]  # a JSON document, or a part of one
_LONGEST_SOURCE = 200


def styled(text: str, *, err: bool = False, **style: Any) -> str:
    """`text` made safe, and in click's `style` if it goes to a terminal that wants colour."""
    stream = sys.stderr if err else sys.stdout
    unwanted = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    plain = not style or unwanted or not stream.isatty()
    return printable(text) if plain else click.style(printable(text), **style)


def width(err: bool = False) -> int | None:
    """Columns to stay within, or None if the output is not for a terminal."""
    if os.environ.get("COLUMNS", "").isdecimal() and int(os.environ["COLUMNS"]):
        return int(os.environ["COLUMNS"])
    try:
        return os.get_terminal_size((sys.stderr if err else sys.stdout).fileno()).columns or None
    except (OSError, ValueError):
        return None


def folded(line: str, indent: str = "  ", err: bool = False) -> list[str]:
    """A line of prose, broken between words if the terminal is too narrow for it."""
    columns = width(err)
    if columns is None or len(line) <= columns:
        return [line]
    from textwrap import wrap

    return wrap(
        line, columns, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def echo(*lines: str) -> None:
    """Print lines that are already safe: from `styled`, from a table, or our own words."""
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def say(text: str, **style: Any) -> None:
    """Print one line of prose, which may quote files."""
    echo(*(styled(line, **style) for line in folded(printable(text))))


def _aside(label: str, text: str, colour: str) -> None:
    lines = "\n".join(folded(f"{label}: {printable(text)}", err=True))
    print(styled(label, err=True, fg=colour, bold=True) + lines[len(label) :], file=sys.stderr)


def note(text: str) -> None:
    _aside("note", text, "cyan")


def note_written(*paths: str | None) -> None:
    if files := [path for path in paths if path and path != "-"]:
        note(f"wrote {listed(files)}")


def warning(text: str) -> None:
    _aside("warning", text, "yellow")


def quoted(line: int | None, source: str) -> list[str]:
    """A line of a file under its number, or nothing if it is blank."""
    source = source.expandtabs(4).strip()
    cut = "..." * (len(source) > _LONGEST_SOURCE)
    return [f"  {line} | {printable(source[:_LONGEST_SOURCE])}{cut}"] if source else []


def show_error(error: DarkcliError) -> None:
    _aside("error", error.headline, "red")
    for line in quoted(error.line, error.source):
        print(line, file=sys.stderr)
    if error.hint:
        _aside("hint", error.hint, "green")


def json_text(document: object) -> str:
    """One line of valid JSON: NaN and infinity become null."""
    import json

    with suppress(ValueError):
        if "\\udc" not in (text := json.dumps(document, allow_nan=False)):
            return text
    return json.dumps(_portable(document))


def _portable(value: object) -> object:
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def echo_json(document: object) -> None:
    echo(json_text(document))


def echo_csv(rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would take for a formula gets a quote in front."""
    import csv

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)

    csv.writer(sys.stdout, lineterminator="\n").writerows(map(cell, row) for row in rows)
    sys.stdout.flush()


@contextmanager
def binary_output(path: str) -> Iterator[BinaryIO]:
    """A file that is written whole or not at all, or stdout for `-`."""
    if path != "-":
        with writing(path) as file:
            yield file
    elif sys.stdout.isatty():
        raise DarkcliError(
            "binary data is not written to a terminal", hint="pipe it, or use -o FILE"
        )
    else:
        yield sys.stdout.buffer


def number(value: float) -> str:
    """Four significant digits, in at most ten columns."""
    return f"{value:.4g}" if isfinite(value) else "-"


def percent(share: float) -> str:
    return f"{share:.1%}"


def short_type(kind: str) -> str:
    return kind.replace("convolutional", "conv")


def layer_text(network: Network, index: int) -> str:
    layer = network.layers[index]
    return f"layer {index} ([{layer.kind}], line {layer.line})"
