"""What `retarget` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.darknet.about import AboutModel


@dataclass
class Written(Record):
    cfg: str
    weights: str | None
    names: str | None
    data: str | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass
class NewClass(Record):
    class_id: int
    name: str
    from_: int | None  # the old class whose rows it has


@dataclass(kw_only=True)
class Retargeted(AboutModel):
    written: Written
    classes: list[NewClass]
    reshaped: list[int]  # layers that start anew, because an edit changed their arrays
    diff: str  # the lines of the cfg that changed
