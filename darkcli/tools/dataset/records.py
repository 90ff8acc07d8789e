"""What `inspect_dataset` gives back. Sizes are in pixels of the network's input."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.darknet.shape import Shape
from darkcli.dataset.records import Dataset


@dataclass(kw_only=True)
class ClassCounts(Record):
    class_id: int
    name: str | None
    objects: int
    pictures: int
    median_size: tuple[float, float] | None = field(default=None, metadata=ONLY_IF_SET)
    too_small: int | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass
class SizeBand(Record):
    """The objects whose longer side is at least `least`, and under the next band's."""

    least: int
    objects: int


@dataclass(kw_only=True)
class SplitCounts(Record):
    name: str
    pictures: int
    negatives: int  # whose labels hold no object
    unlabelled: int  # that have no labels at all
    missing: int  # whose file is not there
    objects: int
    ignored: int  # difficult objects and crowds, which are not among the objects
    classes: list[ClassCounts]
    too_small: int | None = field(default=None, metadata=ONLY_IF_SET)  # that fit inside one cell
    sizes: list[SizeBand] | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass(kw_only=True)
class DatasetInfo(Record):
    splits: list[SplitCounts]
    cfg: str | None
    input_shape: Shape | None
    cell: tuple[float, float] | None  # width and height, on the finest grid
    output: str | None  # the .data file of the project that was written
    dataset: Dataset = field(metadata=NOT_IN_JSON, repr=False, compare=False)
