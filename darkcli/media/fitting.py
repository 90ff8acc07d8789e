"""Darknet's resize, and its three ways of making a picture meet the network's size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.darknet.shape import Pair
from darkcli.tensor import Array

FITS = ("stretch", "letterbox", "crop")


class Placement(NamedTuple):
    """A picture of size `original` was resized to `scaled` and centred on `canvas`."""

    original: Pair
    scaled: Pair
    canvas: Pair

    @property
    def corner(self) -> Pair:
        """Where the scaled picture starts on the canvas; negative if it is cropped."""
        top, left = (int((n - m) / 2) for n, m in zip(self.canvas, self.scaled))
        return top, left


def place(original: Pair, canvas: Pair, fit: str) -> Placement:
    (h, w), (rows, cols) = original, canvas
    if fit == "stretch":
        scaled = canvas
    elif fit == "letterbox":
        wide = np.float32(cols) / np.float32(w) < np.float32(rows) / np.float32(h)
        scaled = (h * cols // w, cols) if wide else (rows, w * rows // h)
    else:  # crop: the shorter side takes the network's width, whatever its height
        scaled = (h * cols // w, cols) if w < h else (cols, w * cols // h)
    return Placement(original, (max(scaled[0], 1), max(scaled[1], 1)), canvas)


def fit_pixels(pixels: Array, canvas: Pair, fit: str) -> tuple[Array, Placement]:
    """H x W x C pixels as a C x H x W float32 input. uint8 is divided by 255."""
    placement = place((pixels.shape[0], pixels.shape[1]), canvas, fit)
    top, left = placement.corner
    if fit == "letterbox":
        rows, cols = map(np.arange, placement.scaled)
    else:  # a crop that is too large repeats the edge
        rows = np.clip(np.arange(canvas[0]) - top, 0, placement.scaled[0] - 1)
        cols = np.clip(np.arange(canvas[1]) - left, 0, placement.scaled[1] - 1)
    x = resize(pixels, placement.scaled, rows, cols)
    if pixels.dtype == np.uint8:
        x /= 255
    if fit == "letterbox":
        inner, x = x, np.full((len(x), *canvas), 0.5, np.float32)
        x[:, top : top + len(rows), left : left + len(cols)] = inner
    return x, placement


def stretch_bytes(pixels: Array, canvas: Pair) -> tuple[Array, Placement]:
    """`fit_pixels` as in hank-ai's `detector map`: between pixel centres, and rounded to bytes."""
    placement = place((pixels.shape[0], pixels.shape[1]), canvas, "stretch")
    x = _bilinear(pixels, *map(_between_centres, placement.original, canvas))
    return np.floor(x + np.float32(0.5)) / np.float32(255), placement


def resize(pixels: Array, size: Pair, rows: Array, cols: Array) -> Array:
    """Some rows and columns of the picture at `size`: bilinear, corners aligned, no antialiasing.

    Darknet drops one term in the last row, which rounding sometimes turns black; this does not.
    """
    return _bilinear(pixels, *map(_between_corners, pixels.shape, size, (rows, cols)))


def _bilinear(pixels: Array, rows: Array, cols: Array) -> Array:
    """The picture at these fractional rows and columns, as C x H x W."""
    above, below, down = _neighbours(pixels.shape[0], rows)
    before, after, across = _neighbours(pixels.shape[1], cols)
    planes = pixels.shape[2]
    result = np.empty((planes, len(rows), len(cols)), np.float32)
    # Places in a row of pixels, plane by plane, so that picking them also sorts the colours.
    # They all exist, and "clip" spares NumPy a slower check of that.
    sides = [planes * cells + np.arange(planes)[:, None] for cells in (before, after)]
    band = max(1, 2**16 // (pixels.shape[1] * planes))  # rows that stay in the cache
    for start in range(0, len(rows), band):
        part = slice(start, start + band)
        upper, lower = pixels[above[part]].astype(np.float32), pixels[below[part]]
        lines = _blend(upper, lower.astype(np.float32), down[part, None, None])
        left, right = (lines.reshape(len(lines), -1).take(j, 1, mode="clip") for j in sides)
        result[:, part] = _blend(left, right, across).transpose(1, 0, 2)
    return result


def _blend(first: Array, second: Array, fraction: Array) -> Array:
    second -= first
    second *= fraction
    second += first
    return second


def _between_corners(old: int, new: int, wanted: Array) -> Array:
    position = wanted.astype(np.float32) * (np.float32(old - 1) / np.float32(max(new - 1, 1)))
    position[wanted == new - 1] = old - 1
    return position


def _between_centres(old: int, new: int) -> Array:
    return np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1).astype(np.float32)


def _neighbours(old: int, position: Array) -> tuple[Array, Array, Array]:
    """For each position, the two source cells about it and the second's fraction, in float32."""
    first = np.minimum(position.astype(np.intp), old - 1)
    return first, np.minimum(first + 1, old - 1), position - first.astype(np.float32)
