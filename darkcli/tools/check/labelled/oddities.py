"""Why a line of a label file is not `class x y w h`, and what its writer should do."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

from darkcli.common.units import plural
from darkcli.common.wording import short
from darkcli.tools.check.labelled.scanning import NUMBER, WHOLE_NUMBER

_FORM = "write each box as `class x y w h`"
_DECIMAL_COMMAS = re.compile(rb"\s*\d+\s+[-\d\s.,e]*\d,\d[-\d\s.,e]*", re.IGNORECASE)


class Oddity(NamedTuple):
    what: str
    cure: str
    mendable: bool = True  # it is clear what was meant, so a clean copy has it right
    has_box: bool = True


def is_wide(data: bytes) -> bool:
    """UTF-16 or UTF-32."""
    return data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data[:2]


def oddity_of(line: bytes) -> Oddity:
    text = line.strip()
    if text.startswith(BOM_UTF8):
        has_box = len(text.split()) > 1 or b"," in text
        cure = "save it as UTF-8 without a BOM"
        return Oddity("the line starts with a byte-order mark", cure, has_box=has_box)
    if text.startswith((b"<", b"{", b"}")):
        return Oddity("this is XML, HTML or JSON, not a box", _FORM, False, has_box=False)
    if text.startswith((b"#", b"//")):
        return Oddity("label files have no comments", "delete the comment", has_box=False)
    if sum(bool(NUMBER.fullmatch(word)) for word in re.split(rb"[\s,;\x80-\xff]+", text)) < 2:
        return Oddity("this line is no box", "delete the line", False, has_box=False)
    if b"#" in text:
        return Oddity("label files have no comments", "delete the comment")
    if _DECIMAL_COMMAS.fullmatch(text[:200]) and len(text.split()) >= 5:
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
    if count > 6 and count % 2:
        what = f"the line is a polygon of {count // 2} points"
        return Oddity(what, "write the box around it, as `class x y w h`", False)
    if count == 5 and not WHOLE_NUMBER.fullmatch(first):
        what = f"the class is written {short(first.decode())}"
        if float(first).is_integer():
            return Oddity(what, "write the class in digits alone, such as 1")
        return Oddity(what, "put the class first, as a whole number", False)
    return Oddity(f"the line has {plural(count, 'number')}, not 5", _FORM, False)


def _quoted(word: bytes) -> str:
    return f'"{short(word.decode(errors="replace"))}"'
