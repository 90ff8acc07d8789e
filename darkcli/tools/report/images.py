"""Pictures and feature maps as addresses that hold them, each within its limit of bytes."""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Sequence
from math import ceil

import numpy as np
from PIL import Image

from darkcli.draw.maps import coloured, stretched, tile
from darkcli.tensor import Array
from darkcli.tools.report.page import Facts

LONGEST_SIDE = 800
_SMALLEST_SIDE = 16
_SHARP = 200  # pixels. So small a picture is shown enlarged, where JPEG's blur would be seen.

_CHANNELS = 6
_SIDES = (320, 224, 160, 128, 96, 64, 48, 32, 16)
_LEAST_BYTES = 3000  # that one layer's maps need
_SHARP_CELLS = 64  # along a side, up to which a map is kept without loss if there is room


def address(image: Image.Image, kind: str) -> str:
    """`kind` is jpeg or png. Only the pixels are kept: a comment or a profile may name anything."""
    stream, bare = io.BytesIO(), Image.frombytes(image.mode, image.size, image.tobytes())
    bare.save(stream, kind, quality=80, optimize=True)
    return f"data:image/{kind};base64,{b64encode(stream.getvalue()).decode()}"


def shrunk(image: Image.Image, side: int = LONGEST_SIDE) -> Image.Image:
    small = image.copy()
    small.thumbnail((side, side))
    return small


def address_within(image: Image.Image, room: int) -> str:
    """As large as `room` bytes allow."""
    if max(image.size) <= _SHARP and len(text := address(image, "png")) <= room:
        return text
    while len(text := address(image, "jpeg")) > room and max(image.size) > _SMALLEST_SIDE:
        scale = min(0.9, (room / len(text)) ** 0.5)
        image = shrunk(image, max(int(scale * max(image.size)), _SMALLEST_SIDE))
    return text


def feature_maps(outputs: Sequence[Array], room: int) -> dict[int, Facts]:
    """By layer, in `room` bytes. Of a very deep network, only every n-th layer has any."""
    layers = [index for index, output in enumerate(outputs) if output[0].size > 1]
    layers = layers[:: ceil(len(layers) * _LEAST_BYTES / room) or 1]
    return {index: _maps(outputs[index], room // len(layers)) for index in layers}


def _maps(output: Array, room: int) -> Facts:
    """The channels that vary most; but first those with NaN or infinity."""
    with np.errstate(all="ignore"):
        spread = np.nan_to_num(output.std(axis=(1, 2)), nan=np.inf)
    channels = np.argsort(-spread, kind="stable")[:_CHANNELS].tolist()
    planes = [coloured(stretched(output[channel])) for channel in channels]
    return {"channels": channels, "image": _strip(planes, room)}


def _strip(planes: Sequence[Array], room: int) -> str:
    cells = max(planes[0].shape[:2])
    if cells <= _SHARP_CELLS:
        text = address(Image.fromarray(np.hstack(planes)), "png")
        if len(text) <= room:
            return text
    for side in _SIDES:
        if side <= max(cells, 128):
            strip = np.hstack([np.asarray(tile(plane, side)) for plane in planes])
            if len(text := address(Image.fromarray(strip), "jpeg")) <= room:
                break
    return text
