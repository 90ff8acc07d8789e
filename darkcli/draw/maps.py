"""Numbers as colours: heat over a picture, and sheets of a layer's channels or kernels.

Heat runs from 0 to 1, on the network's input.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from darkcli.common.wording import option
from darkcli.darknet.layers import Layer
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.shape import Pair
from darkcli.errors import DarkcliError
from darkcli.media.fitting import Placement
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.tensor import Array

# From black through violet and orange to pale yellow. It only gets lighter, so it survives grey.
_STOPS = np.array([(8, 6, 24), (70, 20, 120), (170, 45, 110), (245, 120, 50), (255, 245, 160)])
_RAMP = np.stack(
    [np.interp(np.linspace(0, 4, 256), range(5), channel) for channel in _STOPS.T], axis=1
).astype(np.uint8)
NOT_FINITE = (0, 230, 255)

MOST_TILES = 4096
_PAPER, _INK, _FAINT = (36, 38, 44), (240, 240, 240), (175, 180, 190)
_GAP, _LABEL, _HEADING = 4, 13, 46  # pixels
_RUN = 32  # values of a flat layer on one tile


def coloured(fractions: Array) -> Array:
    """Values from 0 to 1 as RGB bytes, along a new last axis."""
    finite = np.isfinite(fractions)
    pixels: Array = _RAMP[
        np.rint(255 * np.clip(np.where(finite, fractions, 0), 0, 1)).astype(np.uint8)
    ]
    pixels[~finite] = NOT_FINITE
    return pixels


def stretched(values: Array) -> Array:
    """From 0 at the least finite value to 1 at the greatest; all 0 if they are equal."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    return (values.astype(np.float64) - low) / (high - low or 1)


def peaking_at_1(heat: Array) -> Array:
    return np.asarray(heat / (heat.max() or 1))


def enlarged(heat: Array, area: Pair) -> Array:
    return np.asarray(_plane(heat).resize(area[::-1], Image.Resampling.BICUBIC))


def softened(heat: Array) -> Array:
    """For heat on single pixels, which would be lost in the picture, or outshine it."""
    grey = Image.fromarray(np.rint(255 * np.sqrt(heat)).astype(np.uint8))
    blurred = grey.filter(ImageFilter.GaussianBlur(max(heat.shape) / 300))
    return peaking_at_1(np.asarray(blurred, np.float32) ** 1.25)


def overlay(heat: Array, picture: Image.Image, placed: Placement) -> Image.Image:
    """A letterbox's margins are left out, and what a crop cut off gets no heat.

    The picture may have been scaled since it was `placed`.
    """
    (top, left), (rows, cols) = placed.corner, placed.scaled
    inside = _plane(heat).crop((left, top, left + cols, top + rows))
    shown = inside.resize(picture.size, Image.Resampling.BILINEAR)
    # Two tables on one grey plane, so that a huge picture needs no floats beyond that plane.
    levels, ramp = shown.point(lambda v: 255 * v + 0.5).convert("L"), np.linspace(0, 1, 256)
    opacity = levels.point(np.rint(255 * (0.4 + 0.35 * ramp)).astype(int).tolist())
    levels.putpalette(coloured(ramp).tobytes())
    return Image.composite(levels.convert("RGB"), picture, opacity)


def _plane(values: Array) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(values, np.float32))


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
