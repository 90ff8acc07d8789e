"""What `evaluate` and `rank_checkpoints` return. Scores run from 0 to 1."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.darknet.shape import Shape
from darkcli.tools.evaluate.bootstrap import Lead
from darkcli.tools.evaluate.coco import CocoScores
from darkcli.tools.evaluate.errors.records import Confusion, Mistakes
from darkcli.tools.evaluate.precision import BestThreshold, Counts, Curve


@dataclass(kw_only=True)
class ClassScores(Counts):
    class_id: int
    name: str | None
    objects: int
    ap: float | None = None  # None without objects, and for a classifier
    works: bool | None = None  # false if next to nothing of it is found; None without objects
    best: BestThreshold | None = field(default=None, metadata=ONLY_IF_SET)
    curve: Curve | None = field(default=None, metadata=ONLY_IF_SET)
    top1: float | None = field(default=None, metadata=ONLY_IF_SET)
    topk: float | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass(kw_only=True)
class FailedPicture(Record):
    input: str
    error: str


@dataclass(kw_only=True)
class Evaluation(Record):
    """One model at one size, or one file of results. What does not apply to it is None."""

    cfg: str | None = None
    weights: str | None = None
    seed: int | None = field(default=None, metadata=ONLY_IF_SET)  # of random weights
    results: str | None = field(default=None, metadata=ONLY_IF_SET)
    dialect: str | None = None
    input_shape: Shape | None = None
    fit: str | None = None
    tile: int | None = field(default=None, metadata=ONLY_IF_SET)
    iterations: int | None = None
    bflops: float | None = None

    metric: str  # darknet or coco; top for a classifier
    split: str
    pictures: int  # that were scored
    unlabelled: int
    failed: list[FailedPicture]
    objects: int

    iou: float | None = field(default=None, metadata=ONLY_IF_SET)
    points: int | None = field(default=None, metadata=ONLY_IF_SET)
    thresh: float | None = field(default=None, metadata=ONLY_IF_SET)
    map: float | None = None
    map_without_empty: float | None = field(default=None, metadata=ONLY_IF_SET)
    coco: CocoScores | None = field(default=None, metadata=ONLY_IF_SET)
    detections: int | None = field(default=None, metadata=ONLY_IF_SET)
    at_thresh: Counts | None = field(default=None, metadata=ONLY_IF_SET)
    average_iou: float | None = field(default=None, metadata=ONLY_IF_SET)
    best: BestThreshold | None = field(default=None, metadata=ONLY_IF_SET)

    top: int | None = field(default=None, metadata=ONLY_IF_SET)
    top1: float | None = field(default=None, metadata=ONLY_IF_SET)
    topk: float | None = field(default=None, metadata=ONLY_IF_SET)
    confusions: list[Confusion] | None = field(default=None, metadata=ONLY_IF_SET)
    confusion_matrix: list[list[int]] | None = field(default=None, metadata=ONLY_IF_SET)

    classes: list[ClassScores]
    errors: Mistakes | None = field(default=None, metadata=ONLY_IF_SET)

    rank: int | None = field(default=None, metadata=ONLY_IF_SET)
    same_as: str | None = field(default=None, metadata=ONLY_IF_SET)  # the weights that were run
    lead: Lead | None = field(default=None, metadata=ONLY_IF_SET)  # of rank 1 over rank 2

    @property
    def score(self) -> float:
        """What models are ranked by: a detector's mAP, or a classifier's top-1."""
        return self.map or self.top1 or 0.0


@dataclass(kw_only=True)
class FailedCheckpoint(Record):
    weights: str | None
    input_shape: Shape
    error: str


@dataclass(kw_only=True)
class Ranking(Record):
    evaluations: list[Evaluation]  # the best first
    failed: list[FailedCheckpoint]
