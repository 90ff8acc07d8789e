"""What `export` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, Record
from darkcli.darknet.about import AboutModel


@dataclass(kw_only=True)
class Export(AboutModel):
    output: str | None  # None if it failed its verification, and so was not written
    bytes: int | None
    until: int  # the last layer that it holds


@dataclass(kw_only=True)
class ArraysExport(Export):
    arrays: int


@dataclass(kw_only=True)
class WeightsExport(Export):
    seen: int


@dataclass
class Check(Record):
    """How far one tensor of onnxruntime's is from NumPy's."""

    tensor: str
    layer: int | None  # None for decoded outputs
    error: float


@dataclass(kw_only=True)
class Verification(Record):
    input: str | None  # None for noise, or for an input in memory
    tol: float
    fed_from: int | None  # the first layer that was fed NumPy's input
    worst: Check
    layer_count: int = field(metadata=NOT_IN_JSON)


@dataclass
class OnnxOutput(Record):
    name: str
    shape: list[int | None]  # None is a dynamic batch


@dataclass(kw_only=True)
class OnnxExport(Export):
    opset: int
    input_shape: list[int | None]
    outputs: list[OnnxOutput]
    verified: Verification | None
    difference: Check | None  # the first check that is over the tolerance
