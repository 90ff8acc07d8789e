"""What a network is: its shapes, parameters, operations, memory and receptive fields.

Pairs are (rows, columns), but anchors are (width, height).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from darkcli.common.arguments import check_choice, check_whole
from darkcli.common.files import File, PathLike, reading
from darkcli.common.records import NOT_IN_JSON, Record
from darkcli.darknet.about import About, AboutLayer, AboutModel
from darkcli.darknet.gpu_memory import (
    Training,
    TrainingOnGpu,
    gpu_bytes,
    training_of,
    training_on_gpu,
)
from darkcli.darknet.layers import INPUT, Layer
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.memory import activation_bytes
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.darknet.selection import Layers, select_layers
from darkcli.darknet.shape import Pair, Shape
from darkcli.darknet.weights_file import explain_misfit, read_header
from darkcli.errors import note, warn
from darkcli.project.locate import ModelFiles
from darkcli.tools.cures import retarget_command

SORTS: dict[str, Callable[[LayerSummary], int]] = {
    "index": lambda layer: layer.index,
    "params": lambda layer: -layer.params,
    "flops": lambda layer: -layer.flops,
    "memory": lambda layer: -layer.output.size,
}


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
    training: Training
    heads: list[HeadSummary]
    layers: list[LayerSummary]
    layer_count: int = field(metadata=NOT_IN_JSON)


def summarize(
    cfg: File | None = None,
    weights: PathLike | None = None,
    *,
    dialect: str = "auto",
    size: Size = None,
    layers: Layers | None = None,
    sort: str | None = None,
    top: int | None = None,
    gpu: int | str | None = None,
) -> Summary:
    """A network's layers and totals. Given `weights`, it warns if their size does not fit.

    `sort` is "index", "params", "flops" or "memory". `top` keeps the first layers, which are by
    FLOPs unless they are sorted. `gpu` is a card's memory, in bytes or like "8GB"; `training` then
    says whether it fits.
    """
    check_choice("sort", sort, SORTS)
    check_whole("top", top, 1, optional=True)
    files = ModelFiles(cfg, weights, dialect=dialect, size=size)
    network = files.network
    if files.given_weights:
        _compare_size(network, files.given_weights)
    summary = summary_of(network, files.about(files.given_weights))
    if gpu is not None:
        summary.training = _on_gpu(network, gpu_bytes(gpu), dialect, resized=size is not None)
    rows = [summary.layers[index] for index in select_layers(network, layers)]
    rows.sort(key=SORTS[sort or ("flops" if top else "index")])
    undecodable = (fault for head in network.heads for fault in head.decoding_faults())
    for fault in (*files.draft.run_faults, *undecodable):
        warn(network.error(fault).headline)
    return replace(summary, layers=rows[:top])


def _on_gpu(network: Network, card: int, dialect: str, resized: bool) -> TrainingOnGpu:
    found, net = training_on_gpu(network, card), network.net
    if found.settings:
        size = [f"net.width={net.width}", f"net.height={net.height}"] if resized else []
        settings, purpose = [*size, *found.settings], f"{card / 1e9:.0f}GB"
        found.command = retarget_command(network.document, dialect, settings, purpose=purpose)
    return found


def _compare_size(network: Network, path: Path) -> None:
    with reading(path) as file:
        misfit = explain_misfit(network, *read_header(file, path, network.dialect))
    if misfit:
        warn(f"{path} does not fit: {misfit.message}")
    else:
        note(f"{path} has the right size")


def summary_of(network: Network, about: About) -> Summary:
    reach, (total, peak) = _fields(network), activation_bytes(network)
    layers = [_layer(layer, reach[layer.index]) for layer in network.layers]
    return Summary(
        **about,
        input_shape=network.input_shape,
        params=sum(layer.params for layer in layers),
        flops=sum(layer.flops for layer in layers),
        weights_bytes=network.weights_bytes,
        activation_bytes=total,
        peak_activation_bytes=peak,
        training=training_of(network),
        heads=[_head(head, network) for head in network.heads],
        layers=layers,
        layer_count=len(network.layers),
    )


def _layer(layer: Layer, reach: Field) -> LayerSummary:
    return LayerSummary(
        index=layer.index,
        type=layer.kind,
        output=layer.shape,
        line=layer.line,
        sources=[source for source in layer.sources if source != INPUT],
        detail=layer.detail(),
        params=layer.param_count,
        flops=layer.flops(),
        stride=_whole(reach.stride),
        receptive_field=_whole(reach.size),
    )


def _head(head: Head, network: Network) -> HeadSummary:
    return HeadSummary(
        index=head.index,
        type=head.kind,
        classes=head.classes,
        grid=head.grid,
        stride=_whole(tuple(n / m for n, m in zip(network.input_shape.area, head.grid))),
        anchors=head.anchor_sizes() if isinstance(head, AnchorHead) else [],
    )


def _whole(pair: tuple[float, ...]) -> list[float]:
    return [int(n) if n < 2**53 and n == int(n) else round(n, 3) for n in pair]


class Field(NamedTuple):
    """In pixels of the input, down and across: between two outputs, and seen by one."""

    stride: tuple[float, ...]
    size: tuple[float, ...]


def _fields(network: Network) -> dict[int, Field]:
    """Of each layer. Where sources differ, the largest; it may be larger than the input."""
    found = {INPUT: Field((1, 1), (1, 1))}
    for layer in network.layers:
        before = [found[source] for source in layer.sources] or [found[INPUT]]
        # A gate's grid is its second source's; otherwise the first that has the output's grid.
        grids = [f for f, shape in zip(before, layer.inputs) if shape.area == layer.shape.area]
        stride, size = (grids or before)[0].stride, tuple(map(max, zip(*(f.size for f in before))))
        if reach := layer.reach():
            size = tuple(n + (span - 1) * s for n, span, s in zip(size, reach.span, stride))
            stride = tuple(s * step for s, step in zip(stride, reach.step))
        elif layer.sources:
            size = tuple(n + (cells - 1) * s for n, cells, s in zip(size, layer.x.area, stride))
            stride = network.input_shape.area
        found[layer.index] = Field(stride, size)
    return found
