"""Records of what is wrong with a model."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Severity(str, Enum):
    ERROR = "error"  # breaks loading or inference
    WARNING = "warning"  # breaks only training, or runs but not as meant
    NOTE = "note"  # may well be intended


class Diagnostic(NamedTuple):
    """One finding of `darkcli check`. `source` is the text of its line."""

    file: str
    line: int | None
    severity: Severity
    code: str
    message: str
    hint: str = ""
    source: str = ""
    fixable: bool = False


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
