"""What keeps a network from being built, run or decoded."""

from __future__ import annotations

from typing import NamedTuple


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
