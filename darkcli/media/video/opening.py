"""A video's container: opening it, its packets, and whether they end before they should."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from math import inf
from typing import Any, TypeAlias, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from darkcli.common.files import Peeked, failure
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import file_type

Packet: TypeAlias = "av.Packet[av.VideoStream]"
_OPTIONS = {"protocol_whitelist": "none"}  # so that FFmpeg opens nothing that a file refers to
_LIVE_AVI = 2**30  # what FFmpeg writes for the number of frames while it does not know it


@contextmanager
def open_video(source: Peeked) -> Iterator[Video]:
    name, head = source.name, source.head
    index_is_last = head[4:8] == b"ftyp" and b"mdat" in head and b"moov" not in head
    if index_is_last and not source.seekable():
        raise _needs_a_file(name)
    reader = _Reader(source)
    try:
        container = av.open(reader, "r", container_options=_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        reader.raise_failure()
        raise _unopened(error, index_is_last, name) from None
    with container:
        reader.raise_failure()
        yield Video(name, container, reader)


class _Reader:
    """What FFmpeg reads a stream through. It cannot pass on Ctrl-C, so that is kept for later."""

    def __init__(self, source: Peeked) -> None:
        self._source = source
        # FFmpeg is told no other name than a video's, as it would believe one such as clip.jpg.
        is_named_so = file_type(source.name) == "video"
        self.name = os.path.basename(source.name) if is_named_so else ""
        self.seekable, self.seek, self.tell = source.seekable, source.seek, source.tell
        self.bytes_read = 0
        self._failure: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            data = b"" if self._failure else self._source.read1(size)
        except BaseException as error:
            self._failure, data = error, b""
        self.bytes_read += len(data)
        return data

    def raise_failure(self) -> None:
        if isinstance(self._failure, OSError):
            raise failure(self._failure, "read", self._source.name)
        if self._failure:
            raise self._failure


class Video:
    """The main video stream of an open container."""

    def __init__(self, name: str, container: InputContainer, reader: _Reader) -> None:
        self.name, self.container, self._reader = name, container, reader
        self.format = container.format.name.split(",")[0]
        self.stream = _main_stream(container, name)
        self._last: dict[int, av.Packet[Any]] = {}  # by stream, the packet that is shown last
        self._first: Packet | None = None  # of the video's, in the order of decoding
        self._latest: Packet | None = None
        self._count = 0
        self._ends_corrupt = False

    def packets(self) -> Iterator[Packet]:
        """In the order of decoding. Those of other streams only show how far the file goes."""
        try:
            for packet in self.container.demux():
                self._reader.raise_failure()
                if not packet.size:  # PyAV ends each stream with an empty one
                    continue
                index = packet.stream.index
                self._ends_corrupt = packet.is_corrupt
                self._last[index] = max(self._last.get(index, packet), packet, key=_end)
                if index == self.stream.index:
                    self._latest = cast(Packet, packet)
                    self._count += 1
                    if self._first is None and not packet.is_discard:
                        self._first = self._latest
                    yield self._latest
        except IndexError:  # PyAV's flush trips over a stream that appeared after the header
            pass
        finally:
            self._reader.raise_failure()

    def is_cut(self) -> bool:
        """Ask after the last packet. FFmpeg ends most cut files as it ends any other."""
        if self.format == "mpegts":  # it states no length, but is made of packets of one size
            size = self.container.size if self._reader.seekable() else self._reader.bytes_read
            start = 0 if self._first is None else self._first.pos
            rests = [(size or 0) % length for length in (188, 192) if (start or 0) % length == 0]
            return bool(rests) and all(rests)
        return self._ends_corrupt or self._frames_missing() > 1.5  # stated lengths are rounded

    def _frames_missing(self) -> float:
        """How many frames would fit between the last packet and the end that the header states."""
        stream, first, latest = self.stream, self._first, self._latest
        tick = stream.time_base or Fraction(1)
        if first is None or latest is None:
            return inf if stream.frames or self.container.duration else 0
        last = self._last[stream.index]
        reached = _end(last) * tick
        period = max((_end(last) - (first.pts or 0)) / self._count, last.duration or 0, 1) * tick
        if self.format == "avi" and stream.frames < _LIVE_AVI:
            stated = stream.frames * tick
        elif self.format == "mov" and stream.duration and self._count != stream.frames:
            # An edit list leaves frames out too, but it also shortens the duration, which is
            # counted in the order of decoding or of showing, as the writer saw fit.
            stated, start = stream.duration * tick, (stream.start_time or 0) * tick
            decoded = (latest.dts or 0) + (latest.duration or 0) - (first.dts or 0)
            reached = max(reached - start, decoded * tick)
        elif self.format in ("matroska", "flv") and self._states_duration():
            stated = Fraction(self.container.duration or 0, av.time_base)  # the longest stream's
            reached = max(_end(p) * (p.time_base or tick) for p in self._last.values())
        else:
            return 0
        return float((stated - reached) / period)

    def _states_duration(self) -> bool:
        """Where none is stated, FFmpeg guesses one from the bit rate, and gives it to the stream.

        Into a pipe, ffmpeg writes what it expects. It adds the tag only to a finished file.
        """
        is_final = self._reader.seekable() or "DURATION" in self.stream.metadata
        return self.stream.duration is None and is_final


def _end(packet: av.Packet[Any]) -> int:
    """When it stops being shown, in its stream's ticks."""
    start = packet.dts if packet.pts is None else packet.pts
    return (start or 0) + (packet.duration or 0)


def _needs_a_file(name: str) -> DarkcliError:
    message = "this MP4 has its index after its frames, so it cannot be read from a pipe"
    hint = "name the file itself, or send Matroska or MPEG-TS, as `ffmpeg ... -f matroska -` does"
    return DarkcliError(message, hint=hint, file=name)


def _unopened(error: av.FFmpegError, index_is_last: bool, name: str) -> DarkcliError:
    if index_is_last:
        message = "the video is cut short before its index, without which no frame can be found"
        hint = "copy it again; a recording that was broken off has no index"
        return DarkcliError(message, hint=hint, file=name)
    message = f"it is no video that FFmpeg knows, or is damaged or cut short ({reason_of(error)})"
    return DarkcliError(message, hint="check that it plays", file=name)


def no_frames(name: str, cut: bool) -> DarkcliError:
    if cut:
        message = "the video is cut short before its first frame"
        return DarkcliError(message, hint="copy it again", file=name)
    message = "no frame of the video can be decoded"
    return DarkcliError(message, hint="check that it plays", file=name)


def reason_of(error: av.FFmpegError) -> str:
    return str(error.strerror).lower()


def _main_stream(container: InputContainer, name: str) -> av.VideoStream:
    """The default one, or else the largest. An album's cover is no video."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams and container.streams.audio:
        raise DarkcliError("it holds sound, but no video", file=name)
    if not streams or container.format.name == "tty":  # FFmpeg would show text as a video
        raise no_frames(name, cut=False)
    readable = [stream for stream in streams if stream.codec_context is not None]
    if not readable:
        message = "the installed PyAV cannot decode the video's codec, or its header is cut short"
        raise DarkcliError(message, hint="convert it to H.264", file=name)
    best = max(
        readable, key=lambda s: (bool(s.disposition & Disposition.default), s.width * s.height)
    )
    if len(streams) > 1:
        size = f"{best.width}x{best.height}"
        note(f"{name} has {len(streams)} video streams; stream {best.index} ({size}) is read")
    return best
