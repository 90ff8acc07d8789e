"""When each frame is shown."""

from __future__ import annotations

from fractions import Fraction

import av

from darkcli.errors import note
from darkcli.media.video.opening import Video

_BARE = ("h264", "hevc", "mjpeg", "jpeg_pipe", "mpjpeg")  # formats that store no times
_IN_DECODING_ORDER = ("avi", "asf")  # formats that store only when a frame is decoded


class Clock:
    """Seconds since frame 0, by each frame's own timestamp. They always rise."""

    def __init__(self, video: Video) -> None:
        self._name, self._format = video.name, video.container.format.name
        self._tick = video.stream.time_base or Fraction(1, 25)
        self._period = 1 / Fraction(video.stream.guessed_rate or 25)
        self._origin: Fraction | None = None
        self._last: Fraction | None = None
        self._end = Fraction(0)  # of the last frame

    def read(self, frame: av.VideoFrame) -> tuple[float, float]:
        """The time and the duration of a frame. Frames must come in their order."""
        duration = frame.duration * self._tick if frame.duration else self._period
        stamp = frame.dts if self._format in _IN_DECODING_ORDER else frame.pts
        time = self._end
        if self._format in _BARE:
            if self._last is None:
                rate = f"{float(1 / duration):.4g} frames a second"
                note(f"{self._name} has no timestamps; its times assume {rate}")
        elif stamp is not None:
            stored = stamp * self._tick
            if self._origin is None or stored - self._origin <= (self._last or 0):
                self._origin = stored - time  # the start, or where recordings were joined
            time = stored - self._origin
        self._last, self._end = time, time + duration
        return round(float(time), 6), float(duration)
