"""`read_frames`: the frames of a video or of an animated picture, or the pages of a TIFF."""

from __future__ import annotations

import io
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO, cast

from PIL import Image

from darkcli.common.arguments import check_path, check_whole
from darkcli.common.files import File, Peeked, label, reading
from darkcli.common.machine import require_packages
from darkcli.common.wording import option
from darkcli.errors import DarkcliError, blaming_the_input
from darkcli.media.frames import Frame, Frames, none_picked, picked_frames, refuse_playlist
from darkcli.media.headers import damage_explained, damaged, open_picture, page_header
from darkcli.media.npy import MAGIC
from darkcli.media.pictures import read_page, read_picture, require_room
from darkcli.media.sources import buffered, file_of
from darkcli.project.kinds import is_video

_COUNTED = ("WEBP", "PNG", "AVIF")  # their headers say how many frames there are
_ANIMATED = ("GIF", *_COUNTED)


def read_frames(
    video: File | bytes, frames: Frames = None, *, max_memory: int | None = None
) -> Generator[Frame, None, None]:
    """The frames of a video or of an animated picture, or a TIFF's pages, decoded one at a time.

    `video` is a path, an open file or pipe, or a file's bytes. `frames` is a slice, one number, or
    text such as "100:200:5". A file that is cut or damaged gives its good frames, and then raises
    `InputError`. `max_memory` is in bytes; by default, what the machine has free.
    """
    if not isinstance(video, bytes):
        check_path("video", video, stream=True)
    check_whole("max_memory", max_memory, 1, optional=True)
    return _read(video, picked_frames(frames), max_memory)


def count_frames(path: str) -> int | None:
    """How many a video on disk has by its header, which may be a little off; None if unknown."""
    with suppress(DarkcliError), reading(path) as file:
        _require_pyav(path)
        from darkcli.media.video import declared_frames

        return declared_frames(Peeked(file))
    return None


def _read(
    video: File | bytes, picked: range, max_memory: int | None
) -> Generator[Frame, None, None]:
    with blaming_the_input(), ExitStack() as stack:
        if isinstance(video, bytes):
            stream = Peeked(io.BytesIO(video), "video")
        elif isinstance(video, str | os.PathLike):
            stream = Peeked(stack.enter_context(reading(video)), label(video))
        else:
            stream = Peeked(video)
        refuse_playlist(stream.head, stream.name)
        if is_video(stream.head, stream.name):
            _require_pyav(stream.name)
            from darkcli.media.video import video_frames

            yield from video_frames(stream, file_of(video), picked, max_memory)
        else:
            yield from _of_picture(stream, file_of(video), picked, max_memory)


def _require_pyav(name: str) -> None:
    try:
        require_packages("video", "reading a video")
    except DarkcliError as error:
        error.file = name
        raise


def _of_picture(
    stream: Peeked, file: str | None, picked: range, max_memory: int | None
) -> Iterator[Frame]:
    if stream.head.startswith(MAGIC):
        hint = f"{option('frames')} is for videos, animated pictures and pages"
        raise DarkcliError("this is an array, which has no frames", hint=hint, file=stream.name)
    picture = cast(BinaryIO, stream)
    if not stream.seekable():
        picture = buffered(picture, stream.name, max_memory)
    return _picture_frames(picture, file, stream.name, picked, max_memory)


def _picture_frames(
    file: BinaryIO, path: str | None, name: str, picked: range, max_memory: int | None
) -> Iterator[Frame]:
    """A picture that stands still is frame 0, and has no time."""
    image, header = open_picture(file, name)
    with damage_explained(name):
        moves = header.format in _ANIMATED and getattr(image, "is_animated", False)
    if not moves and header.format != "TIFF":
        if picked.start:
            raise none_picked(1, picked, name)
        yield Frame(path, 0, None, read_picture(file, name, 3, max_memory))
        return
    first = int(image.info.get("default_image", False))  # a PNG's stand-in for its animation
    milliseconds = 0.0
    for number in range(picked[-1] + 1):
        if not _go_to(image, first + number, name):
            if header.format in _COUNTED and first + number < getattr(image, "n_frames", 0):
                raise damaged(f"it ends before frame {number}", name)
            if number <= picked.start:
                raise none_picked(number, picked, name)
            return
        time = duration = None
        if moves:  # each frame is painted over the one before, so none can be passed over
            header = header._replace(width=image.width, height=image.height)  # a GIF may grow
            require_room(image, header, 3, max_memory, name)
            with damage_explained(name):
                image.load()
            delay = image.info.get("duration", 0)
            delay = delay if delay > 10 else 100  # as browsers show it
            time, duration = round(milliseconds / 1000, 6), delay / 1000
            milliseconds += delay
        else:
            header = page_header(image)
        if number in picked:
            yield Frame(path, number, time, read_page(image, header, name, max_memory), duration)


def _go_to(image: Image.Image, index: int, name: str) -> bool:
    """False if there is no such frame."""
    with damage_explained(name):
        try:
            image.seek(index)
        except EOFError:
            return False
    return True
