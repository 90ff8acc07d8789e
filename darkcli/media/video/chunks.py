"""Whether a video file is whole. FFmpeg ends most cut ones as it ends any other.

MP4, Matroska, FLV and AVI are rows of chunks, each of which starts with its length, and a transport
stream is a row of packets of one length. A file is cut if it ends inside one.
"""

from __future__ import annotations

import io
import struct

_HEADER = 16  # bytes, in which any chunk gives its length
_BOX_HEADER = 8  # the least in an MP4: a length and a name
_MP4_STARTS = (b"ftyp", b"styp", b"moov", b"mdat", b"wide")
_MP4_ESSENTIALS = (b"mdat", b"moov", b"moof")
_MATROSKA = b"\x1a\x45\xdf\xa3"
_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


class Chunks:
    """Follows a file from chunk to chunk: by `walk` if it can seek, or else by `see`."""

    def __init__(self, head: bytes) -> None:
        self.is_mp4 = head[4:8] in _MP4_STARTS
        self.has_index = False  # an MP4's, whole or not
        self._head = head
        self._size = 0  # of the file, or of what has come of it
        self._needed = 0  # the least size at which no chunk is cut
        self._next: int | None = 0  # where the next chunk starts; None if that cannot be told
        self._tail = b""
        self._fragment: range | None = None  # the bytes of the last fragment's index, in an MP4

    @property
    def is_cut(self) -> bool:
        """For a pipe, this is known only once it has ended."""
        for packet, start in ((188, 0), (192, 4)):
            if self._head[start::packet].startswith(b"GGGGG"):
                return self._size % packet != 0
        if self._fragment is not None and self._size < self._fragment.stop + _BOX_HEADER:
            return True  # the frames that this index lists have not begun
        return self._size < self._needed

    @property
    def readable_size(self) -> int | None:
        """Where to stop if a fragment's index is cut, for which FFmpeg would refuse the file."""
        if self._fragment is not None and self._size in self._fragment:
            return self._fragment.start
        return None

    @staticmethod
    def starts_with_frames(head: bytes) -> bool:
        """Whether an MP4's frames come before its index."""
        at = 0
        while at + 8 <= len(head) and head[at + 4 : at + 8] not in _MP4_ESSENTIALS:
            at += max(8, int.from_bytes(head[at : at + 4], "big"))
        return head[at + 4 : at + 8] == b"mdat"

    def walk(self, file: io.BufferedIOBase) -> None:
        self._size = file.seek(0, io.SEEK_END)
        while self._next is not None and self._next < self._size:
            file.seek(self._next)
            self._step(self._next, file.read(_HEADER))
        file.seek(0)

    def see(self, piece: bytes) -> None:
        """The next bytes of a pipe; none at its end."""
        data, self._size = self._tail + piece, self._size + len(piece)
        start, margin = self._size - len(data), _HEADER if piece else 1
        while self._next is not None and self._next + margin <= self._size:
            self._step(self._next, data[self._next - start :][:_HEADER])
        self._tail = data[-_HEADER:]

    def _step(self, at: int, header: bytes) -> None:
        if self.is_mp4:
            length, matters = _box(header), header[4:8] in _MP4_ESSENTIALS
            self.has_index |= header[4:8] == b"moov"
            if length and header[4:8] == b"moof":
                self._fragment = range(at, at + length)
        elif self._head.startswith(_MATROSKA):
            length, matters = _element(header), True
        elif self._head.startswith(b"FLV"):
            length, matters = 15 + int.from_bytes(header[1:4], "big") if at else 13, True
        else:
            length, matters = _avi_chunk(header), True
        self._next = at + length if length else None
        if length and matters:  # phones append data of their own, which only looks like a chunk
            self._needed = at + length
        if length and header.startswith(_SEGMENT) and length > _HEADER:
            self._next = None  # it holds all the rest


def _box(header: bytes) -> int | None:
    length, _, long_length = struct.unpack(">I4sQ", header.ljust(_HEADER, b"\0"))
    length = long_length if length == 1 else length
    return int(length) if length >= 8 else None  # 0 is "up to the end"


def _avi_chunk(header: bytes) -> int | None:
    length = int.from_bytes(header[4:8], "little")
    is_known = header.startswith(b"RIFF") and 0 < length < 2**32 - 1  # not so in a live stream
    return 8 + length if is_known else None


def _element(header: bytes) -> int | None:
    """One of unknown length, as live streams have them, is only its header; its parts follow."""
    name = 9 - header[0].bit_length()  # leading zero bits tell how many bytes a number has
    if name > 4:
        return None
    width = 9 - header[name].bit_length() if name < len(header) else 1
    if width > 8:
        return None
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(header[name : name + width], "big") & unknown
    is_open = length == unknown and header.startswith((_SEGMENT, _CLUSTER))
    return name + width + (0 if is_open else length)
