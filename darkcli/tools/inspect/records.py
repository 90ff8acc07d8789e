"""What `inspect_project` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.darknet.findings import ERROR
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.dataset.counts import SplitCounts


@dataclass(kw_only=True)
class Sample(Record):
    """How much was scored, of how much there is."""

    pictures: int
    of_pictures: int
    checkpoints: int
    of_checkpoints: int


@dataclass(kw_only=True)
class BestCheckpoint(Record):
    weights: str
    map: float | None  # without the leaked pictures, unless there are no others
    top1: float | None = field(default=None, metadata=ONLY_IF_SET)  # a classifier's, likewise
    thresh: float | None  # that gives the best F1
    pictures: int  # that were scored
    leaked: int  # of those, that are training pictures too
    significant: bool | None  # whether it leads the next by more than chance; None if it is alone
    sample: Sample | None  # None if everything was scored


@dataclass
class Step(Record):
    why: str  # whole, so that it can be read without the list of faults
    command: str | None = None  # for a shell; None if darkcli cannot do the work
    # For below that list: the reason with just the faults' codes, and without Darknet's command.
    brief: str = field(default="", metadata=NOT_IN_JSON)
    darknet: str = field(default="", metadata=NOT_IN_JSON)


@dataclass(kw_only=True)
class Inspection(Record):
    folder: str
    verdict: str  # in one line
    facts: dict[str, str]  # a sentence or two under each heading, such as "Pictures"
    cfg: str | None
    data: str | None
    checkpoints: list[str]
    log: str | None
    splits: list[SplitCounts]
    diagnostics: list[Diagnostic]  # a part that failed has its command's name as the code
    best: BestCheckpoint | None
    next_steps: list[Step]  # the most valuable first

    def passed(self) -> bool:
        return not any(found.severity is ERROR for found in self.diagnostics)
