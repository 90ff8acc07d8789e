"""A .data file, which gives the class count and the paths of a data set."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from darkcli.common.wording import closest, short
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.dialects import AB, PJ, Fork
from darkcli.darknet.findings import ERROR, WARNING, Finding, Findings, Severity
from darkcli.darknet.misreadings.view import CONFLICT
from darkcli.errors import DarkcliError
from darkcli.project.data_file import (
    DATA_KEYS,
    NAMES_KEYS,
    PATH_KEYS,
    DataFile,
    as_meant,
    as_read,
    folder_title,
)
from darkcli.tools.check.registry import rule
from darkcli.tools.check.rules.names import Count
from darkcli.tools.check.subject import Cfg

_LONGEST_PATH = 200  # that a message shows


class NotData(NamedTuple):
    error: DarkcliError
    prefixes: tuple[str, ...] = ("D0",)


class DataSubject(NamedTuple):
    """A .data file, with the cfg and the fork that it is judged for."""

    data: DataFile
    cfg: Cfg | None = None
    fork: Fork = AB
    expected: Count | None = None  # how many classes the other files say that there are
    prefixes: tuple[str, ...] = ("D1",)

    def meant(self, key: str) -> Path | None:
        """What Darknet finds, or else would find once the path is corrected."""
        entry = self.data.entries.get(key)
        return self.data.opened(key) or (self.data.locate(entry) if entry else None)

    def names_path(self) -> Path | None:
        path = self.meant(self.data.names_key)
        return path if path and os.path.isfile(path) else None


def _severity(file: DataSubject, key: str) -> Severity:
    """Of a path that Darknet cannot open. Only the names are needed for inference."""
    return ERROR if key == file.data.names_key else WARNING


@rule("D001", ERROR)
def not_data(subject: NotData) -> Findings:
    """The file is a web page, an archive or some other binary file, not a .data file."""
    yield Finding(subject.error.line, subject.error.message, subject.error.hint)


@rule("D101", ERROR)
def data_classes(file: DataSubject) -> Findings:
    """`classes` is missing, is not a positive number, or is not the cfg's class count.

    Some of Darknet's commands take the count from the .data file and others from the cfg, so the
    two must agree.
    """
    expected = file.expected
    hint = f"set classes={expected.classes}" if expected else "give the number of classes"
    if not (entry := file.data.entries.get("classes")):
        if file.cfg and expected and file.data.entries.keys() & {"train", "valid"}:
            user, count = ("`detector demo`", 20) if file.cfg.heads else ("`classifier`", 2)
            if count != expected.classes:
                message = f"it has no classes=, so Darknet's {user} takes {count}, but {expected}"
                yield Finding(None, message, hint, WARNING)
        return
    classes = atoi(entry.text or "")
    if classes < 1:
        yield Finding(entry.line, f"classes={short(entry.text)} is read as {classes}", hint)
    elif expected and classes != expected.classes:
        yield Finding(entry.line, f"classes={classes}, but {expected}", f"{hint}, or fix the cfg")


@rule("D102", WARNING)
def missing_file(file: DataSubject) -> Findings:
    """Darknet would not find the file or folder at this path.

    Darknet opens every relative path from its working directory, and looks nowhere else. `check`
    takes that to be the folder from which most of the paths work. If the file lies nearby, the hint
    gives its path.

    Darknet notices a missing `backup` folder only when it first saves, hours into training. Without
    a `backup` line, it saves into /backup/. A missing names file stops inference too, so that is an
    error.
    """
    entries = file.data.entries
    for key in PATH_KEYS:
        if not (entry := entries.get(key)):
            continue
        written, meant = f"{key}={short(entry.text, _LONGEST_PATH)}", as_meant(entry)
        if opened := file.data.opened(key):
            if opened.is_dir() != (key == "backup"):
                has, needs = ("folder", "file") if opened.is_dir() else ("file", "folder")
                message = f"{written} is a {has}, where Darknet needs a {needs}"
                yield Finding(
                    entry.line, message, f"give the path of a {needs}", _severity(file, key)
                )
        elif (corrected := file.data.corrected(key)) != meant or meant == as_read(
            entry
        ):  # or else D103
            start = folder_title(file.data.start)
            message = f"{written} does not exist"
            hint = "create the folder" if key == "backup" else "fix the path"
            if corrected:
                hint = f"write {key}={corrected}, which works from {start}"
            if not os.path.isabs(meant):
                message += f" for a Darknet that is started in {start}"
            yield Finding(entry.line, message, hint, _severity(file, key))
    if not entries.keys() & NAMES_KEYS:
        message = "it has no names=, so Darknet looks for data/names.list"
        yield Finding(None, message, "add names= with the path of the names file")
    if "train" in entries and "backup" not in entries:
        message = "it has no backup=, so training saves into /backup/, and stops if that is missing"
        yield Finding(None, message, "add backup= with the path of a folder")


@rule("D103", WARNING)
def misread_path(file: DataSubject) -> Findings:
    """A path has a space, a comment or quotes.

    Darknet deletes every space in a line and keeps the rest, so for `my data/train.txt` it opens
    `mydata/train.txt`. If that makes it miss the names file, this is an error.
    """
    for key in PATH_KEYS:
        entry = file.data.entries.get(key)
        if entry and as_read(entry) != as_meant(entry):
            message = f"Darknet reads this path as {short(as_read(entry), _LONGEST_PATH)}"
            hint = "use a path without blanks, quotes or a comment"
            yield Finding(
                entry.line, message, hint, None if file.data.opened(key) else _severity(file, key)
            )


@rule("D104", WARNING)
def ignored_data_line(file: DataSubject) -> Findings:
    """A line has no value, repeats a key, or has a key that Darknet does not read.

    A byte-order mark hides the first key. UTF-16, or an unresolved merge conflict, is an error.
    """
    document, entries = file.data.document, file.data.entries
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
        elif key not in DATA_KEYS:
            hint = "".join(f"did you mean {k}?" for k in closest(key, DATA_KEYS)[:1]) or "delete it"
            yield Finding(line, f'"{short(key)}" is not a key and is ignored', hint)
        elif (first := entries[key].line) != line:
            yield Finding(line, f"{key} is set twice; Darknet uses line {first}", "keep one")


@rule("D105", WARNING)
def data_line_endings(file: DataSubject) -> Findings:
    """Lines end in CR alone, or in CRLF for pjreddie's fork.

    Outside Windows that fork keeps the CR as the last character of each path, and opens none of
    them. With CR alone, every fork sees one long line. If Darknet then misses the names file, this
    is an error.
    """
    document, hint = file.data.document, "save it with LF line endings"
    if len(document.lines) > 1 and document.lines[0].endswith("\r"):
        yield Finding(1, "lines end in CR alone, so Darknet sees a single line", hint, ERROR)
    elif file.fork is PJ:
        paths = [entry for key, entry in file.data.entries.items() if key in PATH_KEYS]
        if spoilt := [entry for entry in paths if "\r" in document.lines[entry.line - 1]]:
            message = "lines end in CRLF, and pjreddie's fork keeps the CR as part of each path"
            fatal = any(entry.key == file.data.names_key for entry in spoilt)
            yield Finding(spoilt[0].line, message, hint, ERROR if fatal else WARNING)
