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
class LayerNoise(Record):
    """Each is the root mean square of the error, over that of the layer's values."""

    index: int
    added: float  # by this layer, given the port's own tensors as its inputs
    total: float  # by all the layers up to it


@dataclass(kw_only=True)
class Noise(Record):
    precision: str  # int8 or float16
    layers: list[LayerNoise]  # the matched ones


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
    noise: Noise | None = None  # of a port that rounds to fewer bits
