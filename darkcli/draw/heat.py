"""Heat, from 0 to 1 on the network's input, laid over the original picture."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageFilter

from darkcli.darknet.shape import Pair
from darkcli.draw.colours import coloured
from darkcli.media.fitting import Placement
from darkcli.tensor import Array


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
