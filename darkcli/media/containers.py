"""What JPEG and PNG files hold beside their pixels, where Pillow is stricter than Darknet."""

from __future__ import annotations

import io
import os
import re
import struct
from contextlib import suppress
from typing import Any, BinaryIO, cast

ORIENTATION = 0x0112
_PNG_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")

END_OF_JPEG = b"\xff\xd9"
# Compressed data that means nothing, with each of the markers at which a decoder may restart.
JPEG_NOISE = b"".join(b"\xda\x96\x3c\xa5" * 16 + bytes([0xFF, 0xD0 + i]) for i in [*range(8), 0])


def tag_value(block: object, tag: int) -> int | None:
    """A whole number from the first directory of an EXIF block; None if it is absent or damaged.

    Pillow would warn of faults in tags that do not matter, and fall back on XMP.
    """
    if not isinstance(block, bytes):
        return None
    while block.startswith(b"Exif\0\0"):
        block = block[6:]
    order = "<" if block.startswith(b"II") else ">"
    with suppress(struct.error):
        (start,) = struct.unpack_from(f"{order}I", block, 4)
        (count,) = struct.unpack_from(f"{order}H", block, start)
        for at in range(start + 2, start + 2 + 12 * count, 12):
            found, kind = struct.unpack_from(f"{order}HH", block, at)
            if found == tag:
                return int(
                    struct.unpack_from(order + ("I" if kind == 4 else "H"), block, at + 8)[0]
                )
    return None


def has_every_scan(scans: bytes, components: int) -> bool:
    """Whether the later scans of a progressive JPEG give all 63 AC coefficients their last bit."""
    headers = re.findall(rb"\xff\xda\x00\x08\x01..(...)", scans, re.DOTALL)
    finished = sum(last - first + 1 for first, last, bits in headers if first and not bits & 15)
    return bool(finished >= 63 * components)


def plain_png(file: BinaryIO) -> tuple[BinaryIO, bytes | None]:
    """A PNG without its texts and colour profile, whose length Pillow limits; and its EXIF."""
    size = file.seek(0, os.SEEK_END)
    gaps, exif, at = [], None, 8
    while at + 12 <= size:
        file.seek(at)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IEND" or not kind.isalpha() or at + length + 12 > size:
            break
        if kind in _PNG_NOTES:
            gaps.append((at, at + length + 12))
        elif kind == b"eXIf":
            exif = file.read(min(length, 2**16))
        at += length + 12
    file.seek(0)
    return cast(BinaryIO, io.BufferedReader(_WithGaps(file, gaps))) if gaps else file, exif


class _WithGaps(io.RawIOBase):
    """A file as it would be without some ranges of its bytes."""

    def __init__(self, file: BinaryIO, gaps: list[tuple[int, int]]) -> None:
        self._file, self._gaps, self._position = file, gaps, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            offset += self._file.seek(0, whence) - sum(end - start for start, end in self._gaps)
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        at, count = self._position, len(buffer)
        for start, end in self._gaps:
            if at < start:
                count = min(count, start - at)
                break
            at += end - start
        self._file.seek(at)
        data = self._file.read(count)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
