"""Plain aligned tables. A cell is never cut short, and a piped row is never more than one line.

rich's tables would take longer to import and lay out than `summary` takes altogether.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from darkcli.cli.render.output import echo, styled, width
from darkcli.common.text import printable

_NARROWEST = 8  # of a column that may fold


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` is set to the right. One that starts with `~` folds its cells
    after commas and blanks where a terminal is too narrow.
    """
    cells = [[heading.lstrip(">~") for heading in headings]]
    cells += [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_length, column)) for column in zip(*cells)]
    gap, room = 2, width()
    if room and sum(widths) + gap * (len(widths) - 1) > room:
        folding = [i for i, heading in enumerate(headings) if heading.startswith("~")]
        spare = sum(max(widths[i] - 2 * _NARROWEST, 0) for i in folding)
        gap = 2 if sum(widths) - spare + 2 * (len(widths) - 1) <= room else 1
        for i in folding:
            excess = max(sum(widths) + gap * (len(widths) - 1) - room, 0)
            limit = max(widths[i] - excess, _NARROWEST)
            widths[i] = max(_length(part) for row in cells for part in _fold(row[i], limit))
    lines = []
    for row in cells:
        for parts in zip_longest(*map(_fold, row, widths), fillvalue=""):
            lines.append((" " * gap).join(map(_pad, parts, widths, headings)).rstrip())
    echo(styled(lines[0], bold=True), *lines[1:])


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _pad(text: str, columns: int, heading: str) -> str:
    blanks = " " * (columns - _length(text))
    return blanks + text if heading.startswith(">") else text + blanks


def _fold(text: str, columns: int) -> list[str]:
    if _length(text) <= columns:
        return [text]
    lines = [""]
    for word in re.split(r"(?<=[, ])", text):
        if lines[-1] and _length(lines[-1] + word.rstrip()) > columns:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]
