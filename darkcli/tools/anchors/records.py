"""What `fit_anchors` gives back."""

from __future__ import annotations

from dataclasses import dataclass

from darkcli.common.records import Record
from darkcli.darknet.shape import Shape


@dataclass(kw_only=True)
class AnchorSet(Record):
    """The lists go by anchor, except `masks`, which has each head's anchors."""

    anchors: list[tuple[float, float]]  # width and height, in the heads' unit
    masks: list[list[int]]
    objects: list[int]  # that fit each anchor best
    mean_iou: float


@dataclass(kw_only=True)
class FittedAnchors(AnchorSet):
    current: AnchorSet | None  # the cfg's
    cfg: str | None
    input_shape: Shape
    fit: str
    split: str
    unit: str  # pixels, or cells for [region]
    heads: list[int]  # their layers
    settings: list[str]  # for `retarget`'s `set`, which apply the new anchors
