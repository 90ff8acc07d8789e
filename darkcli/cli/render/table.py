"""Tables and their cells: rich's on a terminal, and one plain line for each row in a pipe."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Literal, NamedTuple

from darkcli.cli.render.output import Styled, echo, rich_text, say, terminal
from darkcli.common.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Rows = Sequence[Sequence[object]]
_NARROWEST = 8  # of a column that folds
_WIDEST = 1000  # to which plain cells are padded, so that one huge cell does not swell every row
_SHORTEST_BAR, _LONGEST_BAR = 6, 24


class Column(NamedTuple):
    heading: str
    kind: Literal["left", "right", "folding", "bars"]


def left(heading: str) -> Column:
    return Column(heading, "left")


def right(heading: str) -> Column:
    return Column(heading, "right")


def folding(heading: str) -> Column:
    """Text that may take several lines where a terminal is narrow. Other cells are never cut."""
    return Column(heading, "folding")


def bars(heading: str = "") -> Column:
    """Of `Bar` cells. It is shown only on a terminal that has room for it."""
    return Column(heading, "bars")


class Bar(NamedTuple):
    fraction: float


class Numbers(tuple[object, ...]):
    """Joined by commas. On a terminal a blank follows each, so that a fold never splits one."""

    def __str__(self) -> str:
        return ",".join(map(str, self))


def echo_table(columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
    if console := terminal():
        _print_rich(console, columns, list(rows))
    else:
        _print_plain(*_without_bars(columns, list(rows)))


def echo_totals(totals: dict[str, str]) -> None:
    """Labelled figures, set apart from the table above them."""
    if console := terminal():
        from rich.rule import Rule

        longest = max(map(len, totals)) + 2 + max(map(len, totals.values()))
        console.print(
            Rule(characters="-" if console.options.ascii_only else "\u2500", style="dim"),
            width=longest,
        )
    echo_facts(totals)


def echo_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts)) + 2
    for label, text in facts.items():
        say(Styled(label.ljust(width), "bold"), text, indent=width)


def _without_bars(columns: Sequence[Column], rows: Rows) -> tuple[list[Column], Rows]:
    kept = [i for i, column in enumerate(columns) if column.kind != "bars"]
    return [columns[i] for i in kept], [[row[i] for i in kept] for row in rows]


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _widths(columns: Sequence[Column], rows: Rows) -> list[int]:
    cells = zip([column.heading for column in columns], *rows)
    return [max(_length(printable(str(cell))) for cell in column) for column in cells]


def _print_plain(columns: Sequence[Column], rows: Rows) -> None:
    padded = []
    for column, *cells in zip(columns, *rows):
        texts = [column.heading, *(printable(str(cell)) for cell in cells)]
        lengths = list(map(_length, texts))
        width = max(length for length in lengths if length <= _WIDEST)
        blanks = (" " * (width - length) for length in lengths)
        pairs = zip(blanks, texts) if column.kind == "right" else zip(texts, blanks)
        padded.append(["".join(pair) for pair in pairs])
    echo(*("  ".join(row).rstrip() for row in zip(*padded)))


def _print_rich(console: Console, columns: Sequence[Column], rows: Rows) -> None:
    from rich import box
    from rich.table import Table

    rows = [[_spaced(cell) for cell in row] for row in rows]
    text_columns, text_rows = _without_bars(columns, rows)
    spare = console.width - sum(_widths(text_columns, text_rows)) - 2 * (len(text_columns) - 1)
    bar_width = min(spare - 2, _LONGEST_BAR)
    if bar_width < _SHORTEST_BAR:
        columns, rows = text_columns, text_rows
    gap = 2 if spare >= 0 else 1
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, gap - 1, 0, 0), pad_edge=False)
    table.border_style = "dim"
    least = gap * (len(columns) - 1)
    for column, width in zip(columns, _widths(columns, rows)):
        heading = rich_text(column.heading)
        if column.kind == "folding":
            table.add_column(heading, overflow="fold")
            least += min(width, _NARROWEST)
        else:
            width = bar_width if column.kind == "bars" else width
            justify: Literal["left", "right"] = "right" if column.kind == "right" else "left"
            table.add_column(heading, justify=justify, no_wrap=True, width=width)
            least += width
    full_bar = ("#" if console.options.ascii_only else "\u2501") * bar_width
    for row in rows:
        table.add_row(*(_rich_cell(cell, full_bar) for cell in row))
    # rich would cut numbers short, so too narrow a terminal is left to wrap the lines itself.
    console.width = max(console.width, least)
    console.print(table)


def _spaced(cell: object) -> object:
    return ", ".join(map(str, cell)) if isinstance(cell, Numbers) else cell


def _rich_cell(cell: object, full_bar: str) -> Text:
    if isinstance(cell, Bar):
        length = round(min(cell.fraction, 1) * len(full_bar)) if cell.fraction > 0 else 0
        return rich_text(Styled(full_bar[:length], "cyan"))
    return rich_text(Styled(cell, "dim") if cell == "-" else cell)


def number(value: float) -> str:
    """Four significant digits, in at most ten columns."""
    return f"{value:.4g}" if isfinite(value) else "-"


def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def error_text(error: float) -> str:
    return f"{error:.1e}" if error else "0"


def short_type(kind: str) -> str:
    return kind.replace("convolutional", "conv")


def count_of_bad(count: int) -> Styled:
    """Of values that are NaN or infinite."""
    return Styled(f"{count:,}", "red" if count else "dim")
