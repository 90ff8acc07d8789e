"""Opening a video so that FFmpeg reads only local files, and saying why one cannot be opened."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Disposition

from darkcli.common.files import failure
from darkcli.errors import DarkcliError, note
from darkcli.media.peeking import Peeked
from darkcli.media.video.chunks import Chunks
from darkcli.media.video.playlists import LOCAL_ONLY, check_playlist, is_playlist
from darkcli.project.video_kinds import VIDEO_SUFFIXES

_OPTIONS = {
    "protocol_whitelist": "file",  # which also binds whatever a playlist or a container refers to
    # A playlist without its end line is read from its start, and is not waited for.
    "live_start_index": "0",
    "m3u8_hold_counters": "2",
    "max_reload": "2",
}


class _Reader:
    """What FFmpeg reads a stream through. It cannot pass on Ctrl-C, so that is kept for later."""

    def __init__(self, source: Peeked, chunks: Chunks) -> None:
        self._source, self._chunks = source, chunks
        self.name = os.path.basename(source.name) if _named_as_video(source) else ""
        self.seekable, self.seek, self.tell = source.seekable, source.seek, source.tell
        self.failure: BaseException | None = None
        self.end = chunks.readable_size if source.seekable() else None

    def read(self, size: int) -> bytes:
        try:
            if self.end is not None:
                size = max(0, min(size, self.end - self.tell()))
            data = b"" if self.failure else self._source.read1(size)
            if not self.seekable():
                self._chunks.see(data)
        except BaseException as error:
            self.failure, data = error, b""
        return data

    def raise_failure(self) -> None:
        if isinstance(self.failure, OSError):
            raise failure(self.failure, "read", self._source.name)
        if self.failure:
            raise self.failure


@dataclass
class Video:
    name: str
    container: InputContainer
    stream: av.VideoStream
    chunks: Chunks
    reader: _Reader

    def packets(self) -> Iterator[av.Packet[av.VideoStream]]:
        """In the order of decoding, without the empty ones that PyAV ends with."""
        try:
            for packet in self.container.demux(self.stream):
                self.reader.raise_failure()
                if packet.size:
                    yield packet
        except IndexError:  # PyAV's flush trips over a stream that appeared after the header
            pass
        finally:
            self.reader.raise_failure()


@contextmanager
def open_video(source: Peeked, path: str | None) -> Iterator[Video]:
    """FFmpeg opens a `path` itself, so that a playlist's parts are found beside it."""
    name, chunks = source.name, Chunks(source.head)
    if is_playlist(source.head):
        check_playlist(path, name)
    if source.seekable():
        chunks.walk(source)
    elif chunks.is_mp4 and Chunks.starts_with_frames(source.head):
        raise _needs_a_file(name)
    reader = _Reader(source, chunks)
    # With the prefix, a file called `http:x` or `pipe:0` is a file.
    by_name = path and reader.end is None and (is_playlist(source.head) or _named_as_video(source))
    target = f"file:{os.path.abspath(str(path))}" if by_name else reader
    try:
        container = av.open(target, "r", container_options=_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        reader.raise_failure()
        raise _unopened(error, source, chunks) from None
    with container:
        reader.raise_failure()
        yield Video(name, container, _main_stream(container, chunks, name), chunks, reader)


def _named_as_video(source: Peeked) -> bool:
    """FFmpeg is told no other name, as it would believe one such as clip.jpg."""
    return source.name.lower().endswith(VIDEO_SUFFIXES)


def _needs_a_file(name: str) -> DarkcliError:
    message = "this MP4 has its index after its frames, so it cannot be read from a pipe"
    hint = "name the file itself, or send Matroska or MPEG-TS, as `ffmpeg ... -f matroska -` does"
    return DarkcliError(message, hint=hint, file=name)


def _unopened(error: av.FFmpegError, source: Peeked, chunks: Chunks) -> DarkcliError:
    name = source.name
    if is_playlist(source.head):
        return DarkcliError("the playlist's parts cannot be read", hint=LOCAL_ONLY, file=name)
    if chunks.is_mp4 and not chunks.has_index:
        message = "the video is cut short before its index, without which no frame can be found"
        hint = "copy it again; a recording that was broken off has no index"
        return DarkcliError(message, hint=hint, file=name)
    if chunks.is_cut:
        return no_frames(name, cut=True)
    message = f"it is no video that FFmpeg knows, or its start is damaged ({reason_of(error)})"
    return DarkcliError(message, hint="check that it plays", file=name)


def no_frames(name: str, cut: bool) -> DarkcliError:
    if cut:
        message = "the video is cut short before its first frame"
        return DarkcliError(message, hint="copy it again", file=name)
    message = "no frame of the video can be decoded"
    return DarkcliError(message, hint="check that it plays", file=name)


def reason_of(error: av.FFmpegError) -> str:
    return str(error.strerror).lower()


def _main_stream(container: InputContainer, chunks: Chunks, name: str) -> av.VideoStream:
    """The default one, or else the largest. An album's cover is no video."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams and container.streams.audio:
        raise DarkcliError("it holds sound, but no video", file=name)
    if not streams or container.format.name == "tty":  # FFmpeg would show text as a video
        raise no_frames(name, chunks.is_cut)
    readable = [stream for stream in streams if stream.codec_context is not None]
    if not readable:
        if chunks.is_cut:
            raise no_frames(name, cut=True)
        message = "the video's codec is one that the installed PyAV cannot decode"
        raise DarkcliError(message, hint="convert it to H.264", file=name)
    best = max(
        readable, key=lambda s: (bool(s.disposition & Disposition.default), s.width * s.height)
    )
    if len(streams) > 1:
        size = f"{best.width}x{best.height}"
        note(f"{name} has {len(streams)} video streams; stream {best.index} ({size}) is read")
    return best
