"""Lists of pictures, read piece by piece, so that a pipe is answered as it arrives."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedIOBase
from itertools import chain
from typing import BinaryIO, NamedTuple

from darkcli.common.files import PathLike, identify, reading
from darkcli.common.text import Encoding, encoding_of, warn_of_guess
from darkcli.errors import DarkcliError
from darkcli.project.kinds import HEAD, is_video, unwanted_video
from darkcli.project.moved import Finder

MAX_LIST_BYTES = 256 * 2**20
MAX_LIST_PATHS = 5_000_000
_PIECE = 2**18  # bytes
MAX_LINE = 32_768  # letters; no system has longer paths
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1f]")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_NUL_AFTER_A_NAME = re.compile("[^\0\r\n]\0(?!\0)")  # unlike NULs that pad the end of a file


class Listed(NamedTuple):
    """One line of a list."""

    line: int
    written: str
    path: str  # where the picture was found; as written if it is missing


def read_list(listing: PathLike, start: str = "") -> list[Listed]:
    """Paths count from the working directory, as in Darknet, or else from the list's folder.

    If none is found so, one replacement of their leading folders is sought for the whole list.
    `start` is a folder to try before all those.
    """
    name = os.fspath(listing)
    lines: list[tuple[int, str]] = []
    with reading(name) as file:
        for batch in numbered_paths(_limited_pieces(file, name), name):
            lines += batch
            if len(lines) > MAX_LIST_PATHS:
                raise _too_long(f"{MAX_LIST_PATHS:,} paths", name)
    home = os.path.dirname(name) if os.path.isfile(name) else ""  # a pipe lies nowhere
    return _found(lines, Finder(name, home, start))


def stream_list(stream: BufferedIOBase, name: str) -> Iterator[list[Listed]]:
    """The same, as many lines as have arrived at a time. The first ones show if it has moved."""
    finder = Finder(name, "")
    for batch in numbered_paths(iter(partial(stream.read1, _PIECE), b""), name):
        yield _found(batch, finder)


def _found(lines: list[tuple[int, str]], finder: Finder) -> list[Listed]:
    paths = finder.find([written for _, written in lines])
    return [Listed(number, written, path) for (number, written), path in zip(lines, paths)]


def _limited_pieces(file: BinaryIO, name: str) -> Iterator[bytes]:
    size, count = os.fstat(file.fileno()).st_size, 0
    while piece := file.read(_PIECE):
        yield piece  # first, so that a file of another kind is called what it is
        count += len(piece)
        if max(size, count) > MAX_LIST_BYTES:
            raise _too_long(f"{MAX_LIST_BYTES // 2**20} MiB", name)


def _too_long(limit: str, name: str) -> DarkcliError:
    message = f"it is over the limit of {limit} for a list"
    return DarkcliError(message, hint="split it", file=name)


def numbered_paths(pieces: Iterable[bytes], name: object) -> Iterator[list[tuple[int, str]]]:
    """For each piece of the file, the paths that it completes, with their line numbers.

    Paths end at line ends, or at NULs as `find -print0` writes them.
    """
    code_page = _CodePage(name)
    count, rest, separator = 0, "", ""
    for text in chain(_texts(iter(pieces), name), [None]):
        rest += text or ""
        separator = separator or _separator(rest)
        lines = rest.split(separator or "\n")
        rest = "" if text is None else lines.pop()
        if max(map(len, [rest, *lines])) > MAX_LINE:
            message = f"a line is over the limit of {MAX_LINE:,} letters, so it is no list of paths"
            raise DarkcliError(message, hint="write one path on each line", file=name)
        lines = code_page.decode(lines)
        if separator != "\0":
            lines = [
                line.replace("\ufeff", "").strip("\0\x1a").strip().strip('"') for line in lines
            ]
        yield [(number, line) for number, line in enumerate(lines, count + 1) if line.strip()]
        count += len(lines)


def _texts(pieces: Iterator[bytes], name: object) -> Iterator[str]:
    """Unless the list is UTF-16 or UTF-32, bytes that are no UTF-8 are kept as escapes."""
    first = next(pieces, b"")
    if found := identify(first[:512]):
        raise DarkcliError(f"this is {found[0]}, not a list of paths", hint=found[1], file=name)
    # NULs between paths can pass for UTF-16, in which the dots of names lie between NULs too.
    encoding = encoding_of(first[:4096] if b"\0.\0" in first or first[:1] >= b"\xfe" else b"")
    codec, errors = (encoding.codec, "replace") if encoding.wide else ("utf-8", "surrogateescape")
    texts = codecs.iterdecode(chain([first], pieces), codec, errors)
    start = next(texts, "").removeprefix("\ufeff")
    if start.startswith("\0") or "\0\0" in start.rstrip("\0") or _CONTROL.search(start):
        if is_video(first[:HEAD], str(name)):
            raise unwanted_video("a list of pictures", name)
        hint = "check that the right file has this name"
        raise DarkcliError("this is a binary file, not a list of paths", hint=hint, file=name)
    return chain([start], texts)


def _separator(text: str) -> str:
    """Empty until the text shows it. A last CR may yet be followed by LF."""
    if _NUL_AFTER_A_NAME.search(text):
        return "\0"
    if "\n" in text.rstrip("\n") or "\r" not in text.rstrip("\r\n"):
        return "\n" if "\n" in text else ""
    return "\r"


class _CodePage:
    """Reads the lines that are no UTF-8. Its guess is made once, and holds for the whole list."""

    def __init__(self, name: object) -> None:
        self._name = name
        self._encoding: Encoding | None = None

    def decode(self, lines: list[str]) -> list[str]:
        if not self._encoding and not _NOT_UTF8.search("".join(lines)):
            return lines
        raw = [line.encode("utf-8", "surrogateescape") for line in lines]
        return [self._line(line, raw) for line in raw]

    def _line(self, line: bytes, neighbours: list[bytes]) -> str:
        # Darknet opens the very bytes, and on Linux a file's name can be any.
        if line.isascii() or (os.name == "posix" and os.path.lexists(line.strip())):
            return os.fsdecode(line)
        if not self._encoding:
            data = b"\n".join(neighbours)
            self._encoding = encoding_of(data)
            warn_of_guess(self._encoding.decode(data), self._encoding, self._name)
        return self._encoding.decode(line)
