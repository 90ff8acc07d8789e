"""Video, through PyAV. Nothing outside imports this until it has seen that the extra is there."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from math import atan2, degrees

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from darkcli.common.files import Peeked
from darkcli.common.machine import require_memory
from darkcli.errors import note, warn
from darkcli.media.frames import Frame, none_picked
from darkcli.media.pictures import refuse_oversize, upright
from darkcli.media.video.decoding import Decoder
from darkcli.media.video.opening import Video, open_video
from darkcli.tensor import Array

_BARE = ("h264", "hevc", "mjpeg", "jpeg_pipe", "mpjpeg")  # formats that store no times
_IN_DECODING_ORDER = ("avi", "asf")  # formats that store only when a frame is decoded

# For each pixel: the frames that the decoder refers to, and our copies of one.
_BYTES_PER_PIXEL = 32
_BT601 = 5  # which FFmpeg, and so a Darknet with OpenCV, takes where a video names no matrix
_NAMED_MATRICES = (1, 4, 7, 9)  # BT.709, FCC, SMPTE 240M and BT.2020, as FFmpeg numbers them
_HDR = {16: "PQ", 18: "HLG"}
# Bilinear, with exact rounding and colour for every pixel. The default is up to 3 levels too dark.
_EXACT = 0x2 | 0x2000 | 0x40000
# EXIF's orientation for each number of quarter turns clockwise: as it is, and mirrored first.
_ORIENTATIONS = {False: (1, 6, 3, 8), True: (2, 7, 4, 5)}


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


class Clock:
    """Seconds since frame 0, by each frame's own timestamp. They always rise."""

    def __init__(self, video: Video) -> None:
        self._name, self._format = video.name, video.format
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


class Converter:
    """For the frames of one video."""

    def __init__(self, stream: av.VideoStream, name: str, max_memory: int | None) -> None:
        self._stream, self._name, self._max_memory = stream, name, max_memory
        self._reformatter = VideoReformatter()
        self._admitted = 0  # pixels
        self._orientation: int | None = None
        self.admit(stream.width, stream.height)
        if curve := _HDR.get(stream.codec_context.color_trc):
            warn(f"{name} is HDR ({curve}), whose colours are not mapped and so look pale")

    def admit(self, width: int, height: int) -> None:
        """Refuse a size that is over the limit, or that memory would not hold."""
        width = max(width, round(width * self._aspect))
        if width * height > self._admitted:
            refuse_oversize(width, height, self._name)
            needed, what = width * height * _BYTES_PER_PIXEL, f"decoding {width}x{height} video"
            require_memory(needed, self._max_memory, what, self._name, cure="scale it down")
            self._admitted = width * height

    def pixels(self, frame: av.VideoFrame) -> Array:
        if self._orientation is None:
            self._orientation = _orientation(frame, self._name)
        rgb = self._reformatter.reformat(
            frame,
            width=max(1, round(frame.width * self._aspect)),
            format="rgb24",
            src_colorspace=frame.colorspace if frame.colorspace in _NAMED_MATRICES else _BT601,
            dst_colorspace=_BT601,
            src_color_range=frame.color_range,
            interpolation=_EXACT,
        )
        return np.array(upright(rgb.to_ndarray(), self._orientation), order="C")

    @cached_property
    def _aspect(self) -> float:
        """A pixel's width over its height. DVDs and many cameras for surveillance have one."""
        aspect = float(self._stream.sample_aspect_ratio or 1)
        if abs(aspect - 1) < 0.01 or not 0.1 <= aspect <= 10:
            return 1
        stored, shown = self._stream.width, round(self._stream.width * aspect)
        note(f"{self._name} is stored {stored} pixels wide, and is read as it is shown, at {shown}")
        return aspect


def _orientation(frame: av.VideoFrame, name: str) -> int:
    """EXIF's number for what a phone's display matrix does."""
    matrix = frame.side_data.get(Type.DISPLAYMATRIX)
    if matrix is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))  # x, y go to ax + cy, bx + dy
    mirrored = a * d < b * c
    angle = degrees(atan2(-c, d))  # clockwise, of the axis that mirroring leaves alone
    turns = round(angle / 90)
    if abs(angle - 90 * turns) > 1:
        warn(f"{name} asks to be turned by {angle:.0f} degrees, and is turned by {90 * turns}")
    orientation = _ORIENTATIONS[mirrored][turns % 4]
    if orientation != 1:
        message = f"{name} is turned upright as its header says, like any other such video"
        note(message, topic="display matrix")
    return orientation
