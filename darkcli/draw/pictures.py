"""An input as people know it, and pictures as files."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from darkcli.common.arguments import wrong
from darkcli.common.files import File, PathLike, label, make_folder, writing
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError, InputError, blaming_the_input
from darkcli.runtime.inputs.frames import frame_stem
from darkcli.runtime.inputs.sources import Source, decode_source, from_bgr
from darkcli.tensor import Array

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}


def picture_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        hint = f"end its name in one of {', '.join(FORMATS)}"
        raise DarkcliError("cannot tell what kind of picture to write", hint=hint, file=path)
    return FORMATS[suffix]


def picture_bytes(image: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, quality=92)
    return file.getvalue()


def save_picture(image: Image.Image, path: PathLike) -> None:
    kind = picture_format(path)
    with writing(path) as file:
        file.write(picture_bytes(image, kind))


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


def _name_of(picture: File) -> str:
    return "stdin" if label(picture) == "-" else label(picture)


class DrawingFolder:
    """Where the drawings of many inputs go: never onto an input, nor onto each other."""

    def __init__(
        self, folder: str, inputs: Iterable[str], subfolder_of: Callable[[str], PurePath]
    ) -> None:
        if Path(folder).suffix.lower() in FORMATS | VIDEO_FORMATS and not os.path.isdir(folder):
            message = "with many inputs, the drawings need a folder"
            raise DarkcliError(message, hint="name one, such as drawn/", file=folder)
        self._folder = make_folder(folder)
        self._subfolder_of = subfolder_of
        self._taken: dict[Path, str] = {}
        self._inputs = set(map(os.path.realpath, inputs))

    def path_for(self, picture: File) -> Path:
        source = Path(_name_of(picture))
        keeps_kind = source.suffix.lower() in (".png", ".jpg", ".jpeg")
        return self._claim(picture, source.name if keeps_kind else f"{source.name}.png")

    def path_for_video(self, video: File) -> Path:
        source = Path(_name_of(video))
        keeps_kind = source.suffix.lower() == ".mp4"
        return self._claim(video, source.name if keeps_kind else f"{source.name}.mp4")

    def path_for_frame(self, picture: File, number: int) -> Path:
        return self._claim(picture, f"{frame_stem(label(picture), number)}.png")

    def _claim(self, picture: File, file_name: str) -> Path:
        name = _name_of(picture)
        source = Path(name)
        with blaming_the_input():
            folder = make_folder(self._folder / self._subfolder_of(name))
        if os.path.lexists(source) and os.path.samefile(source.parent, folder):
            message = "its drawing would be written over it, or among the inputs"
            raise InputError(message, hint="draw into another folder", file=name)
        path = folder / file_name
        if self._taken.setdefault(path, name) != name:
            message = f"it already holds the drawing of {self._taken[path]}"
            raise InputError(message, hint=f"rename {name}", file=path)
        if os.path.realpath(path) in self._inputs:
            raise InputError("it is also an input, and inputs are never overwritten", file=path)
        return path
