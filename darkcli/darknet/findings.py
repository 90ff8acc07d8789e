"""What is wrong with a file, on the line that has to change.

A `Fault` keeps a network from being built, run or decoded. A `Finding` is what a `Rule` reports.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.edit import Edit


class Severity(str, Enum):
    ERROR = "error"  # breaks loading or inference
    WARNING = "warning"  # breaks only training, or runs but not as meant
    NOTE = "note"  # may well be intended


class CleanCopy(Enum):
    """What `dataset -o` does about a fault in a data set."""

    CURES = "cures"
    KEEPS = "keeps"
    FAILS = "fails"  # it refuses the data set, or leaves out pictures that are there


ERROR, WARNING, NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE
CURES, KEEPS, FAILS = CleanCopy.CURES, CleanCopy.KEEPS, CleanCopy.FAILS

Fix = tuple[Edit, ...] | Callable[[Document], Document]  # some lines, or the whole file


class Finding(NamedTuple):
    line: int | None
    message: str
    hint: str = ""
    severity: Severity | None = None  # if not the rule's own
    fix: Fix = ()
    misleads: bool = False  # about the numbers, so that every command mentions it
    settings: tuple[str, ...] = ()  # that cure it, as `retarget --set` takes them
    command: str | None = None  # that cures it, for a shell
    copy: CleanCopy | None = None  # if not the rule's own


Findings = Iterator[Finding]


class Rule(NamedTuple):
    """The function's docstring is the rule's documentation."""

    code: str
    severity: Severity
    check: Callable[[Any], Findings]
    copy: CleanCopy

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def heading(self) -> str:
        return f"{self.code} {self.name} ({self.severity.value})"

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(part.split()) for part in (self.check.__doc__ or "").split("\n\n")]


C = TypeVar("C", bound=Callable[[Any], Findings])
RULES: dict[str, Rule] = {}


def rule(code: str, severity: Severity, copy: CleanCopy = KEEPS) -> Callable[[C], C]:
    def register(check: C) -> C:
        if RULES.setdefault(code, Rule(code, severity, check, copy)).check is not check:
            raise ValueError(f"two rules have the code {code}")
        return check

    return register


class Fault(NamedTuple):
    """A reason why a network cannot be built, run or decoded.

    `kind` is a private name by which the lint rules give each fault its public code.
    """

    kind: str
    line: int | None
    message: str
    hint: str = ""


class FaultError(Exception):
    """Carries a fault from a layer to the builder, which goes on to find the others."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault
