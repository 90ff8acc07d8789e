"""The ways in which other libraries make a picture meet the network's size."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from darkcli.common.wording import command, option
from darkcli.darknet.shape import Pair
from darkcli.media.fitting import fit_pixels, place
from darkcli.tensor import Array

Method = Callable[[Array, Pair], Array]  # H x W x C bytes at another size, still from 0 to 255
Taps = tuple[Array, Array]  # for each new cell, some old cells and their weights


def _darknet(pixels: Array, size: Pair) -> Array:
    return fit_pixels(pixels, size, "stretch")[0].transpose(1, 2, 0) * 255


def _pillow(resample: Image.Resampling, pixels: Array, size: Pair) -> Array:
    planes = (Image.fromarray(plane) for plane in pixels.transpose(2, 0, 1))
    return np.dstack([np.asarray(plane.resize(size[::-1], resample)) for plane in planes])


def _centres(old: int, new: int) -> Array:
    return np.asarray((np.arange(new) + 0.5) * (old / new) - 0.5, np.float32)


def _between(at: Array) -> Taps:
    first = np.floor(at)
    return first[:, None] + np.arange(2), np.stack([1 - (at - first), at - first], axis=1)


def _linear(old: int, new: int) -> Taps:
    return _between(_centres(old, new))


def _from_corner(old: int, new: int) -> Taps:
    return _between(np.arange(new) * (old / new))


def _nearest(old: int, new: int) -> Taps:
    return np.floor(np.arange(new) * (1 / (new / old)))[:, None], np.ones((new, 1))


def _cubic(old: int, new: int) -> Taps:
    at, a = _centres(old, new)[:, None], -0.75
    cells = np.floor(at) + np.arange(-1, 3)
    d = np.abs(at - cells)
    return cells, np.where(d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2)


def _area(old: int, new: int) -> Taps:
    width = old / new
    start = np.arange(new)[:, None] * width
    cells = np.floor(start) + np.arange(int(width) + 2)
    covered = np.minimum(cells + 1, start + width) - np.maximum(cells, start)
    return cells, np.maximum(covered, 0) / width


def _mixed(values: Array, taps: Taps) -> Array:
    """New rows, each a weighted sum of old ones. Those beyond the edge repeat it."""
    cells, weights = np.clip(taps[0], 0, len(values) - 1).astype(np.intp), taps[1]
    return np.asarray(sum(values[c] * w[:, None, None] for c, w in zip(cells.T, weights.T)))


def _in_floats(taps: Callable[[int, int], Taps], pixels: Array, size: Pair) -> Array:
    for new in size:
        pixels = _mixed(pixels, taps(len(pixels), new)).swapaxes(0, 1)
    return pixels


def _in_bytes(taps: Callable[[int, int], Taps], pixels: Array, size: Pair) -> Array:
    return np.asarray(np.clip(np.rint(_in_floats(taps, pixels, size)), 0, 255))


def _opencv_linear(pixels: Array, size: Pair) -> Array:
    """On bytes it works in integers, with weights of 11 bits."""
    (rows, down), (cols, across) = map(_linear, pixels.shape, size)
    down, across = (np.rint(weights * 2048).astype(np.int32) for weights in (down, across))
    lines = _mixed(pixels.swapaxes(0, 1), (cols, across)).swapaxes(0, 1) >> 4
    upper, lower = (_mixed(lines, (rows[:, [k]], down[:, [k]])) >> 16 for k in (0, 1))
    return np.asarray((upper + lower + 2) >> 2)


DARKNET = "Darknet's resize"
METHODS: dict[str, Method] = {
    DARKNET: _darknet,
    "OpenCV's bilinear resize": _opencv_linear,
    "a bilinear resize in floats, as in PyTorch and TensorFlow 2": partial(_in_floats, _linear),
    "TensorFlow 1's bilinear resize": partial(_in_floats, _from_corner),
    "OpenCV's nearest-neighbour resize": partial(_in_bytes, _nearest),
    "OpenCV's area resize": partial(_in_bytes, _area),
    "OpenCV's bicubic resize": partial(_in_bytes, _cubic),
    "Pillow's bilinear resize": partial(_pillow, Image.Resampling.BILINEAR),
    "Pillow's bicubic resize": partial(_pillow, Image.Resampling.BICUBIC),
    "Pillow's nearest-neighbour resize": partial(_pillow, Image.Resampling.NEAREST),
    "Pillow's box resize": partial(_pillow, Image.Resampling.BOX),
    "Pillow's Lanczos resize": partial(_pillow, Image.Resampling.LANCZOS),
}


class Resize(NamedTuple):
    fit: str
    fill: float = 127.5  # around a letterbox
    rounded: bool = False  # a letterbox's shorter side is rounded, where Darknet cuts it off
    method: str = DARKNET

    def neighbours(self) -> list[Resize]:
        """Those that differ in where the picture goes or in the method, but not in both."""
        others = [other._replace(method=self.method) for other in _PLACINGS]
        others += [self._replace(method=method) for method in METHODS]
        return [other for other in others if other != self]

    def apply(self, pixels: Array, area: Pair) -> Array:
        """H x W x C bytes as a C x H x W input, from 0 to 1."""
        h, w, channels = pixels.shape
        placement = place((h, w), area, self.fit)
        if self.rounded:
            scale = min(area[0] / h, area[1] / w)
            size = max(round(h * scale), 1), max(round(w * scale), 1)
            placement = placement._replace(scaled=size)
        scaled = METHODS[self.method](pixels, placement.scaled)
        (top, left), (rows, cols) = placement.corner, placement.scaled
        if self.fit == "crop":
            down = np.clip(np.arange(area[0]) - top, 0, rows - 1)
            x = scaled[down][:, np.clip(np.arange(area[1]) - left, 0, cols - 1)]
        else:
            x = np.full((*area, channels), self.fill, np.float32)
            x[top : top + rows, left : left + cols] = scaled
        return np.asarray(x.transpose(2, 0, 1) / np.float32(255), np.float32)

    def message(self, usual_fit: str, exact: bool) -> str:
        message = f"the port {_VERBS[self.fit]} the picture"
        if self.fit == "letterbox":
            message += f" on grey {self.fill:g}" if self.fill else " on black"
        if not exact:
            message += f" with something like {self.method}"
        elif self.method != DARKNET:
            message += f" with {self.method}"
        if self.fit != usual_fit:
            return f"{message}; the fit here is {usual_fit} (see {option('fit', self.fit)})"
        return f"{message}; {command('preprocess')} gives the input used here"


_VERBS = {"stretch": "stretches", "crop": "crops", "letterbox": "letterboxes"}
_PLACINGS = (
    *map(Resize, _VERBS),
    *(Resize("letterbox", fill, rounded) for fill in (128, 114, 0) for rounded in (False, True)),
)
COMMONEST = [
    placing._replace(method=method)
    for placing in (*_PLACINGS[:2], Resize("letterbox", 128), Resize("letterbox", 114, True))
    for method in METHODS
    if method in ("OpenCV's bilinear resize", "Pillow's bilinear resize", "Pillow's bicubic resize")
]
