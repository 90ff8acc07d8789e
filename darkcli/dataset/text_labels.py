"""Darknet's label files, with a line `class x y w h` for each object, as people save them."""

from __future__ import annotations

import re
from codecs import BOM_UTF8

from darkcli.common.files import read_small
from darkcli.common.text import lines_of
from darkcli.common.wording import plural, short
from darkcli.dataset.classes import Classes, LabelError
from darkcli.dataset.geometry import check_box
from darkcli.dataset.records import Label
from darkcli.errors import DarkcliError

_FORM = "write each object as `class x y w h`"
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_PLAIN = re.compile(r"[0-9]{1,9}(?:[ \t]+[0-9]+(?:\.[0-9]*)?){4}")  # nearly every line


def read_text_labels(path: str, classes: Classes) -> tuple[list[Label], set[str]]:
    """The labels, and the quirks that were forgiven, though Darknet would stumble on them."""
    data = read_small(path)
    labels: list[Label] = []
    quirks = {"a byte-order mark"} if data.startswith(BOM_UTF8) else set()
    if b"\0" in data.rstrip(b"\0"):
        quirks.add("UTF-16")
    for number, line in enumerate(lines_of(data, "a label file", path), start=1):
        try:
            if _PLAIN.fullmatch(line):
                first, *box = line.split()
                labels.append(_label(classes.by_number(int(first)), box))
            else:
                labels += _unusual(line, classes, quirks)
        except LabelError as error:
            raise DarkcliError(
                error.message, hint=error.hint, file=path, line=number, source=line
            ) from None
    return labels, quirks


def _label(class_id: int, words: list[str]) -> Label:
    box = list(map(float, words))
    check_box(box)
    return Label(class_id, box)


def _unusual(line: str, classes: Classes, quirks: set[str]) -> list[Label]:
    code, comment, _ = line.partition("#")
    if comment:
        quirks.add("comments")
    words = _words(code, quirks)
    name = " ".join(words[:-4])
    if len(words) > 4 and not _NUMBER.fullmatch(words[0]) and _are_numbers(words[-4:]):
        if not classes.named:
            raise LabelError(f'the class "{short(name)}" is a name', "give the names file too")
        quirks.add("names for classes")
        return [_label(classes.by_name(name), words[-4:])]
    if other := next((word for word in words if not _NUMBER.fullmatch(word)), None):
        raise LabelError(f'"{short(other)}" is not a number', _FORM)
    # Darknet reads five numbers at a time, so it takes several objects on one line.
    several = len(words) % 5 == 0 and all(word.isdigit() for word in words[::5])
    if len(words) != 5 and not several:
        raise LabelError(*_miscount(len(words)))
    objects = [words[start : start + 5] for start in range(0, len(words), 5)]
    return [_label(_class_number(first, classes, quirks), box) for first, *box in objects]


def _words(text: str, quirks: set[str]) -> list[str]:
    """A comma parts numbers, unless blanks or semicolons do; then it is a decimal point."""
    if '"' in text:
        quirks.add("quotes")
        text = re.sub(r'"([^"]*)"', lambda field: field[1].replace(",", "."), text)
    if ";" in text:
        quirks.add("semicolons")
        text = text.replace(";", " ")
    words = text.split()
    if "," not in text:
        return words
    if len(words) > 4 and "." not in text and not any(word.endswith(",") for word in words):
        quirks.add("decimal commas")
        return [word.replace(",", ".") for word in words]
    quirks.add("commas")
    return text.replace(",", " ").split()


def _are_numbers(words: list[str]) -> bool:
    return all(map(_NUMBER.fullmatch, words))


def _class_number(word: str, classes: Classes, quirks: set[str]) -> int:
    if not float(word).is_integer():
        raise LabelError(f"the class {short(word)} is not a whole number", _FORM)
    if not word.lstrip("+-").isdigit():
        quirks.add("classes like 1.0")
    return classes.by_number(int(float(word)))


def _miscount(count: int) -> tuple[str, str]:
    message = f"the line has {plural(count, 'number')}, not five"
    if count == 6:
        return message, "if the sixth is a score or a track's number, delete that column"
    if count > 6 and count % 2:
        return message, f"it may be a polygon, or have commas as decimal points too; {_FORM}"
    return message, _FORM
