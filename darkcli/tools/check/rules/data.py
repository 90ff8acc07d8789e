"""A .data file, which gives the class count and the paths of a data set."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.common.wording import closest, short
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import DataFile
from darkcli.darknet.findings import ERROR, WARNING, Finding, Findings
from darkcli.darknet.misreadings.entries import CONFLICT
from darkcli.errors import DarkcliError
from darkcli.tools.check.registry import rule
from darkcli.tools.check.rules.names import Count

_PATHS = ("names", "labels", "train", "valid", "test", "backup", "map", "difficult", "leaves")
_KEYS = (*_PATHS, "classes", "top", "results", "eval", "saveweights", "savelast")


class NotData(NamedTuple):
    error: DarkcliError
    prefixes: tuple[str, ...] = ("D0",)


class DataSubject(NamedTuple):
    document: Document
    data: DataFile
    expected: Count | None = None
    prefixes: tuple[str, ...] = ("D1",)


@rule("D001", ERROR)
def not_data(subject: NotData) -> Findings:
    """The file is a web page, an archive or some other binary file, not a .data file."""
    yield Finding(subject.error.line, subject.error.message, subject.error.hint)


@rule("D101", ERROR)
def data_classes(file: DataSubject) -> Findings:
    """`classes` is not a positive number, or is not the cfg's class count.

    Darknet's commands take the count now from one file and now from the other.
    """
    if not (entry := file.data.entries.get("classes")):
        return
    classes, expected = atoi(entry.text or ""), file.expected
    hint = f"set classes={expected.classes}" if expected else "give the number of classes"
    if classes < 1:
        yield Finding(entry.line, f"classes={short(entry.text)} is read as {classes}", hint)
    elif expected and classes != expected.classes:
        yield Finding(entry.line, f"classes={classes}, but {expected}", f"{hint}, or mend the cfg")


@rule("D102", WARNING)
def missing_file(file: DataSubject) -> Findings:
    """A path leads nowhere, from the working directory or from beside the .data file.

    Darknet finds a missing `backup` folder only when it first saves, hours into training. Missing
    names stop inference too, and are an error.
    """
    entries = file.data.entries
    for key in _PATHS:
        if (entry := entries.get(key)) and not file.data.locate(entry):
            message = f"{key}={entry.text} is not in the working directory or beside this file"
            hint = "create the folder" if key == "backup" else "mend the path"
            yield Finding(entry.line, message, hint, ERROR if key in _PATHS[:2] else WARNING)
    if not entries.keys() & _PATHS[:2]:
        message = "it has no names=, so Darknet looks for data/names.list"
        yield Finding(None, message, "add names= with the path of the names file")


@rule("D103", WARNING)
def misread_path(file: DataSubject) -> Findings:
    """A path has a blank, a comment or quotes.

    Darknet deletes every blank in a line and keeps the rest, so it looks for another file.
    """
    for key in _PATHS:
        entry = file.data.entries.get(key)
        text = entry.text or "" if entry else ""
        if entry and (len(text.split()) > 1 or text.startswith(("'", '"'))):
            message = f"Darknet reads this path as {''.join(text.split())}"
            yield Finding(entry.line, message, "use a path without blanks, quotes or a comment")


@rule("D104", WARNING)
def ignored_data_line(file: DataSubject) -> Findings:
    """A line has no value, repeats a key, or has a key that Darknet does not read.

    A byte-order mark hides the first key. UTF-16, or an unresolved merge conflict, is an error.
    """
    document, entries = file.document, file.data.entries
    wide, mark = document.encoding.wide, document.encoding.mark
    hint = "save it as UTF-8 without a BOM"
    if wide:
        yield Finding(1, f"the file is {wide}, which Darknet cannot read", hint, ERROR)
    elif mark and any(entry.line == 1 for entry in entries.values()):
        yield Finding(1, "the byte-order mark hides this key from Darknet", hint)
    if marker := next((e for e in document.preamble if CONFLICT.match(e.key)), None):
        message = "this is a merge conflict marker, and the first side of the conflict is read"
        yield Finding(marker.line, message, "keep one side and delete the markers", ERROR)
        return
    for key, text, line in document.preamble:
        if not text:
            yield Finding(line, "the line has no value and is ignored", "write key = value")
        elif key not in _KEYS:
            hint = "".join(f"did you mean {k}?" for k in closest(key, _KEYS)[:1]) or "delete it"
            yield Finding(line, f'"{short(key)}" is not a key and is ignored', hint)
        elif (first := entries[key].line) != line:
            yield Finding(line, f"{key} is set twice; Darknet uses line {first}", "keep one")
