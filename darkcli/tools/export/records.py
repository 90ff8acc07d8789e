"""What `export` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.darknet.about import AboutModel
from darkcli.darknet.network import Network
from darkcli.tools.agreement.records import Agreement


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
    """How far one tensor of the runtime's is from NumPy's."""

    tensor: str
    layer: int | None  # None for decoded outputs
    error: float


@dataclass(kw_only=True)
class Verification(Record):
    input: str | None  # None for noise, or for an input in memory
    tol: float
    fed_from: int | None  # the first layer that was fed NumPy's input
    worst: Check


@dataclass
class NmsChange(Record):
    """The file's detections, beside what the cfg's kind of NMS leaves of the same boxes."""

    pictures: int = 0
    kept: int = 0
    lost: int = 0
    new: int = 0


@dataclass
class NmsInside(Record):
    thresholds: list[float]  # by class
    iou: float
    agnostic: bool
    as_in_cfg: bool  # false if the cfg asks for DIoU, which ONNX's NMS lacks
    check: Check | None = None  # against darkcli's NMS; None unless it was verified
    change: NmsChange | None = None  # None without pictures


@dataclass
class ModelOutput(Record):
    name: str
    shape: list[int | None]  # None is a dynamic batch


@dataclass(kw_only=True)
class LayerPrecision(Record):
    layer: int
    type: str
    line: int
    in_float: bool
    # int8: the fraction of the squared error in the scores that goes if this layer alone is float
    sensitivity: float | None = field(default=None, metadata=ONLY_IF_SET)
    # fp16: the largest number that it reads, holds or gives
    peak: float | None = field(default=None, metadata=ONLY_IF_SET)
    overflows: bool | None = field(default=None, metadata=ONLY_IF_SET)

    @classmethod
    def of(cls, network: Network, index: int, in_float: bool, **measured: Any) -> LayerPrecision:
        layer = network.layers[index]
        return cls(layer=index, type=layer.kind, line=layer.line, in_float=in_float, **measured)


@dataclass
class CalibrationPictures(Record):
    split: str
    pictures: int


@dataclass(kw_only=True)
class Speed(Record):
    """Of one run in the file's runtime, on this machine's CPU."""

    ms: float
    float_ms: float
    threads: int


@dataclass(kw_only=True)
class Reduction(Record):
    """An fp16 or int8 model beside the float32 one."""

    bytes: int
    float_bytes: int
    calibration: CalibrationPictures | None  # None for fp16 without pictures
    float_layers: list[int]
    layers: list[LayerPrecision]  # the worst first
    speed: Speed | None = None  # None unless it was verified, and passed


@dataclass(kw_only=True)
class ModelExport(Export):
    format: str  # ONNX, TFLite or ncnn
    runtime: str
    files: list[str] = field(default_factory=list)  # `output`, ncnn's .bin, Frigate's labels
    opset: int | None  # ONNX's
    input_shape: list[int | None]  # this and the outputs' are as the file declares them
    outputs: list[ModelOutput]
    verified: Verification | None
    difference: Check | None  # the first check that is over the tolerance
    precision: str = "fp32"
    input_name: str = "input"
    how_to_feed: str
    how_to_read: str
    reduction: Reduction | None = None  # None for fp32
    agreement: Agreement | None = None  # None unless it was verified on pictures
    nms: NmsInside | None = None  # of `--outputs detections`
    target: str | None = None
    config: str | None = None  # lines for the target's own
