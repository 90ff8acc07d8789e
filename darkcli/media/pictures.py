"""Pictures as people have them, decoded to the 8-bit pixels that Darknet would get."""

from __future__ import annotations

import io
import re
import zlib
from contextlib import suppress
from typing import BinaryIO, cast

import numpy as np
from PIL import Image

from darkcli.common.machine import require_memory
from darkcli.common.wording import either
from darkcli.errors import DarkcliError, note, warn
from darkcli.media.headers import (
    PictureHeader,
    damage_explained,
    damaged,
    open_picture,
    orientation_of,
    without_texts,
)
from darkcli.tensor import Array

MAX_PIXELS = 200_000_000
_BAND = 2**20  # pixels that are converted at a time
_NEGLIGIBLE = 2**18  # bytes; asking the system what is free would take longer than decoding
_CODEC_BYTES = {"WEBP": 12, "AVIF": 8, "HEIF": 8, "JPEG2000": 16}  # their own, for each pixel
_END_OF_JPEG = b"\xff\xd9"
# Compressed data that means nothing, with each of the markers at which a decoder may restart.
_JPEG_NOISE = b"".join(b"\xda\x96\x3c\xa5" * 16 + bytes([0xFF, 0xD0 + i]) for i in [*range(8), 0])


def read_picture(
    file: BinaryIO, name: object, channels: int = 3, max_memory: int | None = None
) -> Array:
    """Upright uint8 pixels, H x W x channels."""
    image, header = open_picture(file, name)
    require_room(image, header, channels, max_memory, name)
    several = _has_later_frames(image)
    with damage_explained(name):
        try:
            pixels = _decoded(image, header, channels, name)
        except (OSError, ValueError):
            if header.format not in ("JPEG", "PNG"):
                raise
            pixels = None
        del image  # a second attempt needs its memory
        if pixels is None and header.format == "PNG":
            pixels = _decoded(*open_picture(without_texts(file), name), channels, name)
        elif pixels is None:
            pixels = _unended_jpeg(file, channels, name)
        elif header.format == "JPEG" and _ends_early(file, pixels, channels, name):
            warn(f"{name} is cut short: its data ends early, and the rest of the picture is grey")
    if several and header.format == "JPEG":  # most phones add a preview or a depth map
        note(f"{name} has further frames; of every such JPEG, only the first is read", topic="MPO")
    elif several:
        cure = either(shell="detect and classify take --frames", python="see darkcli.read_frames()")
        warn(f"{name} has several frames or pages, and only the first is read; {cure}")
    return _finished(pixels, header, channels, name)


def read_page(
    image: Image.Image, header: PictureHeader, name: object, max_memory: int | None
) -> Array:
    """The frame or page at which an open picture stands, as upright RGB."""
    require_room(image, header, 3, max_memory, name)
    with damage_explained(name):
        pixels = _decoded(image, header, 3, name)
    return np.array(_finished(pixels, header, 3, name), order="C")


def read_image(
    image: Image.Image, name: object, channels: int = 3, max_memory: int | None = None
) -> Array:
    """The same from a Pillow image, which may not have read its file yet."""
    header = PictureHeader(*image.size, 1, str(image.format))
    require_room(image, header, channels, max_memory, name)
    with damage_explained(name):
        try:
            image.load()
        except (AssertionError, AttributeError, ValueError):  # Pillow's ways to miss its file
            hint = "call its load() before its file is closed"
            raise DarkcliError("this Pillow image has been closed", hint=hint, file=name) from None
    header = PictureHeader(*image.size, orientation_of(image.info.get("exif")), "")
    return _finished(_pixels(image, channels, name), header, channels, name)


def refuse_oversize(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        message = f"the picture is {width}x{height}, over the limit of 200 megapixels"
        raise DarkcliError(message, hint="scale it down, or cut it into tiles", file=name)


def require_room(
    image: Image.Image, header: PictureHeader, channels: int, limit: int | None, name: object
) -> None:
    """Pillow's copy of the pixels, ours, and what the codec keeps meanwhile."""
    refuse_oversize(header.width, header.height, name)
    stored = 1 if image.mode in ("1", "L", "P") else 4
    codec = _CODEC_BYTES.get(header.format, 0)
    if image.info.get("progressive"):
        codec = 2 * len(image.getbands())
    elif header.format == "TIFF" and header.orientation != 1:
        codec = stored
    needed = header.width * header.height * (stored + _planes(image, channels) + codec)
    if needed > _NEGLIGIBLE:
        require_memory(needed, limit, f"decoding {header.width}x{header.height} pixels", name)


def _has_later_frames(image: Image.Image) -> bool:
    if "mp" in image.info:  # a JPEG's list of the pictures in it
        return True
    with suppress(Exception):  # a GIF must look for its second frame, which may be damaged
        return bool(getattr(image, "is_animated", False))
    return True


def _decoded(image: Image.Image, header: PictureHeader, channels: int, name: object) -> Array:
    if header.format == "TIFF":  # or else loading would apply XMP's orientation, and Pillow's limit
        image.info.pop("xmp", None)
        image.im = Image.new(image.mode, (header.width, header.height), None).im
    if channels == 1 and image.mode == "RGB":
        image.draft("L", None)  # Darknet's decoder takes a JPEG's luma plane as it is
    image.load()
    return _pixels(image, channels, name)


def _ends_early(file: BinaryIO, pixels: Array, channels: int, name: object) -> bool:
    """Whether a JPEG has its end marker too soon, as a camera that lost data writes it.

    The decoder fills the rest with mid-grey. Unlike true grey, that changes if more data follows.
    """
    if (pixels[-1, -1, :3] != 128).any():
        return False
    file.seek(0)
    data = file.read().rpartition(_END_OF_JPEG)[0]
    with suppress(OSError, DarkcliError):
        longer = _with_end_marker(data + _JPEG_NOISE, channels, name)
        return not all(map(np.array_equal, pixels, longer))
    return False


def _unended_jpeg(file: BinaryIO, channels: int, name: object) -> Array:
    """A JPEG that lacks only its end marker looks the same whatever follows, unlike a cut one."""
    image, _ = open_picture(file, name)
    start = file.tell()  # of the first scan's data
    file.seek(0)
    data = file.read().removesuffix(b"\xff")
    if not image.info.get("progressive") or _has_every_scan(data[start:], len(image.getbands())):
        with_noise = zlib.crc32(_with_end_marker(data + _JPEG_NOISE, channels, name).tobytes())
        pixels = _with_end_marker(data, channels, name)
        if zlib.crc32(pixels.tobytes()) == with_noise:
            return pixels
    raise damaged("its data ends before its last pixel", name)


def _with_end_marker(data: bytes, channels: int, name: object) -> Array:
    return _decoded(*open_picture(io.BytesIO(data + _END_OF_JPEG), name), channels, name)


def _has_every_scan(scans: bytes, components: int) -> bool:
    """Whether the later scans of a progressive JPEG give all 63 AC coefficients their last bit."""
    headers = re.findall(rb"\xff\xda\x00\x08\x01..(...)", scans, re.DOTALL)
    finished = sum(last - first + 1 for first, last, bits in headers if first and not bits & 15)
    return bool(finished >= 63 * components)


def _planes(image: Image.Image, channels: int) -> int:
    """How many to keep. Grey becomes three channels without being copied."""
    return 1 if channels == 3 and image.mode[0] in "1LI" and image.mode != "LAB" else channels


def _pixels(image: Image.Image, channels: int, name: object) -> Array:
    """Converted a band of rows at a time, since Pillow makes several copies of what it converts."""
    if image.mode == "F":
        raise DarkcliError("the picture holds floats", hint="save it as .npy instead", file=name)
    if image.mode == "I" and image.format not in ("PNG", "PPM"):  # which have at most 16 bits
        _require_16_bits(image, name)
    (width, height), planes = image.size, _planes(image, channels)
    if width * height <= 4 * _BAND:
        return with_planes(_bytes_of(image), planes, name)
    pixels = np.empty((height, width, min(planes, 4)), np.uint8)
    rows = max(1, _BAND // width)
    for top in range(0, height, rows):
        bottom = min(top + rows, height)
        # This is `crop`, without Pillow's limit.
        band = image.resize(
            (width, bottom - top), Image.Resampling.NEAREST, (0, top, width, bottom)
        )
        pixels[top:bottom] = with_planes(_bytes_of(band), planes, name)
    return pixels


def _require_16_bits(image: Image.Image, name: object) -> None:
    """Signed and 32-bit values do not say which of them is white."""
    low, high = cast("tuple[int, int]", image.getextrema() or (0, 0))
    if low < 0 or high > 65535 or 0 < high <= 255:
        message = f"the picture holds integers from {low} to {high}, of which any could be white"
        raise DarkcliError(message, hint="convert it to 8 or 16 unsigned bits", file=name)


def _bytes_of(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
        pixels = (np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8)
    else:
        pixels = np.asarray(image if image.mode in ("L", "RGB", "RGBA") else image.convert("RGBA"))
    return np.atleast_3d(pixels)


def upright(pixels: Array, orientation: int) -> Array:
    """A view, turned or mirrored as EXIF's orientation says."""
    if orientation >= 5:
        pixels = pixels.transpose(1, 0, 2)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def _finished(pixels: Array, header: PictureHeader, channels: int, name: object) -> Array:
    """Upright, and with that many channels."""
    if header.orientation != 1:
        note(
            f"{name} is turned upright as its EXIF tag says, like any other that has one; "
            "Darknet does so only if it is built with OpenCV",
            topic="EXIF",
        )
    if header.format != "TIFF":  # which Pillow turns as it loads
        pixels = upright(pixels, header.orientation)
    return with_planes(pixels, channels, name)


def with_planes(pixels: Array, channels: int, name: object) -> Array:
    """Grey, grey and alpha, RGB or RGBA as another of the four. Alpha is dropped, not blended."""
    planes = pixels.shape[2]
    if planes == channels:
        return pixels
    if channels > 4:
        message = f"the network takes {channels} channels, and a picture has at most 4"
        raise DarkcliError(message, hint="give it an .npy array", file=name)
    colour = pixels[..., : 3 if planes > 2 else 1]
    if channels > 2:
        colour = np.broadcast_to(colour, (*colour.shape[:2], 3))
    elif planes > 2:
        colour = (colour @ np.array([[77], [150], [29]], np.uint16) >> 8).astype(np.uint8)
    if channels % 2:
        return colour
    alpha = np.full_like(pixels[..., :1], 255) if planes % 2 else pixels[..., -1:]
    return np.concatenate([colour, alpha], axis=2)
