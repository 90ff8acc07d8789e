"""From what a user named to results: files, folders, lists and videos through the batch loop."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from io import BufferedIOBase
from itertools import chain, takewhile
from pathlib import PurePath
from typing import TypeVar, cast

from darkcli.batch import Pause, Result, Runnable, Workers, run_batch
from darkcli.batch.workers import Work
from darkcli.common.files import File, PathLike, Peeked, path_of
from darkcli.common.paths import shared_folder
from darkcli.common.wording import either
from darkcli.errors import DarkcliError, InputError, note
from darkcli.media.frames import EVERY_FRAME, Frame
from darkcli.media.sources import Source
from darkcli.project.kinds import file_type, is_video, is_video_file
from darkcli.project.lists import read_list, stream_list
from darkcli.project.pictures import has_pictures_below, pictures_in
from darkcli.runtime.predictor import Predictor

T = TypeVar("T")
Input = File | bytes  # a picture, an array or a video


@dataclass
class Inputs:
    """A video stands for its frames. With `frames`, so does every picture, which may have pages."""

    known: list[Input]
    frames: range | None = None
    takes_video: bool = True
    arriving: Iterable[Sequence[Input]] | None = None  # the paths of a list on a pipe, as they come
    many: bool = False  # several were named, or a folder or a list, even of one
    subfolders: dict[str, PurePath] = field(default_factory=dict)  # of a recursive search
    videos: list[Input] = field(default_factory=list)  # those that are known to be, at the start

    @property
    def has_frames(self) -> bool:
        return self.frames is not None or bool(self.videos)

    @property
    def reuse(self) -> bool:
        """Whether the model will run often enough to repay the slowest preparation."""
        plays = self.has_frames and len(self.frames or EVERY_FRAME) > 1
        return plays or self.arriving is not None or len(self.known) >= 4

    @cached_property
    def count(self) -> int | None:
        """How many results to expect, if that is known. Of videos, only a lone one is counted."""
        if self.arriving is not None:
            return None
        if not self.has_frames:
            return len(self.known)
        from darkcli.media.reading_frames import count_frames

        path = path_of(self.known[0]) if len(self.known) == 1 else None
        if not (path and is_video_file(path) and (length := count_frames(path))):
            return None
        picked = self.frames or EVERY_FRAME
        return len(range(picked.start, min(picked.stop, length), picked.step))

    def subfolder(self, name: str) -> PurePath:
        """Where an input's outputs go inside their folder, to mirror what was searched."""
        return self.subfolders.get(name, PurePath())

    def run(
        self, model: Runnable, work: Work[T], workers: Workers
    ) -> Generator[tuple[Input, Iterable[Result[T]]], None, None]:
        """Each input in turn with its results: one for a picture, and one for each frame.

        A cut video raises `InputError` after its good frames. To go on to the next input, as
        after any such error, gives up the frames that are left.
        """
        batch = run_batch([model], work, self._sources(model), workers, self.count)
        with closing(batch):
            for result in batch:
                if isinstance(clip := result.source, _Clip):
                    own = takewhile(lambda later: not isinstance(later.source, _Clip), batch)
                    with closing(clip.frames):
                        yield clip.source, _frame_results(clip, own)
                    deque(own, maxlen=0)  # those that workers have already been given
                elif not isinstance(result.source, Pause):
                    yield cast(Input, result.source), [result]

    def _sources(self, model: Runnable) -> Iterator[Source | Pause]:
        is_sequence = self.arriving is not None or len(self.known) > 1
        if self.takes_video and is_sequence and model.predictor().recurrent:
            if self.has_frames:
                how = "and starts afresh with each video"
            else:
                how = "so each input is a frame that follows the one before"
            note(f"this network is recurrent, {how}")
        groups: Iterable[Sequence[Input]] = chain([self.known], self.arriving or [])
        for group in groups:
            for source in group:
                if self.takes_video and (self.frames or is_a_video(source) or _is_address(source)):
                    clip = _Clip(source, _frames_of(source, self.frames, model.predictor()))
                    yield from _between_pauses(clip)
                else:
                    yield source
            yield Pause()  # whoever sends the paths may wait for these results first


def find_inputs(
    named: Sequence[File],
    listing: PathLike | BufferedIOBase | None = None,
    recursive: bool = False,
    frames: range | None = None,
    takes_video: bool = False,
) -> Inputs:
    """The files that are named, those in the folders that are, and then those of a list."""
    inputs = Inputs([], frames, takes_video)
    folders = [path for path in map(path_of, named) if path and os.path.isdir(path)]
    top = shared_folder(folders)
    for source in named:
        if (folder := path_of(source)) is None or folder not in folders:
            inputs.known.append(source)
            continue
        paths = inputs_in(folder, recursive, frames is not None, takes_video)
        inputs.known += paths
        start = os.path.relpath(folder, top) if top else ""
        for path in paths if recursive else ():
            inputs.subfolders[path] = start / PurePath(path).parent.relative_to(folder)
    if isinstance(listing, str | os.PathLike):
        inputs.known += [line.path for line in read_list(listing)]
    elif listing:
        groups = stream_list(listing, "<stdin>")
        inputs.arriving = ([line.path for line in group] for group in groups)
    inputs.many = bool(listing or folders) or len(named) > 1
    if takes_video:
        # The pictures of a folder or a list are too many to look into before the first is run.
        own, stills = set(named), ("picture", "array")
        likely = (each for each in inputs.known if each in own or file_type(each) not in stills)
        inputs.videos = list(filter(is_a_video, likely))
    return inputs


def inputs_in(
    folder: PathLike, recursive: bool = False, as_frames: bool = False, takes_video: bool = False
) -> list[str]:
    """Videos beside pictures are taken only `as_frames`, since a phone's folder has both."""
    if as_frames:
        found = pictures_in(folder, recursive, videos="too")
    else:
        found = pictures_in(
            folder, recursive, arrays=True, videos="if alone" if takes_video else "no"
        )
    cure = ""
    if not recursive and has_pictures_below(os.fspath(folder)):
        cure = either(shell="--recursive takes their pictures too", python="list their pictures")
    if not found:
        hint = f"it has folders inside it; {cure}" if cure else ""
        raise DarkcliError("this folder holds no pictures or arrays", hint=hint, file=folder)
    if cure:
        note(f"the folders inside {folder} were passed over; {cure}")
    return found


def is_a_video(source: Input) -> bool:
    """A pipe that is not open yet is judged by its name, since its writer may be waiting."""
    if isinstance(source, Peeked):
        return is_video(source.head, source.name)
    if (path := path_of(source)) and os.path.isfile(path):
        return is_video_file(path)
    return file_type(source) == "video"


def _is_address(source: Input) -> bool:
    path = path_of(source) or ""
    return bool(re.match(r"[a-z]{3,}://", path)) and not os.path.exists(path)


@dataclass
class _Clip(Pause):
    """An input that is read as frames. In the batch, it stands before and after them."""

    source: Input
    frames: Generator[Frame, None, None]
    error: InputError | None = None  # which ended its frames


def _frames_of(
    source: Input, picked: range | None, predictor: Predictor
) -> Generator[Frame, None, None]:
    """A recurrent network remembers nothing from before them, nor afterwards of them."""
    from darkcli.media.reading_frames import read_frames

    if _is_address(source):
        hint = "download it, or pipe it in: ffmpeg -i ADDRESS -c copy -f matroska - | darkcli ... -"
        raise InputError("only local files and pipes are opened", hint=hint, file=source)
    predictor.state.clear()
    try:
        yield from read_frames(source, picked, max_memory=predictor.settings.max_memory)
    finally:
        predictor.state.clear()


def _between_pauses(clip: _Clip) -> Iterator[Frame | Pause]:
    yield clip
    try:
        yield from clip.frames
    except InputError as error:
        clip.error = error
    yield clip


def _frame_results(clip: _Clip, results: Iterable[Result[T]]) -> Iterator[Result[T]]:
    for result in results:
        yield Result(result.source, partial(_naming_the_frame, result))
    if clip.error:
        raise clip.error


def _naming_the_frame(result: Result[T]) -> T:
    try:
        return result.get()
    except DarkcliError as error:
        error.message = f"frame {cast(Frame, result.source).number}: {error.message}"
        raise
