"""A list of pictures, each of its lines, and the picture there, as the rules see them."""

from __future__ import annotations

import hashlib
import os
import zlib
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from darkcli.common.files import identify, reading
from darkcli.common.text import encoding_of
from darkcli.common.wording import bytes_text
from darkcli.darknet.dialects import PJ
from darkcli.errors import DarkcliError
from darkcli.media.picture_ends import is_cut_short
from darkcli.project.moved import ListPaths
from darkcli.tools.check.labelled.expectations import Expectations
from darkcli.tools.check.labelled.scanning import is_wide

T = TypeVar("T")
_TAIL, _BLOCK = 4096, 2**20  # bytes
MAX_LIST_BYTES, MAX_LIST_LINES = 256 * 10**6, 2_000_000
MAX_LABEL_BYTES = 10**6
_OTHER_FILES = (
    ".txt", ".xml", ".json", ".csv", ".names", ".py", ".zip", ".db", ".ini", ".ds_store",
)  # fmt: skip


class TooLarge(DarkcliError):
    """For us, but not for Darknet."""


class NotList(NamedTuple):
    error: DarkcliError
    prefixes: tuple[str, ...] = ("P0",)


class ListFile(NamedTuple):
    """`paths` has each line without the faults of the whole file, which are reported only once."""

    file: str
    expected: Expectations
    training: bool
    paths: list[str]
    wide: bool
    has_mark: bool
    cr_alone: bool
    first_crlf: int | None  # the line, if the fork keeps its CR
    prefixes: tuple[str, ...] = ("P1",)

    def source(self, line: int | None) -> str:
        return self.paths[line - 1][:300] if line and line <= len(self.paths) else ""


@dataclass
class Listed:
    """One line of a list."""

    list_file: ListFile
    where: ListPaths
    line: int
    path: str  # as it is written
    picture: PictureFile | DarkcliError | None  # None if there is no such file
    label: str | None  # where the fork looks for a detector's labels
    classes_in_path: list[int]  # for a classifier
    earlier: int | None = None  # the line that has the same picture, or the same label file
    duplicate: tuple[ListFile, int] | None = None  # where an identical picture was listed before
    label_error: OSError | TooLarge | None = None
    prefixes: tuple[str, ...] = ("P2", "C0")

    @property
    def expected(self) -> Expectations:
        return self.list_file.expected

    @property
    def is_other_file(self) -> bool:
        """No picture, and not meant as one: a label file, say, from listing a whole folder."""
        return isinstance(self.picture, DarkcliError) and self.path.lower().endswith(_OTHER_FILES)


def read_list(path: Path, expected: Expectations, training: bool) -> ListFile:
    with reading(path) as file:
        data = file.read(min(os.fstat(file.fileno()).st_size, MAX_LIST_BYTES) + 1)
    if found := identify(data[:512]):
        raise DarkcliError(f"this is {found[0]}, not a list of pictures", hint=found[1], line=1)
    if len(data) > MAX_LIST_BYTES or max(data.count(b"\n"), data.count(b"\r")) > MAX_LIST_LINES:
        limits = f"{bytes_text(MAX_LIST_BYTES)} or {MAX_LIST_LINES:,} lines"
        raise TooLarge(f"the list is over the limit of {limits}, and was not checked")
    wide, has_mark = is_wide(data), data.startswith(BOM_UTF8)
    data = encoding_of(data[:4096]).decode(data).encode() if wide else data.removeprefix(BOM_UTF8)
    if b"\0" in data.rstrip(b"\0"):
        hint = "check that the right file has this name"
        raise DarkcliError("this is a binary file, not a list of pictures", hint=hint, line=1)
    cr_alone = b"\r" in data.rstrip(b"\r\n") and b"\n" not in data.rstrip(b"\n")
    first_crlf = None
    if expected.fork is PJ and (at := data.find(b"\r\n")) >= 0:
        first_crlf = data.count(b"\n", 0, at) + 1
    data = data.rstrip(b"\0").replace(b"\r\n", b"\n")
    paths = os.fsdecode(data.replace(b"\r", b"\n") if cr_alone else data).split("\n")
    if not paths[-1]:
        paths.pop()
    return ListFile(str(path), expected, training, paths, wide, has_mark, cr_alone, first_crlf)


def read_label(path: str) -> bytes:
    size = os.stat(path).st_size
    if size > MAX_LABEL_BYTES:
        raise TooLarge(f"is over the limit of {bytes_text(MAX_LABEL_BYTES)}, and was not checked")
    if not size and not os.path.isdir(path):  # a pipe too, whose opening might never end
        return b""
    with open(path, "rb", buffering=0) as file:
        return file.read(size)


class PictureFile(NamedTuple):
    size: tuple[int, int]  # upright
    orientation: int
    format: str
    cut_short: bool
    fingerprint: int  # its length and the checksum of its end, which identical files share


def look_at(path: str) -> PictureFile | DarkcliError | None:
    """None if there is no such file. No pixel is decoded."""
    from darkcli.media.headers import read_header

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


class Duplicates(Generic[T]):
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
