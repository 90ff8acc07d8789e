"""Where a list's paths lead, and where its pictures and labels are if they are not there."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from darkcli.project.project_paths import path_that_works

_MOST_FOLDERS = 1000  # that are searched for
# Counted from a list. Pascal VOC keeps its lists of names in ImageSets/Main.
_PICTURE_FOLDERS = ("obj", "img", "images", "JPEGImages", "../../JPEGImages")
_ENDINGS = ("", ".jpg", ".jpeg", ".png", ".JPG")


class Whereabouts:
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
        return self._first_file(_label_guesses(picture))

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


def _label_guesses(picture: str) -> Iterator[str]:
    stem = os.path.splitext(picture)[0]
    *folders, name = stem.split("/")
    yield f"{stem}.txt"
    for at in reversed(range(len(folders))):
        if folders[at].lower() in ("images", "jpegimages") or at == len(folders) - 1:
            for other, ending in (("labels", ".txt"), ("Annotations", ".xml")):
                yield "/".join([*folders[:at], other, *folders[at + 1 :], name + ending])
    yield "/".join([*folders, "labels", f"{name}.txt"])
    yield from (f"{stem}.xml", f"{stem}.TXT", f"{picture}.txt", f"{stem}.json")
