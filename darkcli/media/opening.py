"""Opening a picture without decoding it.

`Image.open` holds every picture against a limit that is below ours and belongs to the whole
process, so the class of each format is called directly.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from PIL import Image, JpegImagePlugin

from darkcli.common.files import identify
from darkcli.common.hints import either
from darkcli.errors import DarkcliError
from darkcli.media.containers import ORIENTATION, plain_png, tag_value
from darkcli.project.video_kinds import HEAD, is_video, unwanted_video

# HEIF is there if the program has registered a plugin. TGA has no signature, so it comes last.
_FORMATS = ("PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000", "TGA")
_BRANDS = {b"hei": "HEIC", b"hev": "HEIC", b"mif": "HEIC", b"msf": "HEIC", b"avi": "AVIF"}


class PictureHeader(NamedTuple):
    width: int  # as stored, before any rotation
    height: int
    orientation: int  # EXIF's, 1 to 8. From 5, width and height change places
    format: str  # Pillow's name for it, such as "JPEG"


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def getexif(self) -> Image.Exif:
        """Pillow looks here for the resolution, and warns of what else it finds."""
        return Image.Exif()


def open_picture(file: BinaryIO, name: object) -> tuple[Image.Image, PictureHeader]:
    file.seek(0)
    head = file.read(HEAD)
    with damage_explained(name):
        file, exif = plain_png(file) if head.startswith(b"\x89PNG") else (file, None)
        image = _identified(file, head)
        if image is None:
            raise _not_a_picture(head, name)
        return image, page_header(image, exif)


def page_header(image: Image.Image, exif: bytes | None = None) -> PictureHeader:
    """Of the page at which an open picture stands."""
    size, orientation = image.size, orientation_of(exif or image.info.get("exif"))
    if tags := getattr(image, "tag_v2", None):  # a TIFF's own tags are its EXIF
        size, orientation = (tags[256], tags[257]), _known(tags.get(ORIENTATION))
    return PictureHeader(*size, orientation, str(image.format))


def orientation_of(exif: object) -> int:
    return _known(tag_value(exif, ORIENTATION))


def _known(orientation: Any) -> int:
    return int(orientation) if orientation in range(1, 9) else 1


def _identified(file: BinaryIO, head: bytes) -> Image.Image | None:
    for opener in _openers(head[:16]):
        file.seek(0)
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # "not my format"
            image: Image.Image = opener(file, "")
            return image
    return None


def _openers(start: bytes) -> Iterator[Any]:
    if start.startswith(b"\xff\xd8\xff"):
        yield _Jpeg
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
    if str(name).lower().endswith((".txt", ".list")):
        hint = either(
            shell="give class names with --names, and a list of pictures with --list",
            python="give class names to load() as names=, and a list's pictures one at a time",
        )
    return DarkcliError("this is neither a picture nor an array", hint=hint, file=name)
