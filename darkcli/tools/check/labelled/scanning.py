"""What `while (fscanf(file, "%d %f %f %f %f", ...) == 5)` makes of a label file.

It heeds no lines. A number ends at the first letter that cannot belong to it, and the next one
starts right there: `1.0` is the class 1 and an x of .0.

For a line that is not `class x y w h`, `line_fault` says why, and what its writer should do.
"""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from darkcli.common.wording import plural, short
from darkcli.dataset.classes import Classes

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
_FORM = "write each box as `class x y w h`"
_DECIMAL_COMMAS = re.compile(rb"\s*\d+\s+[-\d\s.,e]*\d,\d[-\d\s.,e]*", re.IGNORECASE)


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


class LineFault(NamedTuple):
    what: str
    cure: str
    repairable: bool = True  # it is clear what was meant, so a clean copy has it right
    boxes: int = 1  # that the line was meant to hold


def line_fault(line: bytes, classes: Classes) -> LineFault:
    text = line.strip()
    first = _first_fault(text)
    if first.repairable and first.boxes and (more := _further_fault(text, classes)):
        return LineFault(f"{first.what}, and {more.what}", f"{first.cure}; {more.cure}", False)
    return first


def _further_fault(text: bytes, classes: Classes) -> LineFault | None:
    """What would still be wrong once the line was saved as Darknet wants it."""
    text = text.removeprefix(BOM_UTF8).partition(b"#")[0].replace(b'"', b"")
    is_decimal = b";" in text or _has_decimal_commas(text)
    words = text.replace(b",", b"." if is_decimal else b" ").replace(b";", b" ").split()
    name, box = b" ".join(words[:-4]), words[-4:]
    if not name or not all(map(NUMBER.fullmatch, box)):
        return _fault_of_words(words) if words else None
    if NUMBER.fullmatch(words[0]):
        if len(words) % 5:
            return _fault_of_words(words)
    elif classes.find(name.decode(errors="replace")) is None:
        return LineFault("the names file has no such class", "see that the names file has it")
    if sum(float(word) >= 2 for word in box) >= 2:
        cure = "give the centre and size, not corners, as fractions of the picture"
        return LineFault("the box seems to be in pixels", cure)
    return None


def _has_decimal_commas(text: bytes) -> bool:
    return bool(_DECIMAL_COMMAS.fullmatch(text[:200])) and len(text.split()) >= 5


def _first_fault(text: bytes) -> LineFault:
    if text.startswith(BOM_UTF8):
        has_box = len(text.split()) > 1 or b"," in text
        cure = "save it as UTF-8 without a BOM"
        return LineFault("the line starts with a byte-order mark", cure, boxes=int(has_box))
    if text.startswith((b"<", b"{", b"}")):
        return LineFault("this is XML, HTML or JSON, not a box", _FORM, False, boxes=0)
    if text.startswith((b"#", b"//")):
        return LineFault("label files have no comments", "delete the comment", boxes=0)
    if sum(bool(NUMBER.fullmatch(word)) for word in re.split(rb"[\s,;\x80-\xff]+", text)) < 2:
        return LineFault("this line is no box", "delete the line", False, boxes=0)
    if b"#" in text:
        return LineFault("label files have no comments", "delete the comment")
    if _has_decimal_commas(text):
        return LineFault("the numbers have decimal commas", "write decimal points")
    for sign, name in ((b";", "semicolons"), (b",", "commas")):
        if sign in text:
            return LineFault(f"the line has {name}", "put only blanks between the numbers")
    return _fault_of_words(text.split())


def _fault_of_words(words: list[bytes]) -> LineFault:
    first, count = words[0], len(words)
    others = [word for word in words if not NUMBER.fullmatch(word)]
    if others and others == words[:-4] and all(NUMBER.match(w) is None for w in others):
        name = _quoted(b" ".join(others))
        return LineFault(f"the class is the name {name}", "write its number, counted from 0")
    if others:
        word = ascii(short(others[0].decode(errors="replace")))  # shows invisible letters
        return LineFault(f"{word} is not a number", _FORM, False)
    if count == 6:
        return LineFault("the line has a sixth number", "delete the sixth column", False)
    if _run_together(words):
        what = f"{count // 4} boxes run together, with no line break between them"
        return LineFault(what, "end each box with a line break", False, boxes=count // 4)
    if count > 6 and count % 2:
        what = f"the line is a polygon of {count // 2} points"
        return LineFault(what, "write the box around it, as `class x y w h`", False)
    if count == 5 and not WHOLE_NUMBER.fullmatch(first):
        what = f"the class is written {short(first.decode())}"
        if float(first).is_integer():
            return LineFault(what, "write the class in digits alone, such as 1")
        return LineFault(what, "put the class first, as a whole number", False)
    return LineFault(f"the line has {plural(count, 'number')}, not 5", _FORM, False)


def _run_together(words: list[bytes]) -> bool:
    """Each class is then glued to the height before it, which is longer than the other numbers."""
    if len(words) < 9 or len(words) % 4 != 1:
        return False
    glued = words[4:-1:4]
    lengths = {len(word) for at, word in enumerate(words) if at % 4} | {len(words[-1])}
    return len(lengths) == 1 and min(map(len, glued)) > max(lengths)


def _quoted(word: bytes) -> str:
    return f'"{short(word.decode(errors="replace"))}"'
