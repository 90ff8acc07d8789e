"""What `evaluate` and `rank_checkpoints` return, from the parts to the whole.

Scores run from 0 to 1. Boxes are centre and size as fractions of the upright picture.
"""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Shape
from darkcli.dataset.fixes_file import Fix
from darkcli.predict.records import NMS, thresh_text
from darkcli.project.names import name_of


@dataclass(kw_only=True)
class Counts(Record):
    """What is right and wrong among the answers that are kept. A ratio of nothing is None."""

    hits: int
    false_alarms: int
    misses: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, hits: int, kept: int, objects: int) -> Counts:
        return cls(
            hits=hits,
            false_alarms=kept - hits,
            misses=objects - hits,
            precision=hits / kept if kept else None,
            recall=hits / objects if objects else None,
            f1=2 * hits / (kept + objects) if objects else None,
        )


@dataclass(kw_only=True)
class BestThreshold(Counts):
    thresh: float  # the scores above it give the best F1
    expected_f1: float | None = field(default=None, metadata=ONLY_IF_SET)  # on new pictures


@dataclass(kw_only=True)
class Curve(Record):
    """Points by rising recall, each with the best precision that goes with at least that recall."""

    recall: list[float]
    precision: list[float]
    score: list[float]  # of the detection with which the recall is reached


@dataclass(kw_only=True)
class Lead(Record):
    lead: float  # in mAP, top-1 or F1
    low: float  # 95 in 100 draws give a lead from `low` to `high`
    high: float
    significant: bool  # the whole interval is above 0
    resamples: int


@dataclass(kw_only=True)
class BestByClass(Counts):
    class_thresh: dict[str, float]  # by name, or by number where that is ambiguous
    thresh: float  # of the other classes
    lead: Lead  # in F1 over one threshold, on pictures that had no part in the choice


@dataclass(kw_only=True)
class CocoScores(Record):
    """Means over the classes that have objects. None where no object has the size in question."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar1: float | None
    ar10: float | None
    ar100: float | None
    ar_small: float | None
    ar_medium: float | None
    ar_large: float | None


@dataclass
class ErrorCost(Record):
    kind: str  # wrong_class, loose_box, both, duplicate, background or missed
    count: int  # at the threshold
    cost: float  # what the mean AP of the judged classes would gain without this kind


@dataclass
class ClassName(Record):
    class_id: int
    name: str | None

    @classmethod
    def of(cls, names: Names, class_id: int) -> ClassName:
        return cls(int(class_id), name_of(names, class_id))

    def __str__(self) -> str:
        return self.name or f"class {self.class_id}"


@dataclass
class Confusion(Record):
    """Objects that were missed, though a box of another class lies on them."""

    labelled: ClassName
    detected: ClassName
    count: int


@dataclass
class UntrainedClass(ClassName):
    """It has no training examples, and yet the model gives it confident boxes."""

    boxes: int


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
    """The place is that of the label to change, or of the box to add."""

    labelled: ClassName | None
    detected: ClassName
    confidence: float  # of the detection; for a repeat, its IoU with the label that stays
    fix: Fix


@dataclass(kw_only=True)
class MissedObject(Place):
    labelled: ClassName


@dataclass
class Cause(Record):
    kind: str  # rotation, unit, box_form, letterbox, size or classes
    message: str  # what is wrong, and the evidence
    hint: str  # what is likelier to be at fault, and what to do


@dataclass(kw_only=True)
class Mistakes(Record):
    cause: Cause | None = None  # of most wrong boxes; then neither labels nor training are blamed
    iou: float
    thresh: float  # at which everything but the costs and `label_faults` is counted
    class_thresh: dict[str, float] | None = field(default=None, metadata=ONLY_IF_SET)
    kinds: list[ErrorCost]  # the costliest first
    confusions: list[Confusion]  # the commonest first
    # A row for each labelled class and a column for each detected one, and last of each, "nothing".
    # None for over 1,000 classes.
    confusion_matrix: list[list[int]] | None
    sizes: list[SizeRecall] | None  # None if the network's input is not known
    worst_pictures: list[PictureErrors]
    label_faults: list[LabelFault]  # the surest first
    label_fault_count: int  # of which only the first are listed
    fixes: list[Fix] = field(default_factory=list, repr=False, metadata=NOT_IN_JSON)  # of them all
    # The arguments with which `dataset` reads the same labels, to apply the fixes.
    dataset_words: tuple[str, ...] = field(default=(), repr=False, metadata=NOT_IN_JSON)
    example_miss: MissedObject | None  # one to ask `why` about
    untrained: list[UntrainedClass]  # the one with the most boxes first
    advice: str
    suggested_tile: int | None = field(default=None, metadata=ONLY_IF_SET)  # for small misses

    @property
    def thresh_text(self) -> str:
        return thresh_text(self.thresh, self.class_thresh)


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
    engine: str | None = field(default=None, metadata=ONLY_IF_SET)
    input_shape: Shape | None = None
    fit: str | None = None
    tile: int | None = field(default=None, metadata=ONLY_IF_SET)
    nms: float | None = field(default=None, metadata=ONLY_IF_SET)
    agnostic_nms: bool | None = field(default=None, metadata=ONLY_IF_SET)
    other_nms: str | None = field(default=None, metadata=NOT_IN_JSON)  # in words, if not Darknet's
    iterations: int | None = None
    bflops: float | None = None

    metric: str  # darknet or coco; top for a classifier
    split: str
    pictures: int  # that were scored
    leaked: int  # of those, that are training pictures too
    unlabelled: int
    failed: list[FailedPicture]
    objects: int

    iou: float | None = field(default=None, metadata=ONLY_IF_SET)
    points: int | None = field(default=None, metadata=ONLY_IF_SET)
    thresh: float | None = field(default=None, metadata=ONLY_IF_SET)
    class_thresh: dict[str, float] | None = field(default=None, metadata=ONLY_IF_SET)
    map: float | None = None
    map_without_empty: float | None = field(default=None, metadata=ONLY_IF_SET)
    map_judged: float | None = None  # over the classes with ten objects or more
    map_without_leaked: float | None = field(default=None, metadata=ONLY_IF_SET)
    coco: CocoScores | None = field(default=None, metadata=ONLY_IF_SET)
    detections: int | None = field(default=None, metadata=ONLY_IF_SET)
    at_thresh: Counts | None = field(default=None, metadata=ONLY_IF_SET)
    average_iou: float | None = field(default=None, metadata=ONLY_IF_SET)
    best: BestThreshold | None = field(default=None, metadata=ONLY_IF_SET)  # without the leaked
    best_by_class: BestByClass | None = field(default=None, metadata=ONLY_IF_SET)  # if it is better

    top: int | None = field(default=None, metadata=ONLY_IF_SET)
    top1: float | None = field(default=None, metadata=ONLY_IF_SET)
    topk: float | None = field(default=None, metadata=ONLY_IF_SET)
    top1_without_leaked: float | None = field(default=None, metadata=ONLY_IF_SET)
    confusions: list[Confusion] | None = field(default=None, metadata=ONLY_IF_SET)
    confusion_matrix: list[list[int]] | None = field(default=None, metadata=ONLY_IF_SET)

    classes: list[ClassScores]
    errors: Mistakes | None = field(default=None, metadata=ONLY_IF_SET)

    rank: int | None = field(default=None, metadata=ONLY_IF_SET)
    same_as: str | None = field(default=None, metadata=ONLY_IF_SET)  # the weights that were run
    lead: Lead | None = field(default=None, metadata=ONLY_IF_SET)  # of rank 1 over rank 2

    @property
    def without_leaked(self) -> float | None:
        """The mAP or top-1 on the other pictures, if some are leaked and the rest have objects."""
        return self.top1_without_leaked if self.metric == "top" else self.map_without_leaked

    @property
    def detect_flags(self) -> list[str]:
        """With which `detect` keeps the boxes that were scored."""
        flags = [] if self.nms in (None, NMS) else [f"--nms={self.nms}"]
        flags += ["--agnostic-nms"] if self.agnostic_nms else []
        return [*flags, f"--tile={self.tile}"] if self.tile else flags

    @property
    def best_flags(self) -> str | None:
        """The same with the recommended thresholds, to paste."""
        if not (best := self.best_by_class or self.best):
            return None
        by_class = self.best_by_class.class_thresh if self.best_by_class else None
        return shlex.join(["--thresh", thresh_text(best.thresh, by_class), *self.detect_flags])

    @property
    def whose_metric(self) -> str:
        """Words to follow a mAP by Darknet's metric, in which the forks differ."""
        if self.other_nms:
            return f"with {self.other_nms}"
        if self.tile:
            return f"in tiles of {self.tile}"
        if self.dialect == "pjreddie":
            return "by AlexeyAB's rules, since pjreddie's Darknet has no mAP"
        if self.dialect == "hank-ai" and self.fit != "stretch":
            return f"with {self.fit}, though hank-ai's Darknet stretches"
        if self.dialect == "hank-ai":
            return "as hank-ai's Darknet computes it"
        return "as Darknet computes it"

    @property
    def score(self) -> float:
        """What models are ranked by: the mAP or the top-1, without the leaked pictures."""
        if self.without_leaked is not None:
            return self.without_leaked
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
