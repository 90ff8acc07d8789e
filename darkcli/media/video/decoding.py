"""A video's good frames with their numbers, and what was wrong with the others."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from statistics import median
from typing import NamedTuple

import av

from darkcli.common.wording import plural
from darkcli.errors import DarkcliError, note
from darkcli.media.video.opening import Packet, Video, no_frames, reason_of

# Where a packet is one frame, has its own time, and says truly whether it is a key frame.
_SKIPPING_FORMATS = ("mov", "matroska")
_SKIPPING_CODECS = ("h264", "hevc", "vp9", "libdav1d", "av1", "mjpeg", "prores", "ffv1")
_UNINDEXED = ("mpegts", "matroska", "flv")  # where FFmpeg may pass over lost frames without a sign

REORDERED = 16  # the most frames by which the orders of decoding and of showing differ
_MOST_HELD = 32 * 2**20  # bytes
_PACKET_COST = 1024  # bytes that a packet takes beside its data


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
        self._one_each = video.format in _SKIPPING_FORMATS
        self._one_each &= self._codec.name in _SKIPPING_CODECS
        # A transport stream's packets are also called corrupt where recordings were joined.
        self._is_transport_stream = video.format == "mpegts"
        self._suspect_until = -1  # the count up to which a leap in time is put down to lost packets
        self._intervals: deque[int] = deque(maxlen=8)  # between the last frames, in ticks
        self._pause_noted = False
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
                self._last = None
            else:
                yield from self._numbered(self._decode(item))
        self._cut = self._video.is_cut()
        for frame in self._decode(None):
            if (self._cut or self._read_error) and self._follows_a_gap(frame):
                return  # the frames before it are gone, so its number cannot be known
            yield from self._numbered([frame])
        if self._refused and not self._cut:
            self._lose(len(self._sent))

    def _packets(self) -> Iterator[Packet]:
        try:
            for packet in self._video.packets():
                if packet.is_corrupt:
                    self._suspect_until = self.count + REORDERED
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
            if packet is None or not packet.is_corrupt or self._is_transport_stream:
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
            lost = 0
            if frame.pts is not None:
                absent = {pts for pts in self._sent if pts < frame.pts}
                self._sent -= {*absent, frame.pts}
                if self._floor is not None:
                    if frame.pts < self._floor:
                        continue
                    absent = {pts for pts in absent if pts >= self._floor}
                if absent:
                    self._one_each, self._suspect_until = False, self.count + REORDERED
                    lost = len(absent) if self._refused else 0
            self._lose(max(lost, self._frames_in_gap(frame)))
            self._last = frame
            if frame.is_corrupt:
                self._lose(1)
            else:
                self.count += 1
                self._given += 1
                yield self.count - 1, frame

    def _frames_in_gap(self, frame: av.VideoFrame) -> int:
        """How many a transport stream has lost before this one, judging by its timestamp.

        That takes a corrupt or undecodable packet too: a leap alone may be a rate that varies.
        """
        last, usual = self._last, self._intervals
        if last is None or last.pts is None or frame.pts is None or frame.pts <= last.pts:
            return 0
        interval = frame.pts - last.pts
        known = usual or [last.duration or interval]
        if interval > 1.5 * max(known):
            if self._is_transport_stream and self.count <= self._suspect_until:
                return round(interval / median(known)) - 1
            is_steady = len(usual) == usual.maxlen and max(usual) < 1.1 * min(usual)
            if is_steady and self._video.format in _UNINDEXED and not self._pause_noted:
                self._pause_noted = True
                seconds = float(interval * (frame.time_base or 0))
                note(
                    f"{self._video.name} has a gap of {seconds:.3f} s before frame {self.count}: "
                    "its frame rate varies, or frames were lost"
                )
        usual.append(interval)
        return 0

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


class Jump(NamedTuple):
    """Decoding starts afresh with the next packet, which is a key frame."""

    number: int  # of that frame
    pts: int


def skipping(
    packets: Iterable[Packet], picked: range, may_skip: Callable[[], bool]
) -> Iterator[Packet | Jump]:
    """The packets, without the runs from one key frame to another that no picked frame needs.

    Seeking finds a time, but not the number of the frame there. So packets are counted instead,
    which is hundreds of times as fast as decoding them, and works on a pipe too.
    `may_skip` says whether each packet is known to be one frame.
    """
    held: list[Packet] = []  # from a key frame on, until it is known whether they are needed
    size = count = start = 0  # `start` is the count before the first that is held
    skipped = False

    def release() -> Iterator[Packet | Jump]:
        nonlocal size, skipped
        if skipped:
            key = held[0].pts or 0
            shown_before = sum(not p.is_discard and (p.pts or 0) < key for p in held)
            yield Jump(start + shown_before, key)
        yield from held
        held.clear()
        size, skipped = 0, False

    for packet in packets:
        if not _is_far(count, picked) or packet.pts is None or not may_skip() or size > _MOST_HELD:
            yield from release()
            yield packet
        elif packet.is_keyframe and _is_far(count + REORDERED, picked):
            skipped |= bool(held)
            held[:], size, start = [packet], packet.size, count
        elif held:
            held.append(packet)
            size += packet.size + _PACKET_COST
        else:
            yield packet
        count += not packet.is_discard
    yield from release()


def _is_far(index: int, picked: range) -> bool:
    """Whether the packet at this place cannot be a picked frame."""
    earliest = max(index - REORDERED, picked.start)
    next_picked = earliest + (picked.start - earliest) % picked.step
    return next_picked > index + REORDERED
