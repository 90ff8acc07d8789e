"""Whether a picture's file goes on to its end, for which Pillow is not loaded."""

from __future__ import annotations

import os
from typing import BinaryIO

_FIRST_STEP, _LATER_STEP = 4096, 2**20  # bytes
_END_MARKERS = {"JPEG": b"\xff\xd9", "PNG": b"IEND"}
_LENGTH_FIELDS = {"BMP": 2, "WEBP": 4}  # where the header has the length of the file


def is_cut_short(file: BinaryIO, kind: str) -> bool:
    """For a file whose header has just been read. In other formats it cannot tell, and says no."""
    # A JPEG's header may hold a thumbnail, with an end marker of its own.
    start = file.tell() if kind == "JPEG" else 0
    length = file.seek(0, os.SEEK_END)
    if kind in _LENGTH_FIELDS:
        file.seek(_LENGTH_FIELDS[kind])
        return int.from_bytes(file.read(4), "little") > length
    if not (marker := _END_MARKERS.get(kind)):
        return False
    end, step = length, _FIRST_STEP
    while end > start:  # cameras put other things after the marker
        first = file.seek(max(end - step, start))
        if marker in file.read(end - first + len(marker)):
            return False
        end, step = first, _LATER_STEP
    return True
