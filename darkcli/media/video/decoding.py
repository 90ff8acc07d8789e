"""A video's good frames with their numbers, and what was wrong with the others."""

from __future__ import annotations

from collections.abc import Iterator

import av

from darkcli.common.units import plural
from darkcli.errors import DarkcliError
from darkcli.media.video.opening import Video, no_frames, reason_of
from darkcli.media.video.skipping import REORDERED, Jump, Packet, skipping

# Where a packet is one frame, has its own time, and says truly whether it is a key frame.
_SKIPPING_FORMATS = ("mov", "matroska")
_SKIPPING_CODECS = ("h264", "hevc", "vp9", "libdav1d", "av1", "mjpeg", "prores", "ffv1")


class Decoder:
    """Goes on past damage, as a player does. A frame that is lost keeps its number."""

    def __init__(self, video: Video, picked: range) -> None:
        self._video, self._picked = video, picked
        self._codec = video.stream.codec_context
        # With threads, FFmpeg blames the wrong packet for damage, or none. Cores go to the network.
        self._codec.thread_count = 1
        self.count = 0  # frames so far, good or not
        self._given = 0
        self._bad, self._first_bad = 0, 0
        self._sent: set[int] = set()  # the times of packets whose frames have not come yet
        self._refused = False  # a packet has been, so that its frame will not come
        self._one_each = video.container.format.name.startswith(_SKIPPING_FORMATS)
        self._one_each &= self._codec.name in _SKIPPING_CODECS
        # A transport stream's packets are also called corrupt where recordings were joined.
        self._in_packets = video.container.format.name in ("mpegts", "hls")
        self._floor: int | None = None  # after a jump, earlier frames lack what they refer to
        self._last: av.VideoFrame | None = None
        self._cut = False
        self._read_error = ""

    def frames(self) -> Iterator[tuple[int, av.VideoFrame]]:
        """In the order of showing: all that are picked, and some that are not."""
        for item in skipping(self._packets(), self._picked, self._may_skip):
            if isinstance(item, Jump):
                yield from self._numbered(self._decode(None))
                self._codec.flush_buffers()
                self._sent.clear()
                self.count, self._floor = item
            else:
                yield from self._numbered(self._decode(item))
        self._cut |= self._video.chunks.is_cut
        for frame in self._decode(None):
            if (self._cut or self._read_error) and self._follows_a_gap(frame):
                return  # the frames before it are gone, so its number cannot be known
            yield from self._numbered([frame])
        if self._refused and not self._cut:
            self._lose(len(self._sent))

    def _packets(self) -> Iterator[Packet]:
        try:
            for packet in self._video.packets():
                self._cut = packet.is_corrupt and not self._in_packets  # unless another follows
                yield packet
        except av.FFmpegError as error:
            self._read_error = reason_of(error)

    def _may_skip(self) -> bool:
        """The first frames show it: where fields are stored apart, two packets make one frame."""
        return self._one_each and self._given > REORDERED

    def _decode(self, packet: Packet | None) -> list[av.VideoFrame]:
        """None asks for the frames that the decoder still holds."""
        if packet is not None and packet.pts is not None and not packet.is_discard:
            self._sent.add(packet.pts)
        try:
            if packet is None or not packet.is_corrupt or self._in_packets:
                return self._codec.decode(packet)
        except av.FFmpegError:
            pass
        if packet is not None and (self._given or packet.is_keyframe):
            # Before that, a recording that starts between key frames has merely not begun.
            self._refused = True
            if packet.pts is None:
                self._lose(1)
        return []

    def _numbered(self, frames: list[av.VideoFrame]) -> Iterator[tuple[int, av.VideoFrame]]:
        for frame in frames:
            if frame.pts is not None:
                absent = {pts for pts in self._sent if pts < frame.pts}
                self._sent -= {*absent, frame.pts}
                if self._floor is not None:
                    if frame.pts < self._floor:
                        continue
                    absent = {pts for pts in absent if pts >= self._floor}
                if absent:
                    self._one_each = False
                    self._lose(len(absent) if self._refused else 0)
            self._last = frame
            if frame.is_corrupt:
                self._lose(1)
            else:
                self.count += 1
                self._given += 1
                yield self.count - 1, frame

    def _lose(self, frames: int) -> None:
        if not self._bad:
            self._first_bad = self.count
        self._bad += frames
        self.count += frames

    def _follows_a_gap(self, frame: av.VideoFrame) -> bool:
        last = self._last
        if last is None:
            return False
        if last.pts is None or frame.pts is None or not last.duration:
            return True
        return frame.pts - last.pts > 1.5 * last.duration

    def raise_faults(self) -> None:
        """Call this after the last frame that is wanted."""
        name, reached_end = self._video.name, self.count <= self._picked[-1]
        if not self._given:
            raise no_frames(name, self._cut)
        if self._cut and reached_end:
            message = f"the video is cut short after {plural(self.count, 'frame')}"
            raise DarkcliError(message, hint="copy it again, if there is a whole one", file=name)
        if self._read_error and reached_end:
            message = f"it cannot be read past frame {self.count - 1}: {self._read_error}"
            raise DarkcliError(message, file=name)
        if self._bad and self._first_bad <= self._picked[-1]:
            frames = plural(self._bad, "frame")
            message = f"the video is damaged: {frames} left out, from frame {self._first_bad}"
            hint = "those that follow may be spoilt too, up to the next key frame"
            raise DarkcliError(message, hint=hint, file=name)
