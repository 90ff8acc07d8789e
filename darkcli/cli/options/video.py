"""Inputs among which there may be videos, each of which stands for its frames."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeVar, cast

import click

from darkcli.cli.options.inputs import Inputs, Show
from darkcli.cli.options.model import ModelArguments
from darkcli.cli.options.streams import placeholder
from darkcli.cli.render.remarks import remarks_last
from darkcli.common.files import File, Peeked, label
from darkcli.darknet.network.purpose import Signature
from darkcli.errors import DarkcliError, InputError, note
from darkcli.media.frames import EVERY_FRAME, Frame, picked_frames
from darkcli.project.kinds import PICTURE_SUFFIXES, is_video, is_video_file
from darkcli.project.pictures import pictures_in

if TYPE_CHECKING:
    from darkcli.batch import Result
    from darkcli.batch.workers import Task, Work
    from darkcli.model.base import Model

T = TypeVar("T")
_MOST_COUNTED = 20  # videos, each of which has to be opened for its length


def _frames(ctx: click.Context, param: click.Parameter, text: str | None) -> range | None:
    return None if text is None else picked_frames(text)


frames_option = click.option(
    "--frames",
    metavar="START:STOP:STEP",
    callback=_frames,
    help="Only these frames, from 0, such as 100:200 or ::5. "
    "It also reads animated pictures and TIFF pages; : is all.",
)


class Clip(NamedTuple):
    """An input that is read as frames."""

    source: File
    is_video: bool  # or else a picture, which may be animated or have pages


class InputsWithVideo(Inputs):
    """A clip is one input with many results. It is given up at the first frame that fails."""

    takes = "a picture, a folder, a video or an .npy array"

    def __init__(
        self,
        given: ModelArguments,
        listing: str | None,
        recursive: bool,
        jobs: int | None,
        executor: Executor | None,
        frames: range | None,
    ) -> None:
        self.frames = frames
        super().__init__(given, listing, recursive, jobs, executor)
        # A pipe among several inputs is not opened before its turn: its writer may be waiting.
        self._only = self._opened(self.known[0]) if len(self.known) == 1 else None
        # The pictures of a folder or a list are too many to look into before the first is run.
        named, plain = set(given.inputs), (*PICTURE_SUFFIXES, ".npy")
        likely = [name for name in self.known if name in named or not name.lower().endswith(plain)]
        self.videos = list(filter(_is_video, [self._only] if self._only else likely))
        self.has_frames = frames is not None or bool(self.videos)
        # What else is done with each result of a clip, such as drawing it.
        self.watching: Callable[[Clip], AbstractContextManager[Show[Any]]] | None = None
        self._clip: Clip | None = None  # whose frames are being read
        self._given_up = False

    @property
    def repeats(self) -> bool:
        return super().repeats or self._plays

    @property
    def reuse(self) -> bool:
        return super().reuse or self._plays

    @property
    def _plays(self) -> bool:
        return self.has_frames and len(self.frames or EVERY_FRAME) > 1

    def announce_frames(self, network: Signature) -> None:
        if not self.has_frames:
            super().announce_frames(network)
        elif super().repeats and network.recurrent:
            note("this network is recurrent, and starts afresh with each video")

    def _search(self, folder: str, recursive: bool) -> list[str]:
        """Videos beside pictures are taken only on request, as a phone's folder has both."""
        if self.frames is not None:
            return pictures_in(folder, recursive, videos="too")
        return pictures_in(folder, recursive, arrays=True, videos="if alone")

    def _opened(self, name: str) -> File:
        """A pipe is opened here, so that its start can be looked at and still be read."""
        if name == "-":
            return cast(BinaryIO, Peeked(sys.stdin.buffer, name))
        if os.path.isfile(name) or not os.path.exists(name):
            return name
        try:
            pipe = click.get_current_context().with_resource(open(name, "rb"))  # noqa: SIM115
            return cast(BinaryIO, Peeked(pipe, name))
        except OSError:
            return name  # reading it says why

    def _count_tasks(self) -> int | None:
        from darkcli.media.reading_frames import count_frames

        count, picked = super()._count_tasks(), self.frames or EVERY_FRAME
        if count is None or not self.has_frames:
            return count
        uncounted = self.frames is not None and len(self.videos) < count
        if uncounted or len(self.videos) > _MOST_COUNTED:
            return None
        for video in self.videos:
            if not isinstance(video, str) or (frames := count_frames(video)) is None:
                return None
            count += len(range(picked.start, min(picked.stop, frames), picked.step)[1:])
        return count

    def _tasks_of(
        self, name: str, model: Model, work_for: Callable[[Any], Work[T]], form: str
    ) -> Iterator[Task[T] | None]:
        """A clip's frames are followed by a task that is no frame, and says how it ended."""
        from darkcli.batch.workers import Task
        from darkcli.media.reading_frames import read_frames

        if re.match(r"[a-z]{3,}://", name) and not os.path.exists(name):
            raise _an_address(name)
        source = self._only if self._only and name == self.known[0] else self._opened(name)
        clip = Clip(source, _is_video(source))
        if not clip.is_video and self.frames is None:
            yield Task(work_for(source), source)
            return
        if form == "csv" and not self.has_frames:
            message = "this is a video, and the CSV was begun without columns for frame and time"
            raise InputError(message, hint="--frames : adds them", file=name)
        yield None  # earlier inputs are finished first, so that one clip is under way at a time
        self._clip, self._given_up = clip, False
        model.reset()
        frames = read_frames(source, self.frames, max_memory=model.settings.max_memory)
        try:
            with closing(frames):
                for frame in frames:
                    yield Task(work_for(frame), frame)
                    if self._given_up:
                        break
        finally:
            model.reset()
        yield Task(lambda *_: cast(T, None), placeholder(name))

    def _take(
        self,
        result: Result[T],
        later: Iterator[Result[T]],
        show: Show[T],
        advance: Callable[[], None],
    ) -> None:
        if not isinstance(result.source, Frame):
            return super()._take(result, later, show, advance)
        assert self._clip
        try:
            with self.watching(self._clip) if self.watching else nullcontext(None) as watch:
                while isinstance(frame := result.source, Frame):
                    with remarks_last():
                        found = _result_of(frame, result.get)
                        if watch:
                            watch(frame, found)
                        show(frame, found)
                    result = next(later)
                    if isinstance(result.source, Frame):  # the last is counted as the input
                        advance()
        except InputError:
            self._given_up = True
            while isinstance(result.source, Frame):
                result = next(later)
            raise
        result.get()  # the error of a cut file, which comes once its good frames are drawn
        return None


def _is_video(source: File) -> bool:
    if isinstance(source, Peeked):
        return is_video(source.head, source.name)
    return source != "-" and is_video_file(label(source))


def _an_address(name: str) -> InputError:
    hint = "download it, or pipe it in: ffmpeg -i ADDRESS -c copy -f matroska - | darkcli ... -"
    return InputError("only local files and pipes are opened", hint=hint, file=name)


def _result_of(frame: Frame, result: Callable[[], T]) -> T:
    try:
        return result()
    except DarkcliError as error:
        error.message = f"frame {frame.number}: {error.message}"
        raise
