"""A record's JSON as the HTML tables that a notebook shows."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

from darkcli.common.text import printable
from darkcli.common.wording import plural, short

# The most rows of a list: in the record itself, and folded into a cell. Deeper ones are counted.
_ROWS = (40, 6)
_WIDE = 10  # with more columns, those that are the same in every row stand above the table
_FIRST = ("rank", "index", "class_id", "name")  # the columns that say which row it is
_VALUES = 8  # of a list of plain values
_LETTERS = 400
_LEFT = 'style="text-align: left; vertical-align: top"'


def to_html(value: dict[str, Any] | list[Any]) -> str:
    html = _whole(value) if isinstance(value, dict) else _block(value, 0)
    # Without these classes, Jupyter reads text between two $ as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _whole(record: dict[str, Any]) -> str:
    """The plain fields, and then a table for each of the others."""
    fields = {key: item for key, item in record.items() if not _nests(item)}
    others = {key: item for key, item in record.items() if key not in fields}
    titled = (f"<p><b>{_text(key)}</b></p>{_block(item, 0)}" for key, item in others.items())
    return _block(fields, 0) + "".join(titled)


def _block(value: dict[str, Any] | list[Any], depth: int) -> str:
    if isinstance(value, list):
        return _rows(value, depth) if value else _text(value)
    filled = {key: item for key, item in value.items() if item is not None}
    return _table(
        f"<th {_LEFT}>{_text(key)}</th>{_cell(item, depth)}" for key, item in filled.items()
    )


def _rows(records: list[dict[str, Any]], depth: int) -> str:
    """A long list shows its first and its last rows."""
    half, left_out = _ROWS[depth] // 2, len(records) - _ROWS[depth]
    shown = records[:half] + records[-half:] if left_out > 0 else records
    keys = list(dict.fromkeys(key for row in shown for key in row if row[key] not in (None, [])))
    keys.sort(key=lambda key: key not in _FIRST)
    common = {}
    if len(keys) > _WIDE and len(records) > 1:
        first = records[0]
        same = [key for key in keys if all(row.get(key) == first.get(key) for row in records)]
        common = {key: first[key] for key in same} if same != keys else {}
        keys = [key for key in keys if key not in common]
    rows = ["".join(_cell(row.get(key), depth) for key in keys) for row in shown]
    if left_out > 0:
        rows.insert(half, f'<td colspan="{len(keys)}" {_LEFT}>... {left_out:,} more</td>')
    heading = "".join(f"<th {_LEFT}>{_text(key)}</th>" for key in keys)
    above = f"<p>in every row: {_pairs(common)}</p>" if common else ""
    return above + _table([heading, *rows])


def _cell(value: Any, depth: int) -> str:
    html = _text(value)
    if isinstance(value, dict) and len(value) <= 2:  # such as a class's number and name
        html = _pairs(value)
    elif _nests(value) and depth + 1 < len(_ROWS):
        html = f"<details><summary>{html}</summary>{_block(value, depth + 1)}</details>"
    return f"<td {_LEFT}>{html}</td>"


def _pairs(record: dict[str, Any]) -> str:
    filled = {key: item for key, item in record.items() if item is not None}
    return ", ".join(f"<i>{_text(key)}</i>&nbsp;{_text(item)}" for key, item in filled.items())


def _text(value: Any) -> str:
    """One line, safe in a page. What would need a table is counted."""
    if isinstance(value, dict):
        return plural(len(value), "field")
    if _nests(value):
        return plural(len(value), "row")
    if isinstance(value, list):
        more = [f"... {len(value) - _VALUES:,} more"] if len(value) > _VALUES else []
        return f"[{', '.join([*map(_text, value[:_VALUES]), *more])}]"
    if isinstance(value, int | float) and abs(value) >= 10_000:
        return f"{value:,.0f}".replace(",", "\N{NARROW NO-BREAK SPACE}")  # commas part lists
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else escape(printable(short(str(value), _LETTERS)))


def _table(rows: Iterable[str]) -> str:
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _nests(value: Any) -> bool:
    """Whether it is a record, or a list of records."""
    rows = value if isinstance(value, list) else [value]
    return bool(value) and all(isinstance(row, dict) for row in rows)
