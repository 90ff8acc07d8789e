from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import (
    FLT_MAX,
    Choice,
    FileName,
    Float,
    Floats,
    Int,
    Ints,
    Reference,
    words,
)
from darkcli.darknet.dialects import AB, HK, NOT_PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.head import MAX_ANCHORS, AnchorHead, RawBoxes
from darkcli.darknet.ops import Value

_NMS_KINDS = words(NOT_PJ, "default", "greedynms", "diounms")
_OVERLAPS = words(NOT_PJ, "iou", "giou", "diou", "ciou")
_TO_CENTRE = {"center": 0.0, "left_top": 0.5, "right_bottom": -0.5}  # as a fraction of the size
_POINTS = words(NOT_PJ, *_TO_CENTRE)
_NMS_ABOUT = "how NMS measures overlap (IoU, minus a distance penalty in greedynms and diounms)"


class MaskedHead(AnchorHead):
    """The keys that `[yolo]` and `[Gaussian_yolo]` share."""

    mask = Ints(
        lambda head: tuple(range(min(head.num, MAX_ANCHORS))),
        "the anchors that this head uses; by default, all",
        stops_at_comment=True,
    )
    scale_x_y = Float(1.0, "scales a centre's distance from the middle of its cell", forks=NOT_PJ)
    nms_kind = Choice(
        {**_NMS_KINDS, "cornersnms": HK}, "default", _NMS_ABOUT, unknown="default", forks=NOT_PJ
    )
    beta_nms = Float(0.6, "exponent of diounms's penalty", forks=NOT_PJ)
    max_ = Int(200, key="max", pjreddie_default=90)
    ignore_thresh = Float(0.5)
    truth_thresh = Float(1.0)
    map_ = FileName(None, key="map")
    iou_loss = Choice({"mse": NOT_PJ, **_OVERLAPS}, "mse", unknown="iou", forks=NOT_PJ)
    iou_thresh_kind = Choice({**_OVERLAPS, "mse": HK}, "iou", unknown="iou", forks=NOT_PJ)
    iou_thresh = Float(1.0, forks=NOT_PJ)
    iou_normalizer = Float(0.75, forks=NOT_PJ)
    obj_normalizer = Float(1.0, forks=NOT_PJ)
    cls_normalizer = Float(1.0, forks=NOT_PJ)
    delta_normalizer = Float(1.0, forks=NOT_PJ)
    max_delta = Float(FLT_MAX, forks=NOT_PJ)
    label_smooth_eps = Float(0.0, forks=NOT_PJ)
    objectness_smooth = Int(forks=NOT_PJ)
    resize = Float(1.0, forks=NOT_PJ)
    counters_per_class = Ints(stops_at_comment=True, forks=NOT_PJ)

    @property
    def anchor_ids(self) -> Sequence[int]:
        return self.mask

    def formula(self) -> str:
        return f"({self.classes} classes + {self.box_entries}) x {self.boxes_per_cell} masks"

    def decoding_faults(self) -> Iterator[Fault]:
        if beyond := [i for i in self.mask if not 0 <= i < self.num]:
            message = (
                f"mask uses anchor {beyond[0]}, "
                f"but num={self.num} gives only anchors 0 to {self.num - 1}"
            )
            yield self.fault("mask", "mask", message, "fix mask, or raise num and list the anchors")

    def overlap(self) -> float | None:
        return {"greedynms": 0.6, "diounms": self.beta_nms}.get(self.nms_kind)

    def _lower_runs(self, g: Builder, x: Value, runs: Sequence[tuple[str, int]]) -> Value:
        """Treat consecutive entries as offsets, scores or raw values."""
        x, parts, start = g.reshape(x, self.by_anchor), [], 0
        for treatment, count in runs:
            part = g.take(x, start, count, axis=1)
            if treatment != "raw":
                part = g.activate(part, self._squash())
            if treatment == "offset":
                part = g.affine(part, self.scale_x_y, -(self.scale_x_y - 1) / 2)
            parts.append(part)
            start += count
        return g.reshape(g.concat(parts, axis=1), self.shape)

    def _squash(self) -> str:
        return "logistic"


@layer("yolo")
class Yolo(MaskedHead):
    """The head of YOLOv3 and later.

    For each anchor in `mask`, each cell has x, y, w, h, the objectness and a score for each class.
    All but w and h go through a sigmoid.
    """

    anchors = Floats(
        (), "width, height of each anchor in pixels; missing values are 0.5", stops_at_comment=True
    )
    new_coords = Int(
        0,
        "apply no sigmoid, and turn a size t into anchor * (2t)^2, not anchor * e^t",
        forks=NOT_PJ,
    )
    focal_loss = Int(forks=NOT_PJ)
    track_history_size = Int(5, forks=NOT_PJ)
    sim_thresh = Float(0.8, forks=NOT_PJ)
    dets_for_track = Int(1, forks=NOT_PJ)
    dets_for_show = Int(1, forks=NOT_PJ)
    track_ciou_norm = Float(0.01, forks=NOT_PJ)
    embedding_layer = Reference(None, forks=NOT_PJ)
    show_details = Int(1, forks=AB)

    @property
    def box_entries(self) -> int:
        return 5

    def _squash(self) -> str:
        return "linear" if self.new_coords else "logistic"

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return self._lower_runs(g, xs[0], [("offset", 2), ("raw", 2), ("score", 1 + self.classes)])

    def decode_size(self, g: Builder, size: Value) -> Value:
        return g.affine(g.mul(size, size), 4.0) if self.new_coords else super().decode_size(g, size)


@layer("Gaussian_yolo", forks=NOT_PJ)
class GaussianYolo(MaskedHead):
    """A `[yolo]` head in which each of x, y, w and h is followed by its uncertainty."""

    nms_kind = Choice(
        {**_NMS_KINDS, "cornersnms": NOT_PJ}, "default", _NMS_ABOUT, unknown="default"
    )
    yolo_point = Choice(_POINTS, "center", "which point of the box x and y give", unknown="center")
    uc_normalizer = Float(1.0)

    @property
    def box_entries(self) -> int:
        return 9

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        runs = [("offset", 1), ("score", 1)] * 2 + [("raw", 1), ("score", 1), ("raw", 1)]
        return self._lower_runs(g, xs[0], [*runs, ("score", 2 + self.classes)])

    def decode_box(self, g: Builder, raw: RawBoxes) -> tuple[Value, Value]:
        means = g.take(raw.entries, 0, 4, step=2)
        points, sizes = super().decode_box(g, raw._replace(entries=means))
        shift = _TO_CENTRE[self.yolo_point]
        return g.add(points, g.affine(sizes, shift)) if shift else points, sizes

    def decode_scores(self, g: Builder, raw: RawBoxes, classes: Value) -> Value:
        uncertainties = [g.take(raw.entries, channel, 1) for channel in (1, 3, 5, 7)]
        certainty = g.affine(g.add(*uncertainties), -0.25, 1.0)
        return g.mul(super().decode_scores(g, raw, classes), certainty)
