"""Pictures as a video that keeps their timing and plays in a browser."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from darkcli.common.files import PathLike, failure
from darkcli.common.outputs import DRAWING_MARK, Outputs
from darkcli.draw.pictures import VIDEO_FORMATS
from darkcli.errors import DarkcliError, note
from darkcli.media.frames import Frame
from darkcli.tensor import Array

_TICKS = 90_000  # in a second, which the usual frame rates divide
_BT709, _LIMITED, _FULL = 1, 1, 2  # as FFmpeg numbers a colour matrix and the two ranges
_CODECS = {
    # Without B-frames, frames are stored as they are shown, and each keeps its own duration.
    "libx264": {"crf": "20", "preset": "veryfast", "bf": "0"},
    "libvpx-vp9": {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "7"},
}


@contextmanager
def writing_video(path: PathLike, outputs: Outputs) -> Iterator[Encoder]:
    """The file takes its place when the block ends, and not if it fails."""
    kind = VIDEO_FORMATS[Path(path).suffix.lower()]
    if os.path.exists(path) and not os.path.isfile(path):
        raise DarkcliError("a video can be written only to a plain file", file=path)
    # To put the index first, as browsers want it, FFmpeg must be able to open the file itself.
    options = {"movflags": "+faststart"} if kind in ("mp4", "mov") else {}
    with outputs.open(path) as file:
        with _explained(path):
            container = av.open(f"file:{file.name}", "w", kind, container_options=options)
        try:
            encoder = Encoder(container, "libvpx-vp9" if kind == "webm" else "libx264", path)
            yield encoder
            with _explained(path):
                encoder.finish()
                container.close()
        finally:
            with suppress(av.FFmpegError):
                container.close()


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(error, "write", path) from None
    except av.FFmpegError as error:
        message = f"the video cannot be encoded: {str(error.strerror).lower()}"
        raise DarkcliError(message, hint="its frames may be too large", file=path) from None


class Encoder:
    """The first picture gives the video its size, and is shown at time 0."""

    def __init__(self, container: OutputContainer, codec: str, path: PathLike) -> None:
        if codec not in av.codecs_available:
            hint = "PyAV's own wheels have it: pip install --force-reinstall --only-binary av av"
            raise DarkcliError(f"the installed PyAV lacks {codec}", hint=hint, file=path)
        self._container, self._codec, self._path = container, codec, path
        self._reformatter = VideoReformatter()
        self._stream: av.VideoStream | None = None
        self._size = (0, 0)
        self._start, self._last = 0.0, -1
        self._durations: dict[int, int] = {}  # by time, for frames that are inside the encoder

    @property
    def started(self) -> bool:
        return self._stream is not None

    def add(self, source: Frame, image: Image.Image) -> None:
        """A frame's drawing, at that frame's time. Pages have none, and get a second each."""
        time = source.number if source.time is None else source.time
        duration = source.duration or 1
        with _explained(self._path):
            if self._stream is None:
                self._size, self._start = image.size, time
                self._stream = self._new_stream(duration)
            frame = self._reformatter.reformat(
                av.VideoFrame.from_ndarray(self._fitted(image), "rgb24"),
                format="yuv420p",
                dst_colorspace=_BT709,
                src_color_range=_FULL,
                dst_color_range=_LIMITED,
            )
            self._last = max(self._last + 1, round((time - self._start) * _TICKS))
            frame.pts, frame.time_base = self._last, Fraction(1, _TICKS)
            self._durations[self._last] = max(1, round(duration * _TICKS))
            self._encode(frame)

    def finish(self) -> None:
        self._encode(None)

    def _new_stream(self, duration: float) -> av.VideoStream:
        rate = Fraction(1 / min(max(duration, 1 / 240), 60)).limit_denominator(1001)
        stream = self._container.add_stream(self._codec, rate, dict(_CODECS[self._codec]))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = (n + n % 2 for n in self._size)
        stream.pix_fmt = "yuv420p"
        stream.metadata["handler_name"] = DRAWING_MARK  # in an MP4, other tags follow the index
        codec = stream.codec_context
        stream.time_base = codec.time_base = Fraction(1, _TICKS)
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = _LIMITED
        return stream

    def _fitted(self, image: Image.Image) -> Array:
        """Colour is stored for 2x2 pixels together, so an odd last row or column is repeated."""
        if image.size != self._size:
            width, height = self._size
            note(f"the frames change size; in {self._path}, all are fitted into {width}x{height}")
            image = ImageOps.pad(image, self._size, color="black")
        margins = (0, image.height % 2), (0, image.width % 2), (0, 0)
        return np.pad(np.asarray(image), margins, "edge")

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame) if self._stream else []:
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._container.mux(packet)
