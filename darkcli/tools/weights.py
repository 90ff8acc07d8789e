"""A weights file's header, and the figures of each layer in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import nan, sqrt
from typing import BinaryIO

import numpy as np

from darkcli.common.arguments import check_number, check_path
from darkcli.common.files import File, PathLike, reading
from darkcli.common.outputs import Outputs
from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.common.wording import plural
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.dialects import ALEXEYAB, DIALECTS
from darkcli.darknet.layers import Layer
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.network.build import Size
from darkcli.darknet.selection import Layers, select_layers
from darkcli.darknet.weights_file import Header, explain_misfit, misfit_error, read_header
from darkcli.draw.maps import first_filters, kernels
from darkcli.draw.pictures import picture_format, save_picture
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, note, warn
from darkcli.model.darknet import DarknetModel
from darkcli.project.locate import ModelFiles
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.weights.arrays import FLOAT, shaped
from darkcli.runtime.weights.file import read_arrays
from darkcli.tensor import Array

DEAD = 1e-6  # a filter whose every weight is smaller than this adds nothing that float32 keeps


@dataclass(kw_only=True)
class Values(Record):
    """The figures leave out NaN and infinity, which are counted."""

    offset: int  # in bytes, from the start of the file
    count: int
    min: float
    max: float
    mean: float
    std: float
    nan: int
    inf: int


@dataclass(kw_only=True)
class ArrayValues(Values):
    name: str
    shape: tuple[int, ...]
    dead_filters: list[int] | None = field(metadata=ONLY_IF_SET)
    small_scales: list[int] | None = field(metadata=ONLY_IF_SET)


@dataclass(kw_only=True)
class LayerValues(Values):
    """`min` to `std` are those of its weights taken together, or of its scales if it has none."""

    index: int
    type: str
    dead_filters: int | None
    small_scales: int | None
    arrays: list[ArrayValues]


@dataclass(kw_only=True)
class WeightsInfo(Record):
    cfg: str | None  # if None, there is only what the header says
    weights: str
    dialect: str
    bytes: int
    header_bytes: int
    version: str
    seen: int
    iterations: int | None
    values: int
    fits: bool | None
    layers: list[LayerValues]  # those that are in place
    misfit: DarkcliError | None = field(metadata=NOT_IN_JSON)  # why it does not fit
    backbone: bool = field(metadata=NOT_IN_JSON)
    batch: int | None = field(metadata=NOT_IN_JSON)  # images in one iteration
    max_batches: int | None = field(metadata=NOT_IN_JSON)


def inspect_weights(
    cfg: File | Document | None = None,
    weights: PathLike | None = None,
    *,
    dialect: str = "auto",
    size: Size = None,
    layers: Layers | None = None,
    small: float = 0.01,
    filters: PathLike | None = None,
    overwrite: bool = False,
) -> WeightsInfo:
    """Look inside a weights file, even one that does not fit. The files are as for `load`.

    Without a cfg there is only the header. Batch-norm scales below `small` count as near zero.
    `filters` is a picture to draw the first convolution's kernels in.
    """
    check_number("small", small, 1)
    check_path("filters", filters, optional=True)
    files = ModelFiles(cfg, weights, dialect=dialect, size=size)
    if not (path := files.weights):
        raise DarkcliError("no weights were given", hint="name a .weights file")
    with reading(path) as file:  # first, so that a missing file is not blamed on the cfg
        network = _network(files, needed=layers is not None or filters is not None)
        followed = network.dialect if network else DIALECTS.get(dialect, ALEXEYAB)
        header, payload = read_header(file, path, followed)
        misfit, rows = None, []
        if network:
            misfit = explain_misfit(network, header, payload)
            chosen = select_layers(network, layers)
            in_place = {index for index in chosen if not misfit or index < misfit.usable}
            rows = list(_layer_values(file, header, network, in_place, small))
    if broken := [row for row in rows if row.nan or row.inf]:
        nans = plural(sum(row.nan for row in broken), "NaN")
        infinite = plural(sum(row.inf for row in broken), "infinite value")
        where = f"the first in layer {broken[0].index}"
        warn(f"{path}: the figures leave out {nans} and {infinite}, {where}")
    if filters:
        _draw_filters(files, chosen, filters, overwrite)
    return WeightsInfo(
        cfg=network.document.file if network else None,
        weights=str(path),
        dialect=followed.name,
        bytes=header.size + payload,
        header_bytes=header.size,
        version=header.version,
        seen=header.seen,
        iterations=network.net.iterations(header.seen) if network else None,
        values=payload // 4,
        fits=not misfit if network else None,
        layers=rows,
        misfit=misfit_error(network, misfit, path) if network and misfit else None,
        backbone=bool(misfit and misfit.backbone),
        batch=network.net.images_per_iteration if network else None,
        max_batches=network.net.max_batches if network else None,
    )


def _network(files: ModelFiles, needed: bool) -> Network | None:
    """None if no cfg was given and none can be found, since the header can do without."""
    try:
        return files.network
    except DarkcliError as error:
        if needed or files.given_cfg:
            raise
        note(f"showing only the header, because {error.headline}")
        return None


def _draw_filters(
    files: ModelFiles, layers: Sequence[int], path: PathLike, overwrite: bool
) -> None:
    picture_format(path)
    outputs = Outputs(files.paths(), overwrite)
    slot = first_filters(files.network, layers)
    stored = DarknetModel(files, Settings()).read(slot.layer).view(slot)
    save_picture(kernels(files.network.layers[slot.layer], stored), path, outputs)
    note(f"wrote the filters of layer {slot.layer} to {path}")


def _layer_values(
    file: BinaryIO, header: Header, network: Network, layers: Collection[int], small: float
) -> Iterator[LayerValues]:
    """For each of `layers` that has arrays. Scales below `small` are near zero."""
    for index, arrays in groupby(read_arrays(file, header, network, layers), lambda a: a[0].layer):
        layer = network.layers[index]
        yield _layer(layer, [_array(layer, slot, values, header, small) for slot, values in arrays])


def _array(layer: Layer, slot: Slot, values: Array, header: Header, small: float) -> ArrayValues:
    found, dead, near_zero = Statistics(values).figures(), None, None
    with np.errstate(invalid="ignore"):
        if slot.param.fan_in:
            dead = _dead_filters(layer, shaped(values, slot, header))
        elif slot.param.role == "scales":
            near_zero = np.flatnonzero(np.abs(values) < small).tolist()
    return ArrayValues(
        name=slot.param.name,
        shape=slot.param.shape,
        offset=header.size + FLOAT.itemsize * slot.offset,
        count=slot.param.size,
        min=found.min,
        max=found.max,
        mean=found.mean,
        std=found.std,
        nan=found.nan,
        inf=found.inf,
        dead_filters=dead,
        small_scales=near_zero,
    )


def _dead_filters(layer: Layer, weights: Array) -> list[int]:
    axis = 1 if layer.kind in ("deconvolutional", "local") else 0
    others = tuple(i for i in range(weights.ndim) if i != axis)
    largest = np.maximum(weights.max(axis=others), -weights.min(axis=others))
    return [int(index) for index in np.flatnonzero(largest < DEAD)]


def _layer(layer: Layer, arrays: list[ArrayValues]) -> LayerValues:
    main = [a for a in arrays if a.name.endswith("weights")]
    main = main or [a for a in arrays if a.name == "scales"]
    counted = [(n, a) for a in main if (n := a.count - a.nan - a.inf)]
    total = sum(n for n, _ in counted) or nan
    mean = sum(n * a.mean for n, a in counted) / total
    return LayerValues(
        index=layer.index,
        type=layer.kind,
        offset=arrays[0].offset,
        count=sum(a.count for a in arrays),
        min=min((a.min for _, a in counted), default=nan),
        max=max((a.max for _, a in counted), default=nan),
        mean=mean,
        std=sqrt(sum(n * (a.std**2 + (a.mean - mean) ** 2) for n, a in counted) / total),
        nan=sum(a.nan for a in arrays),
        inf=sum(a.inf for a in arrays),
        dead_filters=_tally(a.dead_filters for a in arrays),
        small_scales=_tally(a.small_scales for a in arrays),
        arrays=arrays,
    )


def _tally(lists: Iterable[list[int] | None]) -> int | None:
    counts = [len(found) for found in lists if found is not None]
    return sum(counts) if counts else None
