"""The pictures and arrays that a folder or a list stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from typing import BinaryIO, Literal, NamedTuple

from darkcli.common.files import PathLike, failure, reading
from darkcli.common.hints import either
from darkcli.common.units import plural
from darkcli.errors import DarkcliError, warn
from darkcli.project.list_text import numbered_paths
from darkcli.project.moved import Finder
from darkcli.project.video_kinds import VIDEO_SUFFIXES

MAX_LIST_BYTES = 256 * 2**20
MAX_LIST_PATHS = 5_000_000
PICTURE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".bmp", ".gif",
    ".tif", ".tiff", ".pnm", ".ppm", ".pgm", ".pbm", ".tga", ".jp2", ".j2k",
)  # fmt: skip
_UNREAD_SUFFIXES = (
    ".heic", ".heif", ".hif", ".jxl", ".psd", ".svg", ".exr", ".hdr", ".pfm", ".pam", ".ico",
    ".pcx", ".qoi", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2",
)  # fmt: skip
_PIECE = 2**18  # bytes


class Listed(NamedTuple):
    """One line of a list."""

    line: int
    written: str
    path: str  # where the picture was found; as written if it is missing


def read_list(listing: PathLike, start: str = "") -> list[Listed]:
    """Paths count from the working directory, as in Darknet, or else from the list's folder.

    If none is found so, one replacement of their leading folders is sought for the whole list.
    `start` is a folder to try before all those.
    """
    name = os.fspath(listing)
    lines: list[tuple[int, str]] = []
    with reading(name) as file:
        for batch in numbered_paths(_limited_pieces(file, name), name):
            lines += batch
            if len(lines) > MAX_LIST_PATHS:
                raise _too_long(f"{MAX_LIST_PATHS:,} paths", name)
    home = os.path.dirname(name) if os.path.isfile(name) else ""  # a pipe lies nowhere
    return _found(lines, Finder(name, home, start))


def stream_list(stream: BufferedIOBase, name: str) -> Iterator[list[Listed]]:
    """The same, as many lines as have arrived at a time. The first ones show if it has moved."""
    finder = Finder(name, "")
    for batch in numbered_paths(iter(partial(stream.read1, _PIECE), b""), name):
        yield _found(batch, finder)


def _found(lines: list[tuple[int, str]], finder: Finder) -> list[Listed]:
    paths = finder.find([written for _, written in lines])
    return [Listed(number, written, path) for (number, written), path in zip(lines, paths)]


def _limited_pieces(file: BinaryIO, name: str) -> Iterator[bytes]:
    size, count = os.fstat(file.fileno()).st_size, 0
    while piece := file.read(_PIECE):
        yield piece  # first, so that a file of another kind is called what it is
        count += len(piece)
        if max(size, count) > MAX_LIST_BYTES:
            raise _too_long(f"{MAX_LIST_BYTES // 2**20} MiB", name)


def _too_long(limit: str, name: str) -> DarkcliError:
    message = f"it is over the limit of {limit} for a list"
    return DarkcliError(message, hint="split it", file=name)


def pictures_in(
    folder: PathLike,
    recursive: bool = False,
    *,
    arrays: bool = False,
    videos: Literal["no", "if alone", "too"] = "no",
) -> list[str]:
    """In natural order, without hidden ones. It warns of pictures and videos that it leaves out."""
    wanted = (*PICTURE_SUFFIXES, ".npy") if arrays else PICTURE_SUFFIXES
    files = list(_files(os.fspath(folder), recursive, frozenset()))
    if unread := [path for path in files if path.lower().endswith(_UNREAD_SUFFIXES)]:
        kinds = ", ".join(sorted({os.path.splitext(path)[1].lower() for path in unread}))
        warn(
            f"passed over {plural(len(unread), 'file')} in {folder}, such as {unread[0]}: "
            f"{kinds} cannot be read; convert to JPEG or PNG"
        )
    if videos == "too":
        return [path for path in files if path.lower().endswith(wanted + VIDEO_SUFFIXES)]
    found = [path for path in files if path.lower().endswith(wanted)]
    clips = [path for path in files if path.lower().endswith(VIDEO_SUFFIXES)]
    if videos == "if alone" and not found:
        return clips
    if clips:
        cure = either(shell="detect and classify read them", python="read_frames() reads one")
        cure = cure if videos == "no" else "`--frames :` takes them too"
        warn(f"passed over {plural(len(clips), 'video')} in {folder}, such as {clips[0]}; {cure}")
    return found


def has_pictures_below(folder: str) -> bool:
    """Whether a folder inside this one holds a picture or a video, or a further folder that may."""
    wanted = PICTURE_SUFFIXES + VIDEO_SUFFIXES
    with suppress(OSError):
        for inner in (entry for entry in _entries(folder) if _is_folder(entry)):
            if any(_is_folder(e) or e.name.lower().endswith(wanted) for e in _entries(inner)):
                return True
    return False


def _entries(folder: PathLike) -> list[os.DirEntry[str]]:
    return [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # a link may be broken


def _files(folder: str, recursive: bool, parents: frozenset[str]) -> Iterator[str]:
    """Links to folders are followed, except back to one of the `parents`."""
    real = os.path.realpath(folder)
    if real in parents:
        return
    try:
        entries = _entries(folder)
    except OSError as error:
        raise failure(error, "read", folder) from None
    for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
        if not _is_folder(entry):
            yield entry.path
        elif recursive:
            yield from _files(entry.path, recursive, parents | {real})


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10, and heeds capitals last."""
    parts = re.split("([0-9]+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name
