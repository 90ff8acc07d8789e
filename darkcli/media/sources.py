"""A caller's input, in whatever form it comes, as pixels or as an array of numbers."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from darkcli.common.arguments import is_stream, wrong
from darkcli.common.files import HEAD, File, label, path_of, reading
from darkcli.common.machine import require_memory
from darkcli.errors import DarkcliError
from darkcli.media.frames import Frame
from darkcli.media.npy import MAGIC, read_npy
from darkcli.project.kinds import file_type, is_video
from darkcli.tensor import Array, Tensor

if TYPE_CHECKING:
    from PIL.Image import Image

Source: TypeAlias = "File | bytes | ArrayLike | Image | Frame"  # bytes are a file's contents


class Decoded(NamedTuple):
    values: Array
    kind: str  # "picture" is H x W x C bytes; "tensor" has its channels first; or else "array"


def file_of(source: Source) -> str | None:
    """The name of an input that is a file; None for one in memory."""
    if isinstance(source, Frame):
        return source.file
    return label(cast(File, source)) if is_stream(source) else path_of(source)


def decode_source(
    source: Source, channels: int, parameter: str, max_memory: int | None = None
) -> Decoded:
    """A picture gets that many `channels`. Messages name the file, or else the `parameter`."""
    if isinstance(source, str | os.PathLike):
        with reading(source) as file:
            read = _from_file if file.seekable() else _from_stream
            return read(file, label(source), channels, max_memory)
    if isinstance(source, Frame):
        from darkcli.media.pictures import with_planes

        return Decoded(with_planes(source.pixels, channels, source.file or parameter), "picture")
    if isinstance(source, bytes):
        return _from_file(io.BytesIO(source), parameter, channels, max_memory)
    if is_stream(source):
        stream = cast(BinaryIO, source)
        return _from_stream(stream, label(stream), channels, max_memory)
    if hasattr(source, "getexif"):
        from darkcli.media.pictures import read_image

        pixels = read_image(cast("Image", source), parameter, channels, max_memory)
        return Decoded(pixels, "picture")
    if isinstance(source, Tensor):
        return Decoded(source.numpy().reshape(source.raw_shape), "tensor")
    return Decoded(_numbers(source, parameter), "array")


def _from_stream(stream: BinaryIO, name: str, channels: int, max_memory: int | None) -> Decoded:
    return _from_file(buffered(stream, name, max_memory), name, channels, max_memory)


def buffered(stream: BinaryIO, name: str, max_memory: int | None) -> BinaryIO:
    """A picture's or an array's bytes. A stream is refused as soon as it is too long for memory."""
    copy = io.BytesIO()
    while piece := stream.read(2**22):
        copy.write(piece)
        if copy.tell() == len(piece) and is_video(piece[:HEAD], ""):
            break  # it may never end, and its start is enough to refuse it
        # Its bytes, and at least as many for what they hold.
        require_memory(2 * copy.tell(), max_memory, "what has arrived of it", name)
    copy.seek(0)
    return copy


def _from_file(file: BinaryIO, name: str, channels: int, max_memory: int | None) -> Decoded:
    head = file.read(len(MAGIC))
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if head == MAGIC or (head and file_type(name) == "array"):
        if head.startswith(b"\x80"):
            raise DarkcliError("this is a pickle, which could run code; it is not read", file=name)
        require_memory(size, max_memory, "reading the array", name)
        return Decoded(read_npy(file, name), "array")
    from darkcli.media.pictures import read_picture  # arrays do without Pillow

    return Decoded(read_picture(file, name, channels, max_memory), "picture")


def _numbers(source: object, parameter: str) -> Array:
    first = source[0] if isinstance(source, list | tuple) and source else None
    if isinstance(first, str | bytes | os.PathLike) or hasattr(first, "getexif"):
        raise wrong(parameter, "one input", source, "make one call for each in the list")
    wanted = "a path, a file's bytes, a Pillow image, a Tensor or an array of real numbers"
    hint = "cv2.imread gives None for a file that it cannot read" if source is None else ""
    try:
        array = np.asarray(source)
    except ValueError:  # parts of unequal sizes
        raise wrong(parameter, wanted, source) from None
    if array.dtype.kind not in "buif":
        raise wrong(parameter, wanted, source, hint)
    return array


def from_bgr(pixels: Array) -> Array:
    """OpenCV's BGR or BGRA, along the last axis, as RGB or RGBA. Grey stays as it is."""
    planes = pixels.shape[-1]
    return pixels[..., [2, 1, 0, 3][:planes]] if planes in (3, 4) else pixels
