"""`read_frames`: any video or picture as its frames."""

from __future__ import annotations

import io
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO, cast

from darkcli.common.arguments import check_path, check_whole
from darkcli.common.extras import require_packages
from darkcli.common.files import File, label, path_of, reading
from darkcli.common.hints import option
from darkcli.errors import DarkcliError, blaming_the_input
from darkcli.media.frames import Frame, Frames, picked_frames
from darkcli.media.npy import MAGIC
from darkcli.media.peeking import Peeked
from darkcli.media.sources import buffered, file_of
from darkcli.project.video_kinds import is_video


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

        return declared_frames(Peeked(file), path)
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
        if is_video(stream.head, stream.name):
            _require_pyav(stream.name)
            from darkcli.media.video import video_frames

            path = path_of(video) if stream.seekable() else None
            yield from video_frames(stream, path, file_of(video), picked, max_memory)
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
    from darkcli.media.animations import picture_frames

    if stream.head.startswith(MAGIC):
        hint = f"{option('frames')} is for videos, animated pictures and pages"
        raise DarkcliError("this is an array, which has no frames", hint=hint, file=stream.name)
    picture = cast(BinaryIO, stream)
    if not stream.seekable():
        picture = buffered(picture, stream.name, max_memory)
    return picture_frames(picture, file, stream.name, picked, max_memory)
