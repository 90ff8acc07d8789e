"""What `summarize` gives back. Pairs are (rows, columns), but anchors (width, height)."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.records import NOT_IN_JSON, Record
from darkcli.darknet.about import AboutLayer, AboutModel
from darkcli.darknet.shape import Pair, Shape


@dataclass(kw_only=True)
class LayerSummary(AboutLayer):
    line: int
    sources: list[int]  # without the input
    detail: str
    params: int
    flops: int
    stride: list[float]
    receptive_field: list[float]


@dataclass(kw_only=True)
class HeadSummary(Record):
    index: int
    type: str
    classes: int
    grid: Pair
    stride: list[float]
    anchors: list[tuple[float, float]]


@dataclass(kw_only=True)
class Summary(AboutModel):
    """The totals are the whole network's, whichever `layers` were chosen."""

    input_shape: Shape
    params: int
    flops: int
    weights_bytes: int
    activation_bytes: int
    peak_activation_bytes: int
    heads: list[HeadSummary]
    layers: list[LayerSummary]
    layer_count: int = field(metadata=NOT_IN_JSON)
