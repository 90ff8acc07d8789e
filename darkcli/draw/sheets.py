"""Contact sheets: the channels of a layer's output, or the kernels of its filters."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkcli.common.hints import option
from darkcli.darknet.layers import Layer
from darkcli.darknet.network import Network, Slot
from darkcli.draw.colours import NOT_FINITE, coloured, stretched
from darkcli.errors import DarkcliError
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.tensor import Array

MOST_TILES = 4096
_PAPER, _INK, _FAINT = (36, 38, 44), (240, 240, 240), (175, 180, 190)
_GAP, _LABEL, _HEADING = 4, 13, 46  # pixels
_RUN = 32  # values of a flat layer on one tile


def tile(pixels: Array, side: int) -> Image.Image:
    """RGB bytes at most `side` long. Small ones grow by a whole factor, so cells stay crisp."""
    image, longest = Image.fromarray(pixels), max(pixels.shape[:2])
    scale = side // longest or side / longest
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return image.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX)


def feature_maps(layer: Layer, output: Array) -> Image.Image:
    """Each channel on its own scale. The values of a flat layer share one, in rows."""
    found, count = Statistics(output).figures(), len(output)
    title = f"layer {layer.index} [{layer.kind}] {layer.shape}"
    legend = f"{found.min:.3g} to {found.max:.3g}; dark is low"
    if layer.shape.area == (1, 1):
        cells = np.full((ceil(count / _RUN) * _RUN, 3), _PAPER, np.uint8)
        cells[:count] = coloured(stretched(output.ravel()))
        runs = cells.reshape(-1, 1, _RUN, 3)
        tiles = [tile(run, 12 * _RUN) for run in runs[:MOST_TILES]]
        labels = [f"{i}-{min(i + _RUN, count) - 1}" for i in range(0, count, _RUN)]
    else:
        side = min(max(1600 // ceil(sqrt(count)), 56), 320)
        tiles = [tile(coloured(stretched(plane)), side) for plane in output[:MOST_TILES]]
        labels, legend = list(map(str, range(count))), f"{legend}, within each channel"
    if found.nan or found.inf:
        legend += "; cyan is NaN or infinite"
    return _sheet(tiles, labels, title, legend)


def first_filters(network: Network, layers: Sequence[int]) -> Slot:
    """The weights of the first of these layers that has kernels."""
    for slot in network.slots:
        if slot.layer in layers and slot.param.role == "weights" and len(slot.param.shape) == 4:
            return slot
    raise DarkcliError(f"{option('filters')} needs a convolution, and none of these layers is one")


def kernels(layer: Layer, weights: Array) -> Image.Image:
    """Filters x planes x rows x columns. Three planes are RGB; others stand side by side."""
    if layer.kind == "deconvolutional":
        weights = weights.swapaxes(0, 1)
    count, depth, rows, cols = weights.shape
    tiles, most = [], 16
    for kernel in weights[:MOST_TILES, :most].astype(np.float64):
        finite = np.isfinite(kernel)
        kernel[~finite] = 0
        levels = np.rint(127.5 + 127.5 * kernel / (np.abs(kernel).max() or 1)).astype(np.uint8)
        planes = levels[None] if depth == 3 else levels[:, None].repeat(3, axis=1)
        planes = planes.transpose(0, 2, 3, 1).copy()
        planes[~finite.all(axis=0, keepdims=True) if depth == 3 else ~finite] = NOT_FINITE
        parts = [tile(plane, 72 if len(planes) == 1 else 36) for plane in planes]
        strip = Image.new("RGB", (len(parts) * (parts[0].width + 1) - 1, parts[0].height), _PAPER)
        for i, part in enumerate(parts):
            strip.paste(part, (i * (part.width + 1), 0))
        tiles.append(strip)
    title = f"layer {layer.index} [{layer.kind}], {count} filters of {depth}x{rows}x{cols}"
    legend = "grey is 0; each filter on its own scale"
    if depth > most:
        legend += f"; first {most} planes"
    return _sheet(tiles, list(map(str, range(count))), title, legend)


def _sheet(
    tiles: Sequence[Image.Image], labels: Sequence[str], title: str, legend: str
) -> Image.Image:
    small, medium, large = (ImageFont.load_default(size) for size in (10, 13, 16))
    if len(tiles) < len(labels):
        legend += f"; the first {len(tiles):,} of {len(labels):,} tiles"
    across = max(tiles[0].width, ceil(small.getlength(labels[-1]))) + _GAP
    down = tiles[0].height + _LABEL + _GAP
    columns = min(ceil(sqrt(len(tiles) * down / across)), len(tiles))
    words = ceil(max(large.getlength(title), medium.getlength(legend))) + _GAP
    size = (_GAP + max(columns * across, words), _HEADING + ceil(len(tiles) / columns) * down)
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, 4), title, _INK, large)
    pen.text((_GAP, 25), legend, _FAINT, medium)
    for i, (image, label) in enumerate(zip(tiles, labels)):
        left, top = _GAP + i % columns * across, _HEADING + i // columns * down
        pen.text((left, top), label, _FAINT, small)
        sheet.paste(image, (left, top + _LABEL))
    return sheet
