"""Saying each fault once, however many lines and files have it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from darkcli.darknet.findings import Severity
from darkcli.tools.check.records import Diagnostic, Place

_PATH_OR_NUMBER = re.compile(r'[^\s"]*[./\\][^\s"]+|\b\d[\d,]*')
_LINE_NUMBER = re.compile(r"\bline \d+")


@dataclass(frozen=True)
class Group:
    """Diagnostics with one cause and one cure. The first speaks for all."""

    diagnostics: tuple[Diagnostic, ...]

    @property
    def first(self) -> Diagnostic:
        return self.diagnostics[0]

    @property
    def places(self) -> list[Place]:
        """Starting with the first's. A data set's fault may have more places than were kept."""
        each = ((Place(d.file, d.line), *(d.others or ())) for d in self.diagnostics)
        return list(dict.fromkeys(place for places in each for place in places))

    @property
    def count(self) -> int:
        """Of all its places."""
        return max(len(self.places), *(d.count or 1 for d in self.diagnostics))

    @property
    def commands(self) -> list[str]:
        """Those that cure it, one for each file that needs its own."""
        return list(dict.fromkeys(d.command for d in self.diagnostics if d.command))


def group_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[Group]:
    """By cause. Errors come first, then warnings, then notes, each in the order given."""
    by_cause: dict[object, list[Diagnostic]] = {}
    for found in diagnostics:
        by_cause.setdefault(_cause(found), []).append(found)
    groups = [Group(tuple(alike)) for alike in by_cause.values()]
    return sorted(groups, key=lambda group: list(Severity).index(group.first.severity))


def _cause(found: Diagnostic) -> object:
    """The rule and its cure; and for a line, what is said of it apart from paths and numbers.

    So checkpoints that are cut short at different places are one fault, but two misspelt keys are
    two, and so are heads that need different `filters`.
    """
    said = _PATH_OR_NUMBER.sub("", found.message) if found.line else ""
    return found.code, found.severity, _LINE_NUMBER.sub("", found.hint), said
