"""The frames of an animated GIF, WebP, PNG or AVIF, and the pages of a TIFF."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

from PIL import Image

from darkcli.errors import warn
from darkcli.media.frames import Frame, none_picked
from darkcli.media.opening import (
    PictureHeader,
    damage_explained,
    damaged,
    open_picture,
    page_header,
)
from darkcli.media.pictures import read_page, read_picture, require_room

_ANIMATED = ("GIF", "WEBP", "PNG", "AVIF")


def picture_frames(
    file: BinaryIO, path: str | None, name: str, picked: range, max_memory: int | None
) -> Iterator[Frame]:
    """A picture that stands still is frame 0, and has no time."""
    image, header = open_picture(file, name)
    with damage_explained(name):
        moves = header.format in _ANIMATED and getattr(image, "is_animated", False)
    if header.format == "TIFF":
        yield from _pages(image, path, name, picked, max_memory)
    elif moves:
        yield from _animation(image, header, path, name, picked, max_memory)
        if header.format == "GIF" and _lacks_trailer(file):
            warn(f"{name} lacks a GIF's end marker, so its last frames may be missing")
    elif picked.start:
        raise none_picked(1, picked, name)
    else:
        yield Frame(path, 0, None, read_picture(file, name, 3, max_memory))


def _pages(
    image: Image.Image, path: str | None, name: str, picked: range, max_memory: int | None
) -> Iterator[Frame]:
    for number in range(picked[-1] + 1):
        if not _go_to(image, number, name):
            if number <= picked.start:
                raise none_picked(number, picked, name)
            return
        if number in picked:
            yield Frame(path, number, None, read_page(image, page_header(image), name, max_memory))


def _animation(
    image: Image.Image,
    header: PictureHeader,
    path: str | None,
    name: str,
    picked: range,
    max_memory: int | None,
) -> Iterator[Frame]:
    """Each frame is painted over the one before, so none can be passed over undecoded."""
    first = int(image.info.get("default_image", False))  # a PNG's stand-in for its animation
    milliseconds = 0.0
    for number in range(picked[-1] + 1):
        if not _go_to(image, first + number, name):
            if header.format != "GIF" and first + number < getattr(image, "n_frames", 0):
                raise damaged(f"it ends before frame {number}", name)
            if number <= picked.start:
                raise none_picked(number, picked, name)
            return
        header = header._replace(width=image.width, height=image.height)  # a GIF may grow
        require_room(image, header, 3, max_memory, name)
        with damage_explained(name):
            image.load()
        delay = image.info.get("duration", 0)
        delay = delay if delay > 10 else 100  # as browsers show it
        if number in picked:
            pixels = read_page(image, header, name, max_memory)
            yield Frame(path, number, round(milliseconds / 1000, 6), pixels, delay / 1000)
        milliseconds += delay


def _go_to(image: Image.Image, index: int, name: str) -> bool:
    """False if there is no such frame."""
    with damage_explained(name):
        try:
            image.seek(index)
        except EOFError:
            return False
    return True


def _lacks_trailer(file: BinaryIO) -> bool:
    file.seek(max(0, file.seek(0, os.SEEK_END) - 512))
    return not file.read().rstrip(b"\0\r\n").endswith(b";")
