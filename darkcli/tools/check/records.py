"""What `check` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.darknet.findings import KEEPS, CleanCopy, Severity
from darkcli.darknet.gpu_memory import TrainingOnGpu
from darkcli.errors import DarkcliError


@dataclass(frozen=True)
class Place(Record):
    file: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Diagnostic(Record):
    """One finding. `source` is the text of its line."""

    file: str
    line: int | None
    severity: Severity
    code: str
    message: str
    hint: str = ""
    source: str = field(default="", metadata=NOT_IN_JSON)
    fixable: bool = False
    command: str | None = None  # a shell command that cures it, if darkcli can do the work
    copy: CleanCopy = field(default=KEEPS, metadata=NOT_IN_JSON)
    # Of a fault that a data set has in several places: how many, and the first of the other ones.
    count: int | None = field(default=None, metadata=ONLY_IF_SET)
    others: tuple[Place, ...] | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass(kw_only=True)
class Checked(Record):
    """Files that were checked against each other."""

    cfg: str | None
    weights: list[str]
    names: list[str]
    data: list[str]
    working_directory: str | None  # from which the paths of the first .data file were counted
    pictures: int = 0  # in the lists of the .data files
    training: TrainingOnGpu | None = field(default=None, metadata=ONLY_IF_SET)  # given a card


@dataclass(kw_only=True)
class CheckResult(Record):
    diagnostics: list[Diagnostic]
    checked: list[Checked]
    unpaired: list[str]  # checked, but against no cfg
    skipped: list[str]  # other programs' files
    failures: list[DarkcliError] = field(metadata=NOT_IN_JSON)  # models that could not be read
    patch: bytes = field(metadata=NOT_IN_JSON)  # of what fixing would change, if that was asked

    def passed(self, strict: bool = False) -> bool:
        """Whether all could be read and there is no error; if `strict`, no warning either."""
        bad = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
        return not self.failures and not any(found.severity in bad for found in self.diagnostics)
