"""A cfg as text: sections and entries that know their lines, and every byte of the original."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import PathLike, read_small
from darkcli.common.text import Encoding, encoding_of, split_lines
from darkcli.darknet.cfg import hank_ai
from darkcli.errors import DarkcliError

MAX_SECTIONS = 100_000

# Darknet deletes blanks anywhere in a line. Those that it does not know (a no-break space from a
# web page, a byte-order mark where two files were joined) were meant as blanks too.
_BLANKS = re.compile(r"[\s\x00\x1a\u200b-\u200d\u2060\ufeff]+")
_WITHOUT_WIDTH = re.compile(r"[\x00\x1a\u200b-\u200d\u2060\ufeff]")
_NAME = re.compile(r"\[+([^\]#;]*)")


class Entry(NamedTuple):
    """One `key=text` line, without the blanks that the fork drops.

    `text` is None if the fork finds no key and `=` in the line, all of which is then the `key`.
    """

    key: str
    text: str | None
    line: int


class Section(NamedTuple):
    """`header` is the whole line as Darknet compares it; `name` is what the brackets hold."""

    name: str
    header: str
    line: int
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Document:
    """Lines count from 1."""

    file: str  # as messages name it
    path: Path | None  # None if it came from a stream
    data: bytes
    encoding: Encoding
    lines: tuple[str, ...]  # with their endings
    preamble: tuple[Entry, ...]  # entries above the first section
    sections: tuple[Section, ...]
    trimmed: bool = False  # whether its entries are those that the hank-ai fork finds

    def split_anew(self, trimmed: bool) -> Document:
        """The same text, with the entries that another fork finds in it."""
        if trimmed == self.trimmed:
            return self
        preamble, sections = _lex(self.lines, self.file, trimmed)
        return replace(self, preamble=preamble, sections=sections, trimmed=trimmed)

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def __bytes__(self) -> bytes:
        return self.data

    def raw_lines(self) -> list[bytes]:
        """The bytes of each line. Encoding the text again would not always give them back."""
        if self.encoding.wide:
            return [line.encode(self.encoding.codec) for line in self.lines]
        body = self.data.removeprefix(self.encoding.mark)
        return [line.encode("latin-1") for line in split_lines(body.decode("latin-1"))]

    def narrow_lines(self) -> list[bytes]:
        """The bytes of each line as Darknet can read them: UTF-16 and UTF-32 become UTF-8."""
        return [line.encode() for line in self.lines] if self.encoding.wide else self.raw_lines()

    def source(self, line: int | None) -> str:
        """One line as it was written, for quoting."""
        return self.lines[line - 1].rstrip("\r\n") if line and line <= len(self.lines) else ""

    def error(self, line: int | None, message: str, hint: str = "") -> DarkcliError:
        return DarkcliError(message, hint=hint, file=self.file, line=line, source=self.source(line))


def parse_document(
    data: bytes, file: str = "<cfg>", path: Path | None = None, encoding: Encoding | None = None
) -> Document:
    """Split any bytes into sections. Whether they make a network is for the builder to say."""
    encoding = encoding or encoding_of(data)
    lines = tuple(split_lines(encoding.decode(data)))
    preamble, sections = _lex(lines, file, trimmed=False)
    return Document(file, path, data, encoding, lines, preamble, sections)


def read_document(path: PathLike) -> Document:
    return parse_document(read_small(path), str(path), Path(path))


def entry_of(raw: str, number: int, trimmed: bool) -> Entry:
    """Of a line that is neither a header nor a comment."""
    if not trimmed:
        key, equals, text = _BLANKS.sub("", raw).partition("=")
        return Entry(key, text if equals else None, number)
    line = " ".join(_WITHOUT_WIDTH.sub("", raw).partition("#")[0].split())
    if found := hank_ai.assignment(line):
        return Entry(*found, number)
    key, equals, text = line.partition("=")
    return Entry(key.strip(), "", number) if equals and not text else Entry(line, None, number)


def _lex(
    lines: Iterable[str], file: str, trimmed: bool
) -> tuple[tuple[Entry, ...], tuple[Section, ...]]:
    headers: list[tuple[str, str, int]] = []
    bodies: list[list[Entry]] = [[]]
    for number, raw in enumerate(lines, start=1):
        line = _BLANKS.sub("", raw)
        if not line or line[0] in "#;":
            continue
        if found := _NAME.match(line):
            if len(headers) == MAX_SECTIONS:
                message = f"it is over the limit of {MAX_SECTIONS:,} sections"
                raise DarkcliError(message, file=file, line=number)
            headers.append((found[1], line, number))
            bodies.append([])
        else:
            bodies[-1].append(entry_of(raw, number, trimmed))
    sections = (Section(*header, tuple(body)) for header, body in zip(headers, bodies[1:]))
    return tuple(bodies[0]), tuple(sections)
