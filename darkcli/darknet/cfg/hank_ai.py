"""How the hank-ai fork takes a line apart, which is not how the older forks do.

They delete every blank and read what is left. It trims the line, cuts a comment off, and wants the
rest to be exactly right.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

_FLOAT_LIMIT = 3.4028235e38
_ASSIGNMENT = re.compile(r"([^#= \t]+)[ \t]*=([^#]+)")
_NUMERIC = re.compile(r"[-.0-9]+")
_NUMBER = re.compile(r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)")
_INTEGRAL = re.compile(r"[-0-9]+")


def assignment(line: str) -> tuple[str, str] | None:
    """The key and the value of a line that is no header. None if the fork skips the line.

    `size=` is skipped, but `size= # none` sets size to the empty text.
    """
    found = _ASSIGNMENT.match(line.strip(" \t\r\n"))
    return (found[1], found[2].strip(" \t\r\n")) if found else None


def looks_numeric(text: str) -> bool:
    """Such a value must be a number, whatever its key, or the fork stops."""
    return bool(_NUMERIC.fullmatch(text))


def number(text: str) -> float | None:
    """None if the fork stops on it: there is no exponent, plus sign or blank in its numbers."""
    found = _NUMBER.match(text) if looks_numeric(text) else None
    return float(found[0]) if found and abs(float(found[0])) <= _FLOAT_LIMIT else None


def whole_number(text: str) -> int | None:
    """It goes through a float32, so 2.9 is 2, and 16777217 is 16777216."""
    value = number(text)
    return None if value is None else int(struct.unpack("f", struct.pack("f", value))[0])


def numbers(text: str) -> Iterator[float]:
    """Any other character separates items, so 1e-3 is 1 and -3. A lone `-` or `.` ends the list."""
    for run in _NUMERIC.findall(text):
        if (value := number(run)) is None:
            return
        yield value


def whole_numbers(text: str) -> Iterator[int]:
    """Here a point separates items too, so 4800.0 is 4800 and 0."""
    for run in _INTEGRAL.findall(text):
        if (value := number(run)) is None or not -(2**31) <= value < 2**31:
            return
        yield int(value)
