"""Changing some lines of a document while every other byte stays as it was."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from darkcli.darknet.cfg.document import Document, Section, parse_document

_ASSIGNMENT = re.compile(r"([^=]*=\s*)([^#;]*)(.*)", re.DOTALL)


class Edit(NamedTuple):
    """Put `texts` in the place of one line. None at all deletes it; several insert lines."""

    line: int
    texts: tuple[str, ...]
    keep: bool = False  # leave the line, and put the texts after it


def with_value(line: str, text: str) -> str:
    """A `key = value  # comment` line with another value, and its spacing and comment intact."""
    found = _ASSIGNMENT.fullmatch(line)
    if not found:
        return f"{line.rstrip()}={text}"
    before, old, after = found.groups()
    return before + text + old[len(old.rstrip()) :] + after


def plain_number(text: str) -> str:
    """Without an exponent or a plus sign, which is the only spelling that every fork reads."""
    return f"{Decimal(text):f}" if re.search("[eE+]", text) else text


def set_option(document: Document, section: Section, key: str, text: str) -> Edit:
    """Change the entry that Darknet reads for `key`, or add one at the end of the section."""
    unset = ("", None) if document.trimmed else ("",)
    entry = next((e for e in section.entries if e.key == key and e.text not in unset), None)
    if entry:
        return Edit(entry.line, (with_value(document.source(entry.line), text),))
    last = section.entries[-1].line if section.entries else section.line
    return Edit(last, (f"{key}={text}",), keep=True)


def apply_edits(document: Document, edits: Iterable[Edit]) -> Document:
    """The edited document, in the same encoding. Of two that replace one line, the last wins."""
    replaced: dict[int, tuple[str, ...]] = {}
    added: dict[int, tuple[str, ...]] = {}
    for edit in edits:
        if edit.keep:
            added[edit.line] = added.get(edit.line, ()) + edit.texts
        else:
            replaced[edit.line] = edit.texts
    lines, encoding = document.raw_lines(), document.encoding
    usual = (_ending(document.lines[0]) if lines else "") or "\n"
    for number in replaced.keys() | added.keys():
        texts = replaced.get(number, (document.source(number),)) + added.get(number, ())
        ending = _ending(document.lines[number - 1])
        parts = [_encoded(text, document, number, lines[number - 1]) for text in texts]
        joined = (ending or usual).encode(encoding.codec).join(parts)
        lines[number - 1] = joined + ending.encode(encoding.codec) if texts else b""
    edited = parse_document(encoding.mark + b"".join(lines), document.file, document.path, encoding)
    return edited.split_anew(document.trimmed)


def _encoded(text: str, document: Document, line: int, old: bytes) -> bytes:
    """New text for a line whose bytes were `old`. A comment that it keeps has its old bytes."""
    code, sign, comment = text.partition("#")
    kept = sign and document.source(line).partition("#")[1:] == (sign, comment)
    try:
        if kept and not document.encoding.wide:
            return code.encode(document.encoding.codec) + old[old.find(b"#") :].rstrip(b"\r\n")
        return text.encode(document.encoding.codec)
    except UnicodeEncodeError as error:
        letters = error.object[error.start : error.end]
        message = f"{letters!r} cannot be written in its encoding, {document.encoding.codec}"
        raise document.error(None, message, "save it as UTF-8 first") from None


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
