"""Video, through PyAV. Nothing outside imports this until it has seen that the extra is there."""

from __future__ import annotations

from collections.abc import Iterator

import av

from darkcli.media.frames import Frame, none_picked
from darkcli.media.peeking import Peeked
from darkcli.media.video.clock import Clock
from darkcli.media.video.decoding import Decoder
from darkcli.media.video.opening import open_video
from darkcli.media.video.pixels import Converter


def video_frames(
    source: Peeked, path: str | None, file: str | None, picked: range, max_memory: int | None
) -> Iterator[Frame]:
    """`path` is where the `source` lies on disk, if it does. `file` is what its frames call it."""
    with open_video(source, path) as video:
        converter = Converter(video.stream, video.name, max_memory)
        decoder, clock = Decoder(video, picked), Clock(video)
        for number, frame in decoder.frames():
            converter.admit(frame.width, frame.height)
            time, duration = clock.read(frame)
            if number in picked:
                yield Frame(file, number, time, converter.pixels(frame), duration)
            if number >= picked[-1]:
                break
        decoder.raise_faults()
        if decoder.count <= picked.start:
            raise none_picked(decoder.count, picked, video.name)


def declared_frames(source: Peeked, path: str) -> int | None:
    with open_video(source, path) as video:
        seconds = (video.container.duration or 0) / av.time_base
        return video.stream.frames or round(seconds * (video.stream.guessed_rate or 0)) or None
