"""Pictures as addresses that hold them, each within its share of the page's bytes."""

from __future__ import annotations

import io
from base64 import b64encode

from PIL import Image

LONGEST_SIDE = 800
_SMALLEST_SIDE = 16
_SHARP = 200  # pixels. So small a picture is shown enlarged, where JPEG's blur would be seen.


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
