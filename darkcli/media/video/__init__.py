"""Video, through PyAV. Nothing outside imports this until it has seen that the extra is there."""

from __future__ import annotations

from collections.abc import Iterator

import av

from darkcli.common.files import Peeked
from darkcli.media.frames import Frame, none_picked
from darkcli.media.video.decoding import Decoder
from darkcli.media.video.opening import open_video
from darkcli.media.video.showing import Clock, Converter


def video_frames(
    source: Peeked, file: str | None, picked: range, max_memory: int | None
) -> Iterator[Frame]:
    """`file` is what the frames call their source."""
    with open_video(source) as video:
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


def declared_frames(source: Peeked) -> int | None:
    with open_video(source) as video:
        seconds = (video.container.duration or 0) / av.time_base
        return video.stream.frames or round(seconds * (video.stream.guessed_rate or 0)) or None
