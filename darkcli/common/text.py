"""Text files as editors really save them, decoded so that the same bytes can be written back."""

from __future__ import annotations

import codecs
import os
import re
from contextlib import suppress
from typing import NamedTuple

from darkcli.common.files import PathLike, identify, read_small
from darkcli.errors import DarkcliError

_MARKS = (  # UTF-32 first: its little-endian mark starts with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Encoding(NamedTuple):
    codec: str = "utf-8"
    mark: bytes = b""

    @property
    def wide(self) -> str:
        """`UTF-16` or `UTF-32`; empty if a plain letter is one byte, as Darknet needs."""
        return self.codec[:6].upper() if self.codec.startswith(("utf-16", "utf-32")) else ""

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def decode(data: bytes) -> tuple[str, Encoding]:
    """The text of any bytes, and the encoding that turns it back into exactly those bytes."""
    mark, codec = next(((m, c) for m, c in _MARKS if data.startswith(m)), (b"", ""))
    body = data[len(mark) :]
    for candidate in (codec or _unmarked_codec(body), "cp1252"):
        with suppress(UnicodeDecodeError):
            return body.decode(candidate), Encoding(candidate, mark)
    return body.decode("latin-1"), Encoding("latin-1", mark)


def _unmarked_codec(data: bytes) -> str:
    """UTF-16 without a mark shows as a NUL in every other byte of its ASCII letters."""
    even, odd = data[0:400:2], data[1:400:2]
    for zeros, letters, codec in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) * 2 > len(zeros) and letters.count(0) * 10 < len(letters):
            return codec
    return "utf-8"


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Only a file that has no use for LF is split at CR."""
    end = "\n" if "\n" in text.rstrip("\n") or "\r" not in text.rstrip("\r\n") else "\r"
    *whole, last = text.split(end)
    return [line + end for line in whole] + ([last] if last else [])


def refuse_non_text(data: bytes, text: str, what: str, file: object) -> None:
    """Raise unless `text`, decoded from `data`, could be `what` (such as "a cfg")."""
    if found := identify(data[:512]):
        raise DarkcliError(f"this is {found[0]}, not {what}", hint=found[1], file=file, line=1)
    if "\0" in text.rstrip("\0"):
        hint = "check that the right file has this name"
        raise DarkcliError(f"this is a binary file, not {what}", hint=hint, file=file, line=1)


def read_lines(path: PathLike, what: str) -> list[str]:
    """The lines of a small text file, without endings or the blanks around them."""
    data = read_small(path)
    text, _ = decode(data)
    refuse_non_text(data, text, what, path)
    return [line.strip() for line in split_lines(text.rstrip("\0\x1a").replace("\ufeff", ""))]


def respelled(text: str) -> str:
    """A path with the UTF-8 letters restored that an ASCII locale could not decode."""
    with suppress(UnicodeEncodeError):
        return text.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return text


def as_path(text: str) -> str:
    """The reverse: a path from a text file, as its UTF-8 bytes if the locale lacks its letters."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))
    return text


def printable(text: str) -> str:
    """Text from a file, with anything that could steer a terminal spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], respelled(text))
