"""What `measure_agreement` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.darknet.about import AboutModel
from darkcli.tools.evaluate.records import FailedPicture


@dataclass(kw_only=True)
class Change(Record):
    """Of one class's score: at one box, or for a classifier in the whole picture."""

    class_id: int
    name: str | None = None
    model: float
    port: float
    xyxy: tuple[float, ...] | None = None  # in the picture's pixels


@dataclass(kw_only=True)
class Tally(Record):
    """Of boxes above the threshold; for a classifier, of first answers, none of which is new."""

    kept: int = 0
    lost: int = 0
    new: int = 0
    borderline: int = 0  # of the lost and the new, those whose score hardly moved


@dataclass(kw_only=True)
class PictureAgreement(Tally):
    input: str
    change: Change  # the largest


@dataclass(kw_only=True)
class ClassAgreement(Record):
    class_id: int
    name: str | None
    predictions: int  # boxes above the threshold, on the side with more; or the model's answers
    drop: float
    least_drop: float  # allowing for chance; this is held against the limit
    passed: bool


@dataclass(kw_only=True)
class LabelledScores(Record):
    metric: str  # map or top1
    objects: int
    classes: int
    empty_classes: int  # without objects; as in Darknet, each adds 0 to the mAP
    model: float
    port: float


@dataclass(kw_only=True)
class Agreement(Tally, AboutModel):
    engine: str  # that ran the model
    against: str | None  # None for a port that is not a file
    kind: str  # boxes or answers
    reading: str  # how the port's outputs were understood
    fit: str
    split: str
    pictures: int  # that were run
    failed: list[FailedPicture]
    thresh: float | None = field(default=None, metadata=ONLY_IF_SET)
    scores: LabelledScores | None  # None without labels
    worst: list[PictureAgreement]  # the worst first; only pictures that differ
    drop: float  # an estimate of the fraction of the mAP, or of top-1, that the port loses
    drop_from: str  # predictions, or labels if they prove a larger loss
    classes: list[ClassAgreement]  # those with enough to be judged, the largest least_drop first
    max_drop: float
    passed: bool  # as a whole, and in each of those classes
