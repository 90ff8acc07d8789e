"""What `while (fscanf(file, "%d %f %f %f %f", ...) == 5)` makes of a label file.

It heeds no lines. A number ends at the first letter that cannot belong to it, and the next one
starts right there: `1.0` is the class 1 and an x of .0.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

_INTEGER = rb"[-+]?\d+"
_DECIMAL = rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_HEXADECIMAL = rb"[-+]?0x(?:[\da-f]+(?:\.[\da-f]*)?|\.[\da-f]+)(?:p[-+]?\d+)?"
_BOX = rb"\s*(%b)" % _INTEGER + 4 * (rb"\s+(%b)" % _DECIMAL) + rb"\s*"

NUMBER = re.compile(_DECIMAL, re.IGNORECASE)
WHOLE_NUMBER = re.compile(_INTEGER)
_ONE_BOX = re.compile(_BOX, re.IGNORECASE)
_CLASS_FIELD = re.compile(rb"\s*(%b)" % _INTEGER)
_FLOAT_FIELD = re.compile(rb"\s*(%b|%b)" % (_HEXADECIMAL, _DECIMAL), re.IGNORECASE)
_MOST_DIGITS = 18  # of a class, beyond which all are equally wrong


class Box(NamedTuple):
    line: int
    class_id: int
    x: float
    y: float
    w: float
    h: float


class Scan(NamedTuple):
    """The boxes that Darknet takes from a file."""

    boxes: list[Box]  # those that were meant
    odd_lines: list[int]  # that hold anything but whole boxes
    garbled: list[Box]  # put together from shifted numbers


def scan(data: bytes) -> Scan:
    lines = data.splitlines()
    boxes = []
    for number, line in enumerate(lines, 1):
        if found := _ONE_BOX.fullmatch(line):
            class_id, x, y, w, h = found.groups()
            boxes.append(Box(number, _integer(class_id), float(x), float(y), float(w), float(h)))
        elif line.strip():
            return _scan_odd(lines)
    return Scan(boxes, [], [])


def _scan_odd(lines: list[bytes]) -> Scan:
    words = [line.split() for line in lines]
    read = list(boxes_read(lines))
    in_range = all(0 <= value <= 1 for box in read for value in box[2:])
    if in_range and _are_boxes([word for line in words for word in line]):
        return Scan(read, [], [])  # only the lines are broken in other places
    odd_lines = [number for number, line in enumerate(words, 1) if not _are_boxes(line)]
    meant = {
        box: None
        for number, line in enumerate(words, 1)
        if len(line) <= 6 or _are_boxes(line)  # more numbers than that are a polygon
        for box in _leading_boxes(number, line)
    }
    boxes = [box for box in read if box in meant]
    return Scan(boxes, odd_lines, [box for box in read if box not in meant])


def _are_boxes(words: list[bytes]) -> bool:
    return 5 * len(_leading_boxes(0, words)) == len(words)


def _leading_boxes(line: int, words: list[bytes]) -> list[Box]:
    boxes = []
    for first in range(0, len(words), 5):
        five = words[first : first + 5]
        if not _ONE_BOX.fullmatch(b" ".join(five)):
            break
        boxes.append(Box(line, _integer(five[0]), *map(float, five[1:])))
    return boxes


def boxes_read(lines: list[bytes]) -> Iterator[Box]:
    """Each with the line on which its class stands."""
    fields: list[bytes] = []
    first_line = 0
    for number, text in enumerate(lines, 1):
        at, line = 0, text.rstrip()
        while at < len(line):
            found = (_FLOAT_FIELD if fields else _CLASS_FIELD).match(line, at)
            if not found:
                return
            if not fields:
                first_line = number
            fields.append(found[1])
            at = found.end()
            if len(fields) == 5:
                yield Box(first_line, _integer(fields[0]), *map(_float, fields[1:]))
                fields = []


def _integer(text: bytes) -> int:
    if len(text) <= _MOST_DIGITS:
        return int(text)
    return int(max(-(10**_MOST_DIGITS), min(float(text), 10**_MOST_DIGITS)))


def _float(text: bytes) -> float:
    try:
        return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
    except OverflowError:
        return inf
