"""What `inspect_weights` gives back. Figures leave out NaN and infinity, which are counted."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.errors import DarkcliError


@dataclass(kw_only=True)
class Values(Record):
    offset: int  # in bytes, from the start of the file
    count: int
    min: float
    max: float
    mean: float
    std: float
    nan: int
    inf: int


@dataclass(kw_only=True)
class ArrayValues(Values):
    name: str
    shape: tuple[int, ...]
    dead_filters: list[int] | None = field(metadata=ONLY_IF_SET)
    small_scales: list[int] | None = field(metadata=ONLY_IF_SET)


@dataclass(kw_only=True)
class LayerValues(Values):
    """`min` to `std` are those of its weights taken together, or of its scales if it has none."""

    index: int
    type: str
    dead_filters: int | None
    small_scales: int | None
    arrays: list[ArrayValues]


@dataclass(kw_only=True)
class WeightsInfo(Record):
    cfg: str | None  # if None, there is only what the header says
    weights: str
    dialect: str
    bytes: int
    header_bytes: int
    version: str
    seen: int
    iterations: int | None
    values: int
    fits: bool | None
    layers: list[LayerValues]  # those that are in place
    misfit: DarkcliError | None = field(metadata=NOT_IN_JSON)  # why it does not fit
    backbone: bool = field(metadata=NOT_IN_JSON)
    batch: int | None = field(metadata=NOT_IN_JSON)  # images in one iteration
    max_batches: int | None = field(metadata=NOT_IN_JSON)
