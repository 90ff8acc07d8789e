"""Where a detector errs: the `errors` field of an evaluation.

Boxes are centre and size as fractions of the upright picture, as in a label file.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import ONLY_IF_SET, Record


@dataclass
class ErrorCost(Record):
    """Over all detections, whatever the threshold."""

    kind: str  # wrong_class, loose_box, both, duplicate, background or missed
    count: int
    cost: float  # what the mean AP of the classes with objects would gain without this kind


@dataclass
class ClassName(Record):
    class_id: int
    name: str | None

    def __str__(self) -> str:
        return self.name or f"class {self.class_id}"


@dataclass
class Confusion(Record):
    """Objects that were missed, though a box of another class lies on them."""

    labelled: ClassName
    detected: ClassName
    count: int


@dataclass
class SizeRecall(Record):
    """Of the objects whose longer side, in pixels of the network's input, is in a band."""

    least: int
    under: int | None
    objects: int
    found: int
    recall: float


@dataclass
class PictureErrors(Record):
    picture: str
    label_file: str | None
    objects: int
    missed: int
    false_alarms: int


@dataclass(kw_only=True)
class Place(Record):
    picture: str
    label_file: str | None
    xywhn: list[float]
    at: tuple[int, int] | None  # the centre in pixels; None if the picture cannot be read


@dataclass(kw_only=True)
class LabelFault(Place):
    """A confident box with no label, or on a label of another class, whose box is then given."""

    labelled: ClassName | None
    detected: ClassName
    confidence: float


@dataclass(kw_only=True)
class MissedObject(Place):
    labelled: ClassName


@dataclass(kw_only=True)
class Mistakes(Record):
    iou: float
    thresh: float  # at which everything but `kinds` and `label_faults` is counted
    kinds: list[ErrorCost]  # the costliest first
    confusions: list[Confusion]  # the commonest first
    # A row for each labelled class and a column for each detected one, and last of each, "nothing".
    # None for over 1,000 classes.
    confusion_matrix: list[list[int]] | None
    sizes: list[SizeRecall] | None  # None if the network's input is not known
    worst_pictures: list[PictureErrors]
    label_faults: list[LabelFault]  # the likeliest first
    label_fault_count: int  # of which only the first are listed
    example_miss: MissedObject | None  # one to ask `why` about
    advice: str
    suggested_tile: int | None = field(default=None, metadata=ONLY_IF_SET)  # for small misses
