"""A names file, in which line i names class i."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.common.wording import plural, short
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings
from darkcli.darknet.misreadings.view import CONFLICT
from darkcli.errors import DarkcliError
from darkcli.tools.check.registry import rule

_MOST_REPEATS = 10  # that get a finding each; ImageNet's names have thousands


class Count(NamedTuple):
    """How many classes another file says that there are."""

    classes: int
    file: str

    def __str__(self) -> str:
        return f"{self.file} has {plural(self.classes, 'class', 'classes')}"


class NotNames(NamedTuple):
    error: DarkcliError
    prefixes: tuple[str, ...] = ("N0",)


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
def not_names(subject: NotNames) -> Findings:
    """The file is a web page, an archive or some other binary file, not a list of names."""
    yield Finding(subject.error.line, subject.error.message, subject.error.hint)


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


@rule("N105", WARNING)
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
