"""Something that is wrong with a file, on the line that has to change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from typing import NamedTuple

from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.edit import Edit


class Severity(str, Enum):
    ERROR = "error"  # breaks loading or inference
    WARNING = "warning"  # breaks only training, or runs but not as meant
    NOTE = "note"  # may well be intended


ERROR, WARNING, NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE


Fix = tuple[Edit, ...] | Callable[[Document], Document]  # some lines, or the whole file


class Finding(NamedTuple):
    line: int | None
    message: str
    hint: str = ""
    severity: Severity | None = None  # if not the rule's own
    fix: Fix = ()
    misleads: bool = False  # about the numbers, so that every command mentions it


Findings = Iterator[Finding]
