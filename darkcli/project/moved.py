"""Where the pictures of a list are, now that the project may have moved.

`Finder` finds them for the commands that use the list. `ListPaths` opens them as Darknet does, and
has the hints that `check` gives for those that Darknet would miss.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import path_that_works
from darkcli.project.label_paths import stray_label_places

_SAMPLE = 400  # lines, spread over the list, by which a replacement is judged
_MOST_FOLDERS = 1000  # that are searched for
# Counted from a list. Pascal VOC keeps its lists of names in ImageSets/Main.
_PICTURE_FOLDERS = ("obj", "img", "images", "JPEGImages", "../../JPEGImages")
_ENDINGS = ("", ".jpg", ".jpeg", ".png", ".JPG")


class _Move(NamedTuple):
    """Paths that start with `old` now start with `new`."""

    old: str  # ends in a slash
    new: str  # empty for the working directory
    kept: int  # how many folders of a path remain after `old`

    def apply(self, path: str) -> str:
        if not path.startswith(self.old):
            return path
        return os.path.join(self.new, path[len(self.old) :].lstrip("/"))


class Finder:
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
            self._settle(paths)
        places = map(self._place, paths)
        return [
            new if new == old or os.path.lexists(new) else old for old, new in zip(written, places)
        ]

    def _settle(self, paths: list[str]) -> None:
        for base in dict.fromkeys((self._start, "", self._home)):
            if any(os.path.lexists(os.path.join(base, path)) for path in paths):
                self._base = base
                self._note_namesakes(base, paths)
                return
        if move := self._best_move(paths):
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

    def _best_move(self, paths: list[str]) -> _Move | None:
        """Of those that find most pictures, the one that keeps most folders of their paths."""
        sample = paths[:: len(paths) // _SAMPLE + 1]
        folders = Counter(path[: path.rfind("/") + 1] for path in sample)
        folder = folders.most_common(1)[0][0]
        if self._is_folder(folder) or self._is_folder(os.path.join(self._home, folder)):
            return None
        scores = {}
        for move in _moves(folder, self._home):
            found = sum(os.path.isfile(move.apply(path)) for path in sample)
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
    """For one list. Paths count from `start`, the folder in which Darknet is started."""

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
