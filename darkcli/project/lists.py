"""Lists of pictures, and where those pictures are, now that the project may have moved.

A list is read piece by piece, so that a pipe is answered as it arrives.
"""

from __future__ import annotations

import codecs
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from darkcli.common.files import HEAD, PathLike, identify, reading
from darkcli.common.text import Encoding, encoding_of, warn_of_guess
from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import path_that_works
from darkcli.project.kinds import file_type, is_video, unwanted_video
from darkcli.project.label_paths import stray_label_places

MAX_LIST_BYTES = 256 * 2**20
MAX_LIST_PATHS = 5_000_000
_PIECE = 2**18  # bytes
MAX_LINE = 32_768  # letters; no system has longer paths
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1f]")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_NUL_AFTER_A_NAME = re.compile("[^\0\r\n]\0(?!\0)")  # unlike NULs that pad the end of a file
_SAMPLE = 400  # lines, spread over the list, by which a replacement is judged
_MOST_FOLDERS = 1000  # that are searched for
# Counted from a list. Pascal VOC keeps its lists of names in ImageSets/Main.
_PICTURE_FOLDERS = ("obj", "img", "images", "JPEGImages", "../../JPEGImages")
_ENDINGS = ("", ".jpg", ".jpeg", ".png", ".JPG")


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
    return _found(lines, _Finder(name, home, start))


def stream_list(stream: BufferedIOBase, name: str) -> Iterator[list[Listed]]:
    """The same, as many lines as have arrived at a time. The first ones show if it has moved."""
    finder = _Finder(name, "")
    for batch in numbered_paths(iter(partial(stream.read1, _PIECE), b""), name):
        yield _found(batch, finder)


def _found(lines: list[tuple[int, str]], finder: _Finder) -> list[Listed]:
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


def numbered_paths(pieces: Iterable[bytes], name: object) -> Iterator[list[tuple[int, str]]]:
    """For each piece of the file, the paths that it completes, with their line numbers.

    Paths end at line ends, or at NULs as `find -print0` writes them.
    """
    code_page = _CodePage(name)
    count, rest, separator = 0, "", ""
    for text in chain(_texts(iter(pieces), name), [None]):
        rest += text or ""
        separator = separator or _separator(rest)
        lines = rest.split(separator or "\n")
        rest = "" if text is None else lines.pop()
        if max(map(len, [rest, *lines])) > MAX_LINE:
            message = f"a line is over the limit of {MAX_LINE:,} letters, so it is no list of paths"
            raise DarkcliError(message, hint="write one path on each line", file=name)
        lines = code_page.decode(lines)
        if separator != "\0":
            lines = [
                line.replace("\ufeff", "").strip("\0\x1a").strip().strip('"') for line in lines
            ]
        yield [(number, line) for number, line in enumerate(lines, count + 1) if line.strip()]
        count += len(lines)


def _texts(pieces: Iterator[bytes], name: object) -> Iterator[str]:
    """Unless the list is UTF-16 or UTF-32, bytes that are no UTF-8 are kept as escapes.

    Its start cannot settle a code page, since the first path that needs one may come much later.
    """
    first = next(pieces, b"")
    if found := identify(first[:512]):
        raise DarkcliError(f"this is {found[0]}, not a list of paths", hint=found[1], file=name)
    # NULs between paths can pass for UTF-16, in which the dots of names lie between NULs too.
    encoding = encoding_of(first[:4096] if b"\0.\0" in first or first[:1] >= b"\xfe" else b"")
    codec, errors = (encoding.codec, "replace") if encoding.wide else ("utf-8", "surrogateescape")
    texts = codecs.iterdecode(chain([first], pieces), codec, errors)
    start = next(texts, "").removeprefix("\ufeff")
    if start.startswith("\0") or "\0\0" in start.rstrip("\0") or _CONTROL.search(start):
        if is_video(first[:HEAD], str(name)):
            raise unwanted_video("a list of pictures", name)
        hint = "check that the right file has this name"
        raise DarkcliError("this is a binary file, not a list of paths", hint=hint, file=name)
    return chain([start], texts)


def _separator(text: str) -> str:
    """Empty until the text shows it. A last CR may yet be followed by LF."""
    if _NUL_AFTER_A_NAME.search(text):
        return "\0"
    if "\n" in text.rstrip("\n") or "\r" not in text.rstrip("\r\n"):
        return "\n" if "\n" in text else ""
    return "\r"


class _CodePage:
    """Reads the lines that are no UTF-8. Its guess is made once, and holds for the whole list."""

    def __init__(self, name: object) -> None:
        self._name = name
        self._encoding: Encoding | None = None

    def decode(self, lines: list[str]) -> list[str]:
        if not self._encoding and not _NOT_UTF8.search("".join(lines)):
            return lines
        raw = [line.encode("utf-8", "surrogateescape") for line in lines]
        return [self._line(line, raw) for line in raw]

    def _line(self, line: bytes, neighbours: list[bytes]) -> str:
        # Darknet opens the very bytes, and on Linux a file's name can be any.
        if line.isascii() or (os.name == "posix" and os.path.lexists(line.strip())):
            return os.fsdecode(line)
        if not self._encoding:
            data = b"\n".join(neighbours)
            self._encoding = encoding_of(data)
            warn_of_guess(self._encoding.decode(data), self._encoding, self._name)
        return self._encoding.decode(line)


class _Move(NamedTuple):
    """Paths that start with `old` now start with `new`."""

    old: str  # ends in a slash
    new: str  # empty for the working directory
    kept: int  # how many folders of a path remain after `old`

    def apply(self, path: str) -> str:
        if not path.startswith(self.old):
            return path
        return os.path.join(self.new, path[len(self.old) :].lstrip("/"))


class _Finder:
    """Finds the paths of one list, all at once or as they arrive.

    It decides for folders and for the list, never for one picture, so a missing picture stays
    missing whatever else has its name.
    """

    def __init__(self, name: object, home: str, start: str = "") -> None:
        self._name, self._home = name, home  # the list, and its folder
        self._start = start  # where Darknet would be started, if not in the working directory
        self._is_folder = cache(lambda folder: os.path.isdir(folder or "."))
        self._base: str | None = None  # what paths count from, once a picture has shown it
        self._move: _Move | None = None

    def find(self, written: Sequence[str]) -> list[str]:
        """Where each picture is; as it is written, if it is missing."""
        paths = [_with_slashes(path) for path in written]
        if paths and self._base is None:
            self._settle(paths, os.path.lexists)
        if paths and self._base is None:  # as CVAT exports labels without their pictures
            self._settle(paths, _has_labels)
        places = map(self._place, paths)
        return [
            new if new == old or os.path.lexists(new) or _has_labels(new) else old
            for old, new in zip(written, places)
        ]

    def _settle(self, paths: list[str], is_there: Callable[[str], bool]) -> None:
        for base in dict.fromkeys((self._start, "", self._home)):
            if any(is_there(os.path.join(base, path)) for path in paths):
                self._base = base
                self._note_namesakes(base, paths)
                return
        if move := self._best_move(paths, is_there):
            self._base, self._move = "", move
            note(
                f"{self._name}: {move.old} does not exist here, "
                f"so {os.path.join(move.new or '.', '')} is read in its place"
            )

    def _note_namesakes(self, base: str, paths: list[str]) -> None:
        """The list of a copied project fits both the copy and the original."""
        for path in paths[:: len(paths) // _SAMPLE + 1]:
            read, other = os.path.join(base, path), os.path.join(self._home, path)
            if os.path.exists(read) and os.path.exists(other) and not os.path.samefile(read, other):
                note(
                    f"{self._name}: its paths count from {base or 'the working directory'}, as in "
                    f"Darknet, so {read} is read and not {other}"
                )
                return

    def _place(self, path: str) -> str:
        folder = path[: path.rfind("/") + 1]
        if self._base:
            return os.path.join(self._base, path)
        if not self._is_folder(folder):
            return self._move.apply(path) if self._move else os.path.join(self._home, path)
        return path

    def _best_move(self, paths: list[str], is_there: Callable[[str], bool]) -> _Move | None:
        """Of those that find most pictures, the one that keeps most folders of their paths."""
        sample = paths[:: len(paths) // _SAMPLE + 1]
        folders = Counter(path[: path.rfind("/") + 1] for path in sample)
        folder = folders.most_common(1)[0][0]
        if self._is_folder(folder) or self._is_folder(os.path.join(self._home, folder)):
            return None
        scores = {}
        for move in _moves(folder, self._home):
            found = sum(is_there(move.apply(path)) for path in sample)
            # Names alone are weaker evidence than names in a folder that is called the same.
            if 2 * found > len(sample) or (2 * found == len(sample) and move.kept):
                scores[move] = move.kept, found
        best = max(scores.values(), default=None)
        winners = {os.path.realpath(m.apply(folder)): m for m in scores if scores[m] == best}
        if len(winners) > 1:
            message = f"{folder} does not exist here, and {' and '.join(winners)} fit equally well"
            hint = "write the right folder into the list"
            raise DarkcliError(message, hint=hint, file=self._name)
        return next(iter(winners.values()), None)


def _has_labels(picture: str) -> bool:
    return file_type(picture) == "picture" and os.path.isfile(f"{os.path.splitext(picture)[0]}.txt")


def _moves(folder: str, home: str) -> Iterator[_Move]:
    """Each start of `folder` may now be the list's folder, one above it, or the working one."""
    parts = folder.split("/")[:-1]
    above = [os.path.normpath(os.path.join(home, up)) for up in ("../..", "..")]
    for kept in range(len(parts)):
        old = "/".join(parts[: len(parts) - kept]) + "/"
        for new in [*above, home, ""] if kept else [home]:
            yield _Move(old, new, kept)


def _with_slashes(path: str) -> str:
    """A path from Windows as every system takes it. Elsewhere, a name may hold a backslash."""
    return path.replace("\\", "/") if "\\" in path and not os.path.lexists(path) else path


class ListPaths:
    """For `check`: a list's paths as Darknet opens them, and hints for those that it would miss.

    They count from `start`, the folder in which Darknet is started.
    """

    def __init__(self, start: Path, list_path: Path) -> None:
        self.start, self._root, self._list_path = start, str(start), list_path
        self._folders: dict[str, str | None] = {}

    def opened(self, path: str) -> str:
        return os.path.join(self._root, path)

    def moved_picture(self, path: str) -> str | None:
        """A path that works in place of this one."""
        return self._first_file(self._picture_guesses(path))

    def completed(self, path: str) -> str | None:
        """A picture of which this is only the name, or the path without its ending."""
        folders = [""]
        if not os.path.dirname(path):
            home = os.path.relpath(self._list_path.parent, self.start)
            usual = ("", self._list_path.stem, *_PICTURE_FOLDERS)
            folders = [os.path.join(home, name) for name in usual]
        folders = [folder for folder in folders if os.path.isdir(self.opened(folder))]
        guesses = (os.path.join(folder, path + end) for folder in folders for end in _ENDINGS)
        found = self._first_file(guesses)
        return found and Path(os.path.normpath(found)).as_posix()

    def stray_label(self, picture: str) -> str | None:
        """A file that seems to hold the picture's labels."""
        return self._first_file(stray_label_places(picture))

    def _first_file(self, paths: Iterable[str]) -> str | None:
        return next((path for path in paths if os.path.isfile(self.opened(path))), None)

    def _picture_guesses(self, path: str) -> Iterator[str]:
        """A picture that is missing from a folder that exists is not sought in others."""
        path = path.replace("\\", "/")
        stem, ending = os.path.splitext(path)
        yield from (path, stem + ending.swapcase())
        folder, name = os.path.split(path)
        if folder not in self._folders and len(self._folders) < _MOST_FOLDERS:
            self._folders[folder] = self._moved_folder(folder)
        if moved := self._folders.get(folder):
            yield f"{moved}/{name}"

    def _moved_folder(self, folder: str) -> str | None:
        if not folder:
            return os.path.relpath(self._list_path.parent, self.start)
        return path_that_works(folder, self.start, self._list_path)
