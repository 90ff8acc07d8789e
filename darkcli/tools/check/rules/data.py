"""The files that give a model's classes: its names file, and its .data file with the paths."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from darkcli.common.wording import closest, plural, short
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.dialects import AB, PJ, Fork
from darkcli.darknet.findings import (
    CURES,
    ERROR,
    KEEPS,
    NOTE,
    WARNING,
    Finding,
    Findings,
    Severity,
    rule,
)
from darkcli.darknet.misreadings.view import CONFLICT
from darkcli.project.data_file import (
    DATA_KEYS,
    NAMES_KEYS,
    PATH_KEYS,
    DataFile,
    as_meant,
    as_read,
    folder_title,
)
from darkcli.tools.check.registry import Unreadable
from darkcli.tools.check.subject import Cfg

_MOST_REPEATS = 10  # that get a finding each; ImageNet's names have thousands
_LONGEST_PATH = 200  # that a message shows


class Count(NamedTuple):
    """How many classes another file says that there are."""

    classes: int
    file: str

    def __str__(self) -> str:
        return f"{self.file} has {plural(self.classes, 'class', 'classes')}"


class NamesFile(NamedTuple):
    document: Document
    lines: list[str]  # without blanks at their ends
    expected: Count | None = None
    strict: bool = False  # for the hank-ai fork
    spare: int = 0  # names at the end that were left out of `lines`, since no class needs them
    prefixes: tuple[str, ...] = ("N1",)

    @property
    def markers(self) -> list[int]:
        return [n for n, line in enumerate(self.lines, start=1) if CONFLICT.match(line)]

    @property
    def total(self) -> int:
        return sum(map(bool, self.lines))

    def first(self, count: int) -> NamesFile:
        """Without the names after that many."""
        spare = sum(map(bool, self.lines[count:]))
        return self._replace(lines=self.lines[:count], spare=spare) if spare else self


@rule("N001", ERROR)
def not_names(subject: Unreadable) -> Findings:
    """The file is a web page, an archive or some other binary file, not a list of names."""
    yield subject.finding


@rule("N101", ERROR)
def name_count(file: NamesFile) -> Findings:
    """There are more or fewer names than classes.

    With too few, Darknet crashes when it detects a class that has no name. With too many, the names
    are probably another model's. The number of classes is taken from the cfg, or else from the
    .data file.

    For a classifier whose .data file has the right count, surplus names are only a note, since
    Darknet's own ImageNet models take the first 1,000 of a longer list.
    """
    expected = file.expected
    if file.spare:
        count = len(file.lines)
        message = f"it has {count + file.spare:,} names, of which only the first {count:,} are used"
        yield Finding(count + 1, message, "see that they are this model's", NOTE)
    elif not file.total:
        yield Finding(None, "it has no names", "write one class name on each line")
    elif expected and expected.classes not in (file.total, len(file.lines)) and not file.markers:
        hint = "use the names that the model was trained with, one on each line"
        if file.total == 1 and "," in "".join(file.lines):
            hint = "put each name on a line of its own, without commas"
        named = [n for n, line in enumerate(file.lines, start=1) if line]
        line = named[min(expected.classes, len(named) - 1)]
        yield Finding(line, f"it has {plural(file.total, 'name')}, but {expected}", hint)


@rule("N102", WARNING)
def blank_name(file: NamesFile) -> Findings:
    """A line is empty. Darknet counts it as a class, so every name below it is off by one.

    Empty lines at the end shift nothing, but AlexeyAB's fork complains of the count and the
    hank-ai fork stops.
    """
    last = max((n for n, line in enumerate(file.lines, start=1) if line), default=0)
    needed = file.expected is not None and file.expected.classes == len(file.lines)
    for number, line in enumerate(file.lines[: last + 1] if last else (), start=1):
        if line:
            continue
        if needed:
            yield Finding(number, "this empty line leaves a class without a name", "name it")
        elif number > last:
            message = "Darknet counts this empty line at the end as one more class"
            yield Finding(number, message, "delete it", ERROR if file.strict else WARNING)
        else:
            message = "this empty line counts as a class, so the names below it are shifted"
            shifts = file.expected is not None and file.expected.classes == file.total
            yield Finding(number, message, "delete it", ERROR if shifts else WARNING)


@rule("N103", WARNING)
def repeated_name(file: NamesFile) -> Findings:
    """Two classes have the same name, so results that go by name cannot tell them apart."""
    seen: dict[str, int] = {}
    repeats = []
    for number, name in enumerate(() if file.markers else file.lines, start=1):
        if name and (first := seen.setdefault(name, number)) != number:
            repeats.append((number, name, first))
    for place, (number, name, first) in enumerate(repeats[:_MOST_REPEATS], start=1):
        message = f'"{short(name)}" is a duplicate: it names classes {first - 1} and {number - 1}'
        if place == _MOST_REPEATS < len(repeats):
            message += f"; there are {len(repeats) - place:,} more below"
        yield Finding(number, message, f"line {first} has it too; rename one")


@rule("N104", ERROR)
def names_conflict(file: NamesFile) -> Findings:
    """The file holds an unresolved merge conflict, whose markers count as names."""
    if file.markers:
        message = "this is a merge conflict marker, which Darknet takes for a class name"
        yield Finding(file.markers[0], message, "keep one side and delete the markers")


@rule("N105", WARNING, copy=CURES)
def names_encoding(file: NamesFile) -> Findings:
    """The file has a byte-order mark, is UTF-16, or ends its lines in CR alone.

    darkcli reads it as it was meant, but Darknet garbles the names.
    """
    encoding, lines = file.document.encoding, file.document.lines
    hint = "save it as UTF-8 without a BOM, with LF line endings"
    if wide := encoding.wide:
        yield Finding(1, f"the file is {wide}, so Darknet garbles every name", hint)
    elif encoding.mark:
        yield Finding(1, "Darknet takes the byte-order mark for part of the first name", hint)
    elif len(lines) > 1 and lines[0].endswith("\r"):
        yield Finding(1, "lines end in CR alone, so Darknet sees a single name", hint)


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
def not_data(subject: Unreadable) -> Findings:
    """The file is a web page, an archive or some other binary file, not a .data file."""
    yield subject.finding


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


@rule("D102", WARNING, copy=CURES)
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
            continue
        corrected = file.data.corrected(key)
        if corrected != meant or meant == as_read(entry):  # or else D103
            start = folder_title(file.data.start)
            message = f"{written} does not exist"
            hint = "create the folder" if key == "backup" else "fix the path"
            if corrected:
                hint = f"write {key}={corrected}, which works from {start}"
            if not os.path.isabs(meant):
                message += f" for a Darknet that is started in {start}"
            copy = KEEPS if key == "backup" else CURES  # that is not worth copying every picture
            yield Finding(entry.line, message, hint, _severity(file, key), copy=copy)
    if not entries.keys() & NAMES_KEYS:
        message = "it has no names=, so Darknet looks for data/names.list"
        yield Finding(None, message, "add names= with the path of the names file")
    if "train" in entries and "backup" not in entries:
        message = "it has no backup=, so training saves into /backup/, and stops if that is missing"
        yield Finding(None, message, "add backup= with the path of a folder", copy=KEEPS)


@rule("D103", WARNING, copy=CURES)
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


@rule("D105", WARNING, copy=CURES)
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
