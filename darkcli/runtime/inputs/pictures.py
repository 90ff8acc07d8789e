"""Pictures as people have them, decoded to the 8-bit pixels that Darknet would get."""

from __future__ import annotations

import threading
import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from darkcli.common.files import identify
from darkcli.common.hints import either
from darkcli.errors import DarkcliError
from darkcli.tensor import Array

MAX_PIXELS = 200_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "TGA")
_PILLOW_LIMIT = threading.Lock()


def read_picture(file: BinaryIO, name: object, channels: int = 3) -> Array:
    """Upright uint8 pixels, H x W x channels."""
    head = file.read(512)
    file.seek(0)
    with _PILLOW_LIMIT, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of odd EXIF tags and the like, which do no harm
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None  # it is below our limit
        try:
            image = Image.open(file, formats=_FORMATS)
            refuse_oversize(image.width, image.height, name)
            if channels == 1 and image.mode == "RGB":
                image.draft("L", None)  # Darknet's decoder takes a JPEG's luma plane as it is
            image.load()
        except UnidentifiedImageError:
            raise _not_a_picture(head, name) from None
        except (DarkcliError, MemoryError):
            raise
        except Exception as error:  # Pillow's decoders raise all kinds
            raise _damaged(error, name) from None
        finally:
            Image.MAX_IMAGE_PIXELS = theirs
        return pixels_of(image, channels, name)


def read_image(image: Image.Image, name: object, channels: int = 3) -> Array:
    """The same from a Pillow image, which may not have read its file yet."""
    refuse_oversize(image.width, image.height, name)
    try:
        image.load()
    except (AssertionError, AttributeError, ValueError):  # Pillow's ways to miss its file
        hint = "call its load() before its file is closed"
        raise DarkcliError("this Pillow image has been closed", hint=hint, file=name) from None
    except MemoryError:
        raise
    except Exception as error:
        raise _damaged(error, name) from None
    return pixels_of(image, channels, name)


def _damaged(error: Exception, name: object) -> DarkcliError:
    message = f"the picture is damaged or cut short: {error}"
    return DarkcliError(message, hint="get or save it again", file=name)


def refuse_oversize(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        message = f"the picture is {width}x{height}, over the limit of 200 megapixels"
        raise DarkcliError(message, hint="scale it down, or cut it into tiles", file=name)


def _not_a_picture(head: bytes, name: object) -> DarkcliError:
    if not head:
        return DarkcliError("the file is empty", file=name)
    found = identify(head)
    if found and found[0].endswith("picture"):
        return DarkcliError(f"this is {found[0]} that is damaged or cut short", file=name)
    if found:
        return DarkcliError(f"this is {found[0]}, not a picture", hint=found[1], file=name)
    hint = "inputs are .npy, JPEG, PNG, WebP, BMP, GIF, TIFF, PNM or TGA"
    if str(name).lower().endswith((".txt", ".list")):
        hint = either(
            shell="give class names with --names, and a list of pictures with --list",
            python="give class names to load() as names=, and a list's pictures one at a time",
        )
    elif str(name).lower().endswith((".mp4", ".avi", ".mov", ".mkv", ".webm")):
        hint = "video is not read; `ffmpeg -i VIDEO frames/%06d.png` makes pictures of it"
    return DarkcliError("this is neither a picture nor an array", hint=hint, file=name)


def pixels_of(image: Image.Image, channels: int, name: object) -> Array:
    try:
        if image.getexif().get(0x0112, 1) != 1:
            image = ImageOps.exif_transpose(image) or image
    except Exception:  # a damaged EXIF block says nothing about which way is up
        pass
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
        pixels = (np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8)
    elif image.mode == "F":
        raise DarkcliError("the picture holds floats", hint="save it as .npy instead", file=name)
    else:
        mode = image.mode if image.mode in ("L", "RGB") else "RGBA"
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return with_planes(pixels.reshape(*pixels.shape[:2], -1), channels, name)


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
