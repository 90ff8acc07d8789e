"""Where Darknet would be started, and what the paths in a project's files lead to from there."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

_MOST_LEVELS = 4  # above a file; data/custom/obj.data is two below where Darknet is started
_MOST_PARTS = 16  # of the end of a stale path, that are looked for


def working_directory(file: Path, paths: Sequence[str], cfg: Path | None = None) -> Path:
    """The folder from which most of the `paths` in `file` lead somewhere.

    Darknet counts them all from the one folder in which it is started. That may be the file's own,
    one above it, the current one, or the cfg's or the one above that. In a tie the first wins.
    """
    folders = [*_upwards(file.parent, _MOST_LEVELS), Path()]
    if cfg:
        folders += _upwards(cfg.parent, 1)
    scores = {folder: _score(folder, paths) for folder in folders}
    best = max(scores, key=lambda folder: scores[folder])
    if not any(scores[best]) and file.absolute().is_relative_to(Path.cwd()):
        return Path()
    return best


def _score(folder: Path, paths: Sequence[str]) -> tuple[int, int]:
    """How many paths work from there, and how many ends of stale ones, such as data/train.txt."""
    working = [path for path in paths if not os.path.isabs(path) and os.path.exists(folder / path)]
    ends = [end for path in paths for end in _ends(path) if len(end.parts) > 1]
    return len(working), sum(os.path.exists(folder / end) for end in ends)


def _ends(path: str) -> list[Path]:
    """a/b/c, b/c and c."""
    parts = [part for part in path.split("/") if part.strip(".")][-_MOST_PARTS:]
    return [Path(*parts[first:]) for first in range(len(parts))]


def _upwards(folder: Path, levels: int) -> list[Path]:
    return [Path(os.path.normpath(folder.joinpath(*[".."] * n))) for n in range(levels + 1)]


def path_that_works(stale: str, start: Path, file: Path) -> str | None:
    """What to write in `file` in place of a path that leads nowhere from `start`.

    The longest end of the path that exists is taken: for /content/darknet/data/train.txt,
    data/train.txt is tried before train.txt.
    """
    meant = os.path.expanduser(stale.replace("\\", "/"))
    if os.path.exists(start / meant):
        return meant
    for end in _ends(meant):
        for folder in (start, *_upwards(file.parent, 1), Path()):
            if os.path.exists(place := folder / end):
                return _counted_from(start, place)
    return None


def _counted_from(start: Path, place: Path) -> str:
    try:
        return Path(os.path.relpath(place, start)).as_posix()
    except ValueError:  # on another drive
        return place.absolute().as_posix()


def folder_title(folder: Path) -> str:
    return "the current folder" if folder.absolute() == Path.cwd() else str(folder)
