"""What the two ends of a picture's file tell, and which files are identical."""

from __future__ import annotations

import hashlib
import os
import zlib
from typing import Generic, NamedTuple, TypeVar

from darkcli.common.files import reading
from darkcli.errors import DarkcliError
from darkcli.media.picture_ends import is_cut_short

T = TypeVar("T")
_TAIL, _BLOCK = 4096, 2**20  # bytes


class PictureFile(NamedTuple):
    size: tuple[int, int]  # upright
    orientation: int
    format: str
    cut_short: bool
    fingerprint: int  # its length and the checksum of its end, which identical files share


def look_at(path: str) -> PictureFile | DarkcliError | None:
    """None if there is no such file. No pixel is decoded."""
    from darkcli.media.pictures import read_header  # loads Pillow

    if not os.path.isfile(path):
        return None
    try:
        with reading(path) as file:
            width, height, orientation, kind = read_header(file, path)
            cut_short = is_cut_short(file, kind)
            length = file.seek(0, os.SEEK_END)
            file.seek(max(length - _TAIL, 0))
            fingerprint = length << 32 | zlib.crc32(file.read())
    except DarkcliError as error:
        return error
    size = (height, width) if orientation >= 5 else (width, height)
    return PictureFile(size, orientation, kind, cut_short, fingerprint)


class Twins(Generic[T]):
    """Finds identical files. Only those that share a fingerprint are read whole, each once."""

    def __init__(self) -> None:
        self._unread: dict[int, tuple[str, T] | None] = {}  # the first with each fingerprint
        self._by_digest: dict[bytes, T] = {}

    def earlier(self, path: str, fingerprint: int, place: T) -> T | None:
        """The `place` that came with the first file that is identical to this one."""
        if fingerprint not in self._unread:
            self._unread[fingerprint] = path, place
            return None
        if first := self._unread[fingerprint]:
            self._unread[fingerprint] = None
            self._by_digest[_digest(first[0])] = first[1]
        found = self._by_digest.setdefault(_digest(path), place)
        return None if found is place else found


def _digest(path: str) -> bytes:
    digest = hashlib.sha256()
    with reading(path) as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.digest()
