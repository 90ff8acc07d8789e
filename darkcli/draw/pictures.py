"""An input as people know it, and pictures as files."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from darkcli.common.arguments import wrong
from darkcli.common.files import PathLike
from darkcli.common.outputs import DRAWING_MARK, Outputs
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError
from darkcli.media.sources import Source, decode_source, from_bgr
from darkcli.tensor import Array

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}


def picture_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        hint = f"end its name in one of {', '.join(FORMATS)}"
        raise DarkcliError("cannot tell what kind of picture to write", hint=hint, file=path)
    return FORMATS[suffix]


def picture_bytes(image: Image.Image, kind: str) -> bytes:
    """A drawing as a file, with the mark by which a later run knows that it may replace it."""
    file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Software] = DRAWING_MARK
    image.save(file, kind, quality=92, exif=exif)
    if kind == "BMP":  # which has no metadata, but may go on after its pixels
        file.write(DRAWING_MARK.encode())
    return file.getvalue()


def save_picture(image: Image.Image, path: PathLike, outputs: Outputs) -> None:
    outputs.write(path, picture_bytes(image, picture_format(path)))


def as_image(pixels: Array) -> Image.Image:
    """H x W x C values as RGB. Floats are taken to be 0..1."""
    if pixels.dtype != np.uint8:
        pixels = np.rint(255 * np.clip(np.nan_to_num(pixels), 0, 1)).astype(np.uint8)
    planes = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    image = Image.fromarray(np.ascontiguousarray(planes))
    return image if image.mode == "RGB" else image.convert("RGB")


def open_image(picture: Source, bgr: bool) -> Image.Image:
    """Any single input, at its own size."""
    values, kind = decode_source(picture, 3, "picture")
    if kind == "picture":
        return as_image(values)
    pixels = values[..., None] if values.ndim == 2 else values
    if values.ndim == 3 and (kind == "tensor" or values.shape[2] > 4):
        pixels = values.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise wrong("picture", "HxW, HxWxC or CxHxW with up to 4 channels", dims(values.shape))
    return as_image(from_bgr(pixels) if bgr else pixels)
