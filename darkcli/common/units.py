"""Quantities as people read and type them."""

from __future__ import annotations

import re

_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")


def bytes_text(count: float) -> str:
    """`248.0 MB`, in powers of 1000."""
    power = 0
    while abs(count) >= 1000 and power < len(_BYTE_UNITS) - 1:
        count, power = count / 1000, power + 1
    return f"{count:,.{1 if power else 0}f} {_BYTE_UNITS[power]}"


def parse_bytes(text: str) -> int:
    """`500M`, `2GB` or `1.5GiB` as a number of bytes."""
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.strip().lower())
    if not found:
        raise ValueError(f"{text!r} is not a size such as 500MB or 2GiB")
    power = " kmgt".index(found[2] or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def plural(count: int, noun: str, many: str = "") -> str:
    """`1 layer`, `1,024 layers`."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
