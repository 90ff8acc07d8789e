"""What `compare` gives back."""

from __future__ import annotations

from dataclasses import dataclass

from darkcli.common.records import Record
from darkcli.darknet.about import AboutLayer, AboutModel


@dataclass(kw_only=True)
class Cause(Record):
    code: str
    message: str
    layer: int  # whose divergence it explains
    from_layer: int  # the first that makes the mistake


@dataclass(kw_only=True)
class LayerMatch(AboutLayer):
    """All from `error` on is None for a layer that no tensor matches."""

    line: int
    error: float | None
    tensor: str | None
    tensor_shape: tuple[int, ...] | None
    matched_by: str | None  # name or values
    layout: str | None  # chw or hwc; None also if the sizes differ


@dataclass
class OutputMatch(Record):
    """Of decoded `boxes` or `confs`."""

    name: str
    error: float
    layer: int | None  # the head at fault


@dataclass(kw_only=True)
class Comparison(AboutModel):
    input: str | None
    against: str
    tol: float
    first_divergence: int | None
    causes: list[Cause]
    unexplained: int | None  # the first layer that still diverges, given those causes
    input_error: float | None
    layers: list[LayerMatch]
    outputs: list[OutputMatch]
    unmatched_layers: list[int]
    unmatched_tensors: list[str]
    unchecked_layers: list[int]  # that feed nothing matched
