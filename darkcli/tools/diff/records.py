"""What `diff` gives back."""

from __future__ import annotations

from dataclasses import dataclass

from darkcli.common.records import Record
from darkcli.darknet.about import AboutModel
from darkcli.darknet.shape import Shape


@dataclass
class Change(Record):
    """A key's two values; None where a side does not read it. References are layer numbers."""

    key: str
    a: object
    b: object


@dataclass(kw_only=True)
class LayerSide(Record):
    index: int
    line: int
    output: Shape
    params: int
    flops: int


@dataclass(kw_only=True)
class LayerDiff(Record):
    status: str  # same, changed, added, removed, or affected by other layers
    type: str
    a: LayerSide | None
    b: LayerSide | None
    changes: list[Change]


@dataclass
class LayerPair(Record):
    a: int
    b: int


@dataclass(kw_only=True)
class WeightsFit(Record):
    whole: bool
    same_size: bool
    until: LayerPair | None


@dataclass(kw_only=True)
class CfgSide(AboutModel):
    input_shape: Shape
    layer_count: int
    params: int
    flops: int
    weights_bytes: int


@dataclass(kw_only=True)
class CfgDiff(Record):
    kind: str = "cfgs"
    a: CfgSide
    b: CfgSide
    same: bool
    net: list[Change]
    layers: list[LayerDiff]
    weights_fit: WeightsFit


@dataclass(kw_only=True)
class LayerMovement(Record):
    """The figures are None for a layer that is `missing` from a backbone."""

    index: int
    type: str
    status: str  # moved, frozen or missing
    distance: float | None = None
    max_change: float | None = None
    changed: float | None = None
    statistics_distance: float | None = None
    nonfinite: int | None = None


@dataclass(kw_only=True)
class CheckpointSide(AboutModel):
    seen: int
    iterations: int


@dataclass(kw_only=True)
class CheckpointDiff(Record):
    kind: str = "checkpoints"
    a: CheckpointSide
    b: CheckpointSide
    same: bool
    layers: list[LayerMovement]
