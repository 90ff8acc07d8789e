"""Text files as editors really save them."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from typing import NamedTuple

import chardet

from darkcli.common.files import PathLike, identify, read_small
from darkcli.errors import DarkcliError, warn

UNREADABLE = "\ufffd"  # stands for bytes that are no letter of the encoding

_CODE_PAGES = {
    "cp874": "Windows-874 (Thai)",
    "cp932": "Shift JIS (Japanese)",
    "cp949": "Windows-949 (Korean)",
    "cp1250": "Windows-1250 (Central European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp1252": "Windows-1252 (Western)",
    "cp1253": "Windows-1253 (Greek)",
    "cp1254": "Windows-1254 (Turkish)",
    "cp1256": "Windows-1256 (Arabic)",
    "gb18030": "GB18030 (simplified Chinese)",
    "big5hkscs": "Big5 (traditional Chinese)",
}
_UNICODE = (
    "ascii", "utf-8", "utf-8-sig",
    "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
)  # fmt: skip
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Encoding(NamedTuple):
    """How text is turned back into the bytes of its file."""

    codec: str = "utf-8"
    mark: bytes = b""  # the byte-order mark that the file starts with

    @property
    def wide(self) -> str:
        """`UTF-16` or `UTF-32`; empty if a plain letter is one byte, as Darknet needs."""
        return self.codec[:6].upper() if self.codec.startswith(("utf-16", "utf-32")) else ""

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.codec, "replace")


def encoding_of(data: bytes) -> Encoding:
    found = chardet.detect(
        data,
        include_encodings=[*_UNICODE, *_CODE_PAGES],
        max_bytes=len(data) + 1,
        compat_names=False,
    )
    codec = found["encoding"]
    if codec in ("utf-16", "utf-32"):  # with a mark, whose order an edited line has to follow
        mark = data[: len("".encode(codec))]
        return Encoding(f"{codec}-{'le' if mark[0] == 0xFF else 'be'}", mark)
    codec = "utf-8" if codec in (None, "ascii", "utf-8-sig") else codec
    return Encoding(codec, BOM_UTF8 if data.startswith(BOM_UTF8) else b"")


def warn_of_guess(text: str, encoding: Encoding, file: object) -> None:
    """Say so if the letters of a file may not be the ones that were meant."""
    hint = "saving it as UTF-8 settles it"
    if encoding.codec in _CODE_PAGES and not text.isascii():
        warn(f"{file} is not UTF-8, so {_CODE_PAGES[encoding.codec]} was taken as a guess; {hint}")
    elif UNREADABLE in text:
        warn(f"{file} has bytes that are no letters, which are shown as U+FFFD; {hint}")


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


def lines_of(data: bytes, what: str, file: object) -> list[str]:
    """The lines of a text file, without endings or the blanks around them."""
    encoding = encoding_of(data)
    text = encoding.decode(data)
    refuse_non_text(data, text, what, file)
    warn_of_guess(text, encoding, file)
    return [line.strip() for line in split_lines(text.rstrip("\0\x1a").replace("\ufeff", ""))]


def read_lines(path: PathLike, what: str) -> list[str]:
    return lines_of(read_small(path), what, path)


def printable(text: str) -> str:
    """Text from a file, with anything that could steer a terminal spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
