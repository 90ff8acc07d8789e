"""The header of a weights file, which can be read without NumPy."""

from __future__ import annotations

import os
import struct
from typing import BinaryIO, NamedTuple

from darkcli.common.files import identify
from darkcli.common.units import plural
from darkcli.darknet.dialects import ALEXEYAB, Dialect
from darkcli.errors import DarkcliError


class Header(NamedTuple):
    """`bytes(header)` is the header as it was read."""

    major: int = 0
    minor: int = 2
    revision: int = 5
    seen: int = 0  # training images so far
    size: int = 20  # 16 where `seen` has 32 bits

    @property
    def transposed(self) -> bool:
        """Whether connected matrices are stored as inputs x outputs."""
        return self.major > 1000 or self.minor > 1000

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}.{self.revision}"

    @property
    def most_seen(self) -> int:
        return 2**64 - 1 if self.size == 20 else 2**32 - 1

    def __bytes__(self) -> bytes:
        return struct.pack("<iiiQ" if self.size == 20 else "<iiiI", *self[:4])


def header_size(major: int, minor: int, dialect: Dialect) -> int:
    old = 10 * major + minor < 2 or (dialect.old_header_if_transposed and max(major, minor) >= 1000)
    return 16 if old else 20


def read_header(file: BinaryIO, name: object, dialect: Dialect = ALEXEYAB) -> tuple[Header, int]:
    """The header, and the number of bytes that follow it. Leaves `file` at the first of them."""
    if not file.seekable():
        raise DarkcliError("weights must be a file, not a pipe", file=name)
    head = file.read(512)
    if found := identify(head):
        raise DarkcliError(f"this is {found[0]}, not Darknet weights", hint=found[1], file=name)
    major, minor, revision = struct.unpack("<iii", head[:12].ljust(12, b"\0"))
    size = header_size(major, minor, dialect)
    if len(head) < size:
        what = f"has only {plural(len(head), 'byte')}, too few for a header" if head else "is empty"
        raise DarkcliError(f"the weights file {what}", hint="download or copy it again", file=name)
    payload = file.seek(0, os.SEEK_END) - size
    file.seek(size)
    return Header(major, minor, revision, int.from_bytes(head[12:size], "little"), size), payload
