"""One frame of a video or of an animated picture, and which frames are wanted."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import PurePath
from typing import TYPE_CHECKING, TypeAlias

from darkcli.common.arguments import wrong
from darkcli.common.wording import either, option, plural
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.tensor import Array

Frames: TypeAlias = slice | range | int | str | None
NO_STOP = 10**18
EVERY_FRAME = range(NO_STOP)
_PLAYLIST = re.compile(
    rb"""(\xef\xbb\xbf)? \s* (
      \#EXTM3U | \[playlist\] | v=0\r?\no=  # HLS, PLS and SDP
    | ffconcat\ version | file\ '           # FFmpeg's own lists
    | (<[?!][^>]*>\s*)* <MPD\b              # DASH
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a video or of an animation, or one page. It can be pickled."""

    file: str | None  # None if it was given in memory
    number: int  # from 0, in the order in which frames are shown
    time: float | None  # seconds since frame 0; None for a page
    pixels: Array = field(repr=False)  # upright RGB bytes, H x W x 3
    duration: float | None = None  # seconds for which it is shown


def frame_stem(file: str, number: int) -> str:
    """What files that belong to one frame are called, such as clip_000012."""
    return f"{'stdin' if file == '-' else PurePath(file).stem}_{number:06d}"


def picked_frames(frames: Frames) -> range:
    """The numbers that a slice, one number, or text such as `100:200:5` stands for."""
    if frames is None:
        return EVERY_FRAME
    parts = _parts(frames)
    if len(parts) == 1 and isinstance(parts[0], Integral):
        parts.append(int(parts[0]) + 1)
    whole = all(p is None or (isinstance(p, Integral) and not isinstance(p, bool)) for p in parts)
    if len(parts) not in (2, 3) or not whole:
        wanted = either(
            shell="START:STOP:STEP in whole frames, such as 100:200, ::5 or 7",
            python="a slice, a frame's number, or text such as '100:200:5'",
        )
        raise wrong(_name(), wanted, frames)
    start, stop, step = (
        default if part is None else min(int(str(part)), NO_STOP)
        for part, default in zip([*parts, None], (0, NO_STOP, 1))
    )
    if min(start, stop) < 0 or step < 1:
        hint = "frames count from 0, and not from the end; a step is at least 1"
        raise wrong(_name(), "numbers that run forwards", frames, hint)
    if stop <= start:
        hint = "STOP is the first frame that is left out, so 5:6 is frame 5"
        raise wrong(_name(), "at least one frame", frames, hint)
    return range(start, stop, step)


def _name() -> str:
    return either(shell="--frames", python="frames")


def _parts(frames: object) -> list[object]:
    if isinstance(frames, slice | range):
        return [frames.start, frames.stop, frames.step]
    if not isinstance(frames, str):
        return [frames]
    words = [word.strip() for word in frames.split(":")]
    return [int(word) if re.fullmatch("-?[0-9]{1,18}", word) else word or None for word in words]


def none_picked(count: int, picked: range, name: str) -> DarkcliError:
    message = f"it has {plural(count, 'frame')}, so there is no frame {picked.start}"
    return DarkcliError(message, hint=f"{option('frames')} counts from 0", file=name)


def refuse_playlist(head: bytes, name: object) -> None:
    """A video must not make darkcli open other files, or an address."""
    if found := _PLAYLIST.match(head):
        is_concat = found[0].endswith((b"version", b"'"))
        ffmpeg = f"ffmpeg {'-f concat ' if is_concat else ''}-i {shlex.quote(str(name))}"
        ffmpeg += " -an -c copy -f matroska -"
        hint = either(
            shell=f"let ffmpeg join them: {ffmpeg} | darkcli detect MODEL -",
            python=f"pass the standard output of: {ffmpeg}",
        )
        message = "this is a playlist, and darkcli does not open the parts that it names"
        raise DarkcliError(message, hint=hint, file=name)
