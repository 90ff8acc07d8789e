"""Why a line of a label file is not `class x y w h`, and what its writer should do."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import TYPE_CHECKING, NamedTuple

from darkcli.common.units import plural
from darkcli.common.wording import short
from darkcli.tools.check.labelled.scanning import NUMBER, WHOLE_NUMBER

if TYPE_CHECKING:
    from darkcli.dataset.classes import Classes

_FORM = "write each box as `class x y w h`"
_DECIMAL_COMMAS = re.compile(rb"\s*\d+\s+[-\d\s.,e]*\d,\d[-\d\s.,e]*", re.IGNORECASE)


class Oddity(NamedTuple):
    what: str
    cure: str
    mendable: bool = True  # it is clear what was meant, so a clean copy has it right
    boxes: int = 1  # that the line was meant to hold


def is_wide(data: bytes) -> bool:
    """UTF-16 or UTF-32."""
    return data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data[:2]


def oddity_of(line: bytes, classes: Classes) -> Oddity:
    text = line.strip()
    first = _first_oddity(text)
    if first.mendable and first.boxes and (more := _further_oddity(text, classes)):
        return Oddity(f"{first.what}, and {more.what}", f"{first.cure}; {more.cure}", False)
    return first


def _further_oddity(text: bytes, classes: Classes) -> Oddity | None:
    """What would still be wrong once the line was saved as Darknet wants it."""
    text = text.removeprefix(BOM_UTF8).partition(b"#")[0].replace(b'"', b"")
    is_decimal = b";" in text or _has_decimal_commas(text)
    words = text.replace(b",", b"." if is_decimal else b" ").replace(b";", b" ").split()
    name, box = b" ".join(words[:-4]), words[-4:]
    if not name or not all(map(NUMBER.fullmatch, box)):
        return _oddity_of_words(words) if words else None
    if NUMBER.fullmatch(words[0]):
        if len(words) % 5:
            return _oddity_of_words(words)
    elif classes.find(name.decode(errors="replace")) is None:
        return Oddity("the names file has no such class", "see that the names file has it")
    if sum(float(word) >= 2 for word in box) >= 2:
        cure = "give the centre and size as fractions of the picture"
        return Oddity("the box seems to be in pixels", cure)
    return None


def _has_decimal_commas(text: bytes) -> bool:
    return bool(_DECIMAL_COMMAS.fullmatch(text[:200])) and len(text.split()) >= 5


def _first_oddity(text: bytes) -> Oddity:
    if text.startswith(BOM_UTF8):
        has_box = len(text.split()) > 1 or b"," in text
        cure = "save it as UTF-8 without a BOM"
        return Oddity("the line starts with a byte-order mark", cure, boxes=int(has_box))
    if text.startswith((b"<", b"{", b"}")):
        return Oddity("this is XML, HTML or JSON, not a box", _FORM, False, boxes=0)
    if text.startswith((b"#", b"//")):
        return Oddity("label files have no comments", "delete the comment", boxes=0)
    if sum(bool(NUMBER.fullmatch(word)) for word in re.split(rb"[\s,;\x80-\xff]+", text)) < 2:
        return Oddity("this line is no box", "delete the line", False, boxes=0)
    if b"#" in text:
        return Oddity("label files have no comments", "delete the comment")
    if _has_decimal_commas(text):
        return Oddity("the numbers have decimal commas", "write decimal points")
    for sign, name in ((b";", "semicolons"), (b",", "commas")):
        if sign in text:
            return Oddity(f"the line has {name}", "put only blanks between the numbers")
    return _oddity_of_words(text.split())


def _oddity_of_words(words: list[bytes]) -> Oddity:
    first, count = words[0], len(words)
    strangers = [word for word in words if not NUMBER.fullmatch(word)]
    if strangers and strangers == words[:-4] and all(NUMBER.match(w) is None for w in strangers):
        name = _quoted(b" ".join(strangers))
        return Oddity(f"the class is the name {name}", "write its number, counted from 0")
    if strangers:
        word = ascii(short(strangers[0].decode(errors="replace")))  # shows invisible letters
        return Oddity(f"{word} is not a number", _FORM, False)
    if count == 6:
        return Oddity("the line has a sixth number", "delete the sixth column", False)
    if _run_together(words):
        what = f"{count // 4} boxes run together, with no line break between them"
        return Oddity(what, "end each box with a line break", False, boxes=count // 4)
    if count > 6 and count % 2:
        what = f"the line is a polygon of {count // 2} points"
        return Oddity(what, "write the box around it, as `class x y w h`", False)
    if count == 5 and not WHOLE_NUMBER.fullmatch(first):
        what = f"the class is written {short(first.decode())}"
        if float(first).is_integer():
            return Oddity(what, "write the class in digits alone, such as 1")
        return Oddity(what, "put the class first, as a whole number", False)
    return Oddity(f"the line has {plural(count, 'number')}, not 5", _FORM, False)


def _run_together(words: list[bytes]) -> bool:
    """Each class is then glued to the height before it, which is longer than the other numbers."""
    if len(words) < 9 or len(words) % 4 != 1:
        return False
    glued = words[4:-1:4]
    lengths = {len(word) for at, word in enumerate(words) if at % 4} | {len(words[-1])}
    return len(lengths) == 1 and min(map(len, glued)) > max(lengths)


def _quoted(word: bytes) -> str:
    return f'"{short(word.decode(errors="replace"))}"'
