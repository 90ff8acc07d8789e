"""What several paths have in common, and what a stored file may say of one."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Generic, TypeVar

T = TypeVar("T")
Parts = tuple[str, ...]

LONGEST_PATH = 4096  # letters, as on Linux. A longer one is not followed folder by folder
_MOST_PARTS = 64  # of the end of a path, that are compared or looked for


def file_name(path: object) -> str:
    """Without the folders of any system, which name the user once a file is handed over."""
    return re.split(r"[/\\]", str(path))[-1]


def shared_folder(folders: Iterable[str]) -> str | None:
    """The deepest that holds them all. None if there are none, or they are on different drives."""
    try:
        return os.path.commonpath([os.path.abspath(folder) for folder in folders])
    except ValueError:
        return None


def inner_paths(paths: Sequence[str]) -> list[str]:
    """Each from the deepest folder that holds them all, or else from its drive."""
    whole = [PurePath(os.path.abspath(path)) for path in paths]
    top = shared_folder(str(path.parent) for path in whole)
    return [path.relative_to(top or path.anchor).as_posix() for path in whole]


def endings(parts: Sequence[str]) -> Iterator[Parts]:
    """a/b/c, b/c and c."""
    last = tuple(parts[-_MOST_PARTS:])
    return (last[start:] for start in range(len(last)))


class ByEnding(Generic[T]):
    """Items by their paths, to find those that end most like another path."""

    def __init__(self, items: Iterable[tuple[Sequence[str], T]]) -> None:
        self._items: dict[Parts, list[T]] = defaultdict(list)
        for parts, item in items:
            for ending in endings(parts):
                self._items[ending].append(item)

    def closest(self, parts: Sequence[str]) -> tuple[Parts, list[T]]:
        """The longest ending that any has, and those that have it. Both are empty if none has."""
        ending = next((ending for ending in endings(parts) if ending in self._items), ())
        return ending, self._items.get(ending, [])
