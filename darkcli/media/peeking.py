"""Looking at the start of a pipe without losing it."""

from __future__ import annotations

import io
from typing import BinaryIO

from darkcli.common.files import label
from darkcli.project.video_kinds import HEAD


class Peeked(io.BufferedIOBase):
    """A stream from where it stood, whose `head` is known before it is read."""

    def __init__(self, stream: BinaryIO, name: str | None = None) -> None:
        self.name, self._stream = name or label(stream), stream
        self._seekable = stream.seekable() and stream.tell() == 0
        self.head = b""
        while len(self.head) < HEAD and (piece := stream.read(HEAD - len(self.head))):
            self.head += piece
        self._unread = self.head
        if self._seekable:
            self._unread = b""
            stream.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return self._take(HEAD) + self._stream.read()
        start = self._take(size)
        return start + self._stream.read(size - len(start))

    def read1(self, size: int = -1) -> bytes:
        """What has arrived, so that a live stream's frames do not wait for later ones."""
        size = size if size >= 0 else io.DEFAULT_BUFFER_SIZE
        try:
            return self._take(size) or getattr(self._stream, "read1", self._stream.read)(size)
        except io.UnsupportedOperation:
            return self._stream.read(size)

    def _take(self, size: int) -> bytes:
        taken, self._unread = self._unread[:size], self._unread[size:]
        return taken
