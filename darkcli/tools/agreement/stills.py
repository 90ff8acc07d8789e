"""Frames from all over a video, which are decoded again whenever they are wanted."""

from __future__ import annotations

from collections.abc import Generator
from math import ceil
from typing import NamedTuple

from darkcli.errors import InputError, warn
from darkcli.media.frames import Frame
from darkcli.media.reading_frames import count_frames, read_frames

MOST_FRAMES = 150  # of one video; neighbours are so alike that more would tell little


class Still(NamedTuple):
    video: str
    number: int
    step: int  # to the next one


def stills_of(video: str, max_memory: int | None) -> list[Still]:
    """They are evenly spaced. A video that is cut short gives those that it has."""
    step, numbers = ceil((count_frames(video) or 1) / MOST_FRAMES), []
    try:
        for frame in read_frames(video, slice(0, None, step), max_memory=max_memory):
            numbers.append(frame.number)
    except InputError as error:
        if not numbers:
            raise
        warn(str(error))
    further = ceil(len(numbers) / MOST_FRAMES) or 1  # its header may not have said how many
    return [Still(video, number, step * further) for number in numbers[::further]]


class StillReader:
    """Stills that are asked for in order cost one pass over their video."""

    def __init__(self, max_memory: int | None) -> None:
        self._max_memory = max_memory
        self._last: Still | None = None
        self._frames: Generator[Frame, None, None] | None = None

    def read(self, still: Still) -> Frame:
        last, self._last = self._last, still
        if not (self._frames and last and last.video == still.video and last.number < still.number):
            self.close()
            wanted = slice(still.number, None, still.step)
            self._frames = read_frames(still.video, wanted, max_memory=self._max_memory)
        for frame in self._frames:
            if frame.number == still.number:
                return frame
        raise InputError(f"frame {still.number} can no longer be read", file=still.video)

    def close(self) -> None:
        if self._frames:
            self._frames.close()
