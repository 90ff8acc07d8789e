"""What a picture's file says without being decoded: format, size and orientation.

`Image.open` holds every picture against a limit that is below ours and belongs to the whole
process, so the class of each format is called directly.
"""

from __future__ import annotations

import io
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from PIL import ExifTags, Image, JpegImagePlugin

from darkcli.common.files import HEAD, identify
from darkcli.common.wording import either
from darkcli.errors import DarkcliError
from darkcli.media.frames import refuse_playlist
from darkcli.project.kinds import file_type, is_video, unwanted_video

# HEIF is there if the program has registered a plugin. TGA has no signature, so it comes last.
_FORMATS = ("PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000", "TGA")
_BRANDS = {b"hei": "HEIC", b"hev": "HEIC", b"mif": "HEIC", b"msf": "HEIC", b"avi": "AVIF"}
_PNG_TEXTS = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")


class PictureHeader(NamedTuple):
    width: int  # as stored, before any rotation
    height: int
    orientation: int  # EXIF's, 1 to 8. From 5, width and height change places
    format: str  # Pillow's name for it, such as "JPEG"


def read_header(file: BinaryIO, name: object) -> PictureHeader:
    return open_picture(file, name)[1]


def open_picture(file: BinaryIO, name: object) -> tuple[Image.Image, PictureHeader]:
    file.seek(0)
    head = file.read(HEAD)
    with damage_explained(name):
        if head.startswith(b"\x89PNG"):
            return _open_png(file, head, name)
        image = _identified(file, head, name)
        return image, page_header(image)


def page_header(image: Image.Image) -> PictureHeader:
    """Of the page at which an open picture stands."""
    size, orientation = image.size, orientation_of(image.info.get("exif"))
    if tags := getattr(image, "tag_v2", None):  # a TIFF's own tags are its EXIF
        size, orientation = (tags[256], tags[257]), _orientation_in(tags)
    return PictureHeader(*size, orientation, str(image.format))


def orientation_of(block: bytes | None) -> int:
    """By an EXIF block alone. `Image.getexif` would fall back on XMP, which Darknet ignores."""
    if block:
        with suppress(SyntaxError, ValueError, TypeError, struct.error):  # the pixels may be sound
            exif = Image.Exif()
            exif.load(block)
            return _orientation_in(exif)
    return 1


def _orientation_in(tags: Mapping[int, Any]) -> int:
    orientation = tags.get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _identified(file: BinaryIO, head: bytes, name: object) -> Image.Image:
    for opener in _openers(head[:16]):
        file.seek(0)
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # "not my format"
            image: Image.Image = opener(file, "")
            return image
    raise _not_a_picture(head, name)


def _openers(start: bytes) -> Iterator[Any]:
    if start.startswith(b"\xff\xd8\xff"):
        yield JpegImagePlugin.JpegImageFile
        return
    Image.preinit()
    for kind in _FORMATS:
        if kind not in Image.OPEN:
            Image.init()
        if kind in Image.OPEN:
            opener, accepts = Image.OPEN[kind]
            answer = accepts(start) if accepts else True
            if answer and not isinstance(answer, str):  # words say that its codec is missing
                yield opener


def _open_png(file: BinaryIO, head: bytes, name: object) -> tuple[Image.Image, PictureHeader]:
    exif = None  # it may follow the pixels, where Pillow finds it only by decoding them
    for kind, length in _png_chunks(file):
        if kind == b"eXIf":
            exif = file.read(8 + min(length, 2**16))[8:]
    try:
        image = _identified(file, head, name)
    except ValueError:
        image = _identified(without_texts(file), head, name)
    return image, PictureHeader(*image.size, orientation_of(exif), "PNG")


def without_texts(png: BinaryIO) -> BinaryIO:
    """A copy for Pillow, which raises ValueError for a long text or colour profile."""
    png.seek(0)
    parts = [png.read(8)]
    parts += [png.read(12 + size) for kind, size in _png_chunks(png) if kind not in _PNG_TEXTS]
    return io.BytesIO(b"".join(parts))


def _png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The kind and the data's length of each whole chunk, with the file standing at its start."""
    size, at, kind = file.seek(0, os.SEEK_END), 8, b""
    while at + 12 <= size and kind != b"IEND":
        file.seek(at)
        length, kind = struct.unpack(">I4s", file.read(8))
        if not kind.isalpha() or at + length + 12 > size:
            return
        file.seek(at)
        yield kind, length
        at += length + 12


@contextmanager
def damage_explained(name: object) -> Iterator[None]:
    try:
        yield
    except (DarkcliError, MemoryError):
        raise
    except Image.DecompressionBombError as error:  # WebP and GIF consult the limit themselves
        message = f"Pillow refuses so large a picture in this format: {error}"
        raise DarkcliError(message, hint="save it as PNG or JPEG", file=name) from None
    except Exception as error:  # Pillow's decoders raise all kinds
        raise damaged(error, name) from None


def damaged(reason: object, name: object) -> DarkcliError:
    message = f"the picture is damaged or cut short: {reason}"
    return DarkcliError(message, hint="get or save it again", file=name)


def _not_a_picture(head: bytes, name: object) -> DarkcliError:
    refuse_playlist(head, name)
    if not head:
        return DarkcliError("the file is empty", file=name)
    if head[4:8] == b"ftyp" and (kind := _BRANDS.get(head[8:11])):
        message = f"this is a picture in {kind}, which the installed Pillow cannot read"
        return DarkcliError(message, hint="convert it to JPEG or PNG", file=name)
    if is_video(head, str(name)):
        return unwanted_video("a picture", name)
    if head.startswith((b"ID3", b"fLaC")) or head[8:12] == b"WAVE":
        return DarkcliError("this is sound, not a picture or a video", file=name)
    found = identify(head)
    if found and found[0].endswith("picture"):
        return DarkcliError(f"this is {found[0]} that is damaged or cut short", file=name)
    if found:
        return DarkcliError(f"this is {found[0]}, not a picture", hint=found[1], file=name)
    hint = "inputs are .npy, JPEG, PNG, WebP, AVIF, BMP, GIF, TIFF, PNM, JPEG 2000 or TGA"
    if file_type(str(name)) == "text":
        hint = either(
            shell="give class names with --names, and a list of pictures with --list",
            python="give class names to load() as names=, and a list's pictures one at a time",
        )
    return DarkcliError("this is neither a picture nor an array", hint=hint, file=name)
