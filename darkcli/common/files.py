"""Reading files and pipes: within a limit, with a look at their start, and with clear errors."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from darkcli.common.wording import bytes_text, command, option
from darkcli.errors import DarkcliError

PathLike = str | os.PathLike[str]
File = PathLike | BinaryIO  # a path, or a stream that is open already
MAX_TEXT_BYTES = 16 * 2**20
HEAD = 1024  # bytes at the start of a file that show its kind

# What may come before the first element: declarations and comments, of which the last may be cut.
_PROLOGUE = re.compile(rb"(?:\s|<\?.*?\?>|<!--.*?(?:-->|\Z))*", re.DOTALL)
_HTML = re.compile(rb"<(?:!doctype\s+html|html|head|body|meta)(?:[\s/>]|\Z)")
_XML = re.compile(rb"<\?xml\s|<!doctype\s|<annotations[\s>]|<svg\s")
_SIGNATURES = (
    (b"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull` to get the real file"),
    (b"PK\x03\x04", "a zip archive", "unpack it first"),
    (b"\x1f\x8b\x08", "a gzip archive", "unpack it first"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", "unpack it first"),
    (b"Rar!\x1a\x07", "a RAR archive", "unpack it first"),
    (b"\x80\x02\x8a\x0a", "a PyTorch checkpoint", "darkcli reads Darknet's own files only"),
    (b"\x89HDF", "an HDF5 (Keras) file", "darkcli reads Darknet's own files only"),
    (b"\x93NUMPY", "a NumPy array", "check the file's name"),
    (b"\x89PNG", "a PNG picture", "check the file's name"),
    (b"\xff\xd8\xff", "a JPEG picture", "check the file's name"),
    (b"{\\rtf", "a rich-text (RTF) document", "save it as plain text"),
)


def identify(head: bytes) -> tuple[str, str] | None:
    """What a file that starts with `head` really is, and what to do, if it is of a known kind."""
    if head.startswith(b"PK\x03\x04") and b"data.pkl" in head:
        return "a PyTorch checkpoint", "darkcli reads Darknet's own files only"
    if head.startswith(b"PK\x03\x04") and b".npy" in head:
        return "an .npz archive", f"{command('export')} turns an archive of parameters into weights"
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    element = _PROLOGUE.sub(b"", start, count=1)
    if _HTML.match(element) or (start.startswith(b"<!--") and not element):
        return "an HTML page", "download the raw file, not the page that shows it"
    if element.startswith((b"<annotation>", b"<annotation ")):
        hint = f"to use Pascal VOC's labels, give their folder with {option('labels')}"
        return "an XML file of labels", hint
    if element.startswith(b"<error>"):  # as S3 and Google Cloud Storage answer
        return "a server's error message in XML", "the download failed, so check its address"
    if _XML.match(start) or _XML.match(element):
        return "an XML file", "check the file's name"
    return next(((what, cure) for sign, what, cure in _SIGNATURES if head.startswith(sign)), None)


def label(file: File) -> str:
    """What messages and results call a file."""
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    return str(getattr(file, "name", "<stream>"))


def path_of(file: object) -> str | None:
    """None for a stream, or for anything else that is no path."""
    return os.fspath(file) if isinstance(file, str | os.PathLike) else None


def is_missing(path: PathLike) -> bool:
    """Unlike `not exists`, false where the system only refuses to say, so that reading says why."""
    try:
        os.lstat(path)
    except (OSError, ValueError) as error:
        return not isinstance(error, PermissionError)
    return False


def failure(error: OSError, verb: str, path: object) -> DarkcliError:
    reason = (error.strerror or str(error)).lower()
    return DarkcliError(f"cannot {verb} it: {reason}", file=path)


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file, turning the system's refusals into a `DarkcliError` that names it."""
    try:
        with _opened(path) as file:
            yield file
    except OSError as error:
        raise failure(error, "read", path) from None


def _opened(path: PathLike) -> BinaryIO:
    try:
        return open(path, "rb")
    except UnicodeEncodeError:
        message = "the locale's encoding lacks letters of this path"
        raise DarkcliError(message, hint="use a UTF-8 locale", file=path) from None
    except ValueError:
        raise DarkcliError("the path holds a NUL byte", file=path) from None


def read_limited(stream: BinaryIO, name: object) -> bytes:
    """All of a text file, which is refused unread if it is larger than any real one."""
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        limit = f"16 MiB ({bytes_text(MAX_TEXT_BYTES)})"
        raise DarkcliError(f"it is over the limit of {limit} for a text file", file=name)
    return data


def read_small(path: PathLike) -> bytes:
    with reading(path) as file:
        return read_limited(file, path)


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
