"""A `.data` file, the folder in which Darknet would be started for it, and where its paths lead.

`DataFile.opened` is what Darknet finds, for `check`. `DataFile.locate` is what was meant.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import final

from darkcli.common.files import PathLike, read_small
from darkcli.common.paths import endings
from darkcli.common.text import refuse_non_text, warn_of_guess
from darkcli.darknet.cfg.document import Document, Entry, read_document
from darkcli.darknet.cfg.options import atoi
from darkcli.errors import DarkcliError

NAMES_KEYS = ("names", "labels")
PATH_KEYS = (*NAMES_KEYS, "train", "valid", "test", "backup", "map", "difficult", "leaves")
DATA_KEYS = (*PATH_KEYS, "classes", "top", "results", "eval", "saveweights", "savelast")
_MOST_LEVELS = 4  # above a file; data/custom/obj.data is two below where Darknet is started


@final
@dataclass(frozen=True)
class DataFile:
    """Its values keep their inner blanks, though Darknet would drop them."""

    path: Path
    document: Document
    entries: dict[str, Entry]
    cfg: Path | None = None  # the one that it goes with, near which Darknet may be started

    @property
    def classes(self) -> int | None:
        entry = self.entries.get("classes")
        return max(atoi(entry.text or ""), 0) or None if entry else None

    @property
    def names_key(self) -> str:
        """Inference falls back on `labels`, which otherwise serves only training and scoring."""
        return "names" if "names" in self.entries else "labels"

    @cached_property
    def start(self) -> Path:
        """Darknet's working directory, from which the paths here and in the lists count."""
        settings = set(DATA_KEYS) - set(PATH_KEYS)
        paths = {key: as_meant(entry) for key, entry in self.entries.items() if key not in settings}
        # Any project may have a folder called backup, so that counts only if nothing else can.
        if any(key != "backup" and not os.path.isabs(path) for key, path in paths.items()):
            paths.pop("backup", None)
        with_slashes = [path.replace("\\", "/") for path in paths.values()]
        return working_directory(self.path, with_slashes, self.cfg)

    def opened(self, key: str) -> Path | None:
        """What Darknet finds at the path that `key` gives. It searches for nothing."""
        entry = self.entries.get(key)
        path = self.start / as_read(entry) if entry else None
        return path if path and os.path.exists(path) else None

    def corrected(self, key: str) -> str | None:
        """What to write for `key`, so that Darknet finds what was probably meant."""
        entry = self.entries.get(key)
        return path_that_works(as_meant(entry), self.start, self.path) if entry else None

    def locate(self, entry: Entry) -> Path | None:
        """From `start`; or beside this file, as models are often handed over; or else nearby."""
        text = entry.text or ""
        spellings = (text, as_meant(entry), as_read(entry), text.partition("#")[0].strip())
        paths = [Path(spelling.replace("\\", "/")) for spelling in spellings if spelling]
        home = self.path.parent
        places = [self.start / text, *(self.start / path for path in paths)]
        places += [place for path in paths for place in (home / path, home / path.name)]
        if found := next(filter(os.path.exists, places), None):
            return found
        corrected = self.corrected(entry.key)
        return Path(os.path.normpath(self.start / corrected)) if corrected else None

    def require(self, key: str, hint: str = "fix the path") -> Path:
        entry = self.entries[key]
        if found := self.locate(entry):
            return found
        where = "the working directory" if self.start == Path() else self.start
        message = f"{key}={entry.text} is not in {where} or beside this file"
        raise DarkcliError(message, hint=hint, file=self.path, line=entry.line)

    def names_path(self) -> Path | None:
        """The names file that it points to, which must exist if it is named."""
        if (key := self.names_key) not in self.entries:
            return None
        hint = "fix the path, or give the names file yourself"
        found = self.require(key, hint)
        # The working directory may hold another project, whose files are called the same.
        own = self.path.parent / found.name
        borrowed = found.is_relative_to(self.start) and not is_inside(self.path, self.start)
        if borrowed and os.path.isfile(own) and read_small(own) != read_small(found):
            entry = self.entries[key]
            message = f"{key}={entry.text} could be {found} or {own}, which differ"
            raise DarkcliError(message, hint=hint, file=self.path, line=entry.line)
        return found

    def with_values(self, values: Mapping[str, str]) -> bytes:
        """The file with these keys set, and LF endings, which every fork reads."""
        lines = [line.rstrip(b"\r\n") for line in self.document.narrow_lines()]
        for key, text in values.items():
            if entry := self.entries.get(key):
                before, _, old = lines[entry.line - 1].partition(b"=")
                equals = b"= " if old.startswith(b" ") else b"="
                lines[entry.line - 1] = before + equals + os.fsencode(text)
            else:
                lines.append(os.fsencode(f"{key} = {text}"))
        return b"".join(line + b"\n" for line in lines)


def read_data(path: PathLike, cfg: Path | None = None) -> DataFile:
    document = read_document(path)
    refuse_non_text(bytes(document), document.text, "a .data file", path)
    warn_of_guess(document.text, document.encoding, path)
    entries: dict[str, Entry] = {}
    for entry in (*document.preamble, *(e for s in document.sections for e in s.entries)):
        if entry.text:
            text = document.source(entry.line).partition("=")[2].strip()
            entries.setdefault(entry.key, entry._replace(text=text))
    return DataFile(Path(path), document, entries, cfg)


def as_read(entry: Entry) -> str:
    """Darknet deletes every blank in a line, and keeps the rest."""
    return "".join((entry.text or "").split())


def as_meant(entry: Entry) -> str:
    """Without a comment or quotes."""
    text = entry.text or ""
    return text.replace("\t#", " #").partition(" #")[0].strip().strip("\"'") or text


def working_directory(file: Path, paths: Sequence[str], cfg: Path | None = None) -> Path:
    """The folder from which most of the `paths` in `file` lead somewhere.

    Darknet counts them all from the one folder in which it is started. That may be the file's own,
    one above it, the current one, or the cfg's or the one above that. In a tie the first wins.
    """
    folders = [*_upwards(file.parent, _MOST_LEVELS), Path()]
    if cfg:
        folders += _upwards(cfg.parent, 1)
    scores = {folder: _score(folder, paths, file) for folder in folders}
    best = max(scores, key=lambda folder: scores[folder])
    if not any(scores[best]) and is_inside(file, Path()):
        return Path()
    return best


def _score(folder: Path, paths: Sequence[str], file: Path) -> tuple[int, int]:
    """How many paths work from there, and how many ends of stale ones, such as data/train.txt."""
    working = [path for path in paths if not os.path.isabs(path) and os.path.exists(folder / path)]
    if not is_inside(file, folder):  # then what lies beside the file is likelier to be its own
        paths = [path for path in paths if not os.path.exists(file.parent / Path(path).name)]
    ends = [end for path in paths for end in _ends(path) if len(end.parts) > 1]
    return len(working), sum(os.path.exists(folder / end) for end in ends)


def path_that_works(stale: str, start: Path, file: Path) -> str | None:
    """What to write in `file` in place of a path that leads nowhere from `start`.

    The longest end of the path that exists is taken: for /content/darknet/data/train.txt,
    data/train.txt is tried before train.txt.
    """
    meant = os.path.expanduser(stale.replace("\\", "/"))
    if os.path.exists(start / meant):
        return meant
    folders = [start, *_upwards(file.parent, 1)]
    if is_inside(file, Path()):  # any other working directory may hold another project
        folders.append(Path())
    for end in _ends(meant):
        for folder in folders:
            if os.path.exists(place := folder / end):
                return _counted_from(start, place)
    return None


def is_inside(path: PathLike, folder: PathLike) -> bool:
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))


def folder_title(folder: Path) -> str:
    return "the current folder" if folder.absolute() == Path.cwd() else str(folder)


def _ends(path: str) -> list[Path]:
    """a/b/c, b/c and c."""
    return [Path(*end) for end in endings([part for part in path.split("/") if part.strip(".")])]


def _upwards(folder: Path, levels: int) -> list[Path]:
    return [Path(os.path.normpath(folder.joinpath(*[".."] * n))) for n in range(levels + 1)]


def _counted_from(start: Path, place: Path) -> str:
    try:
        return Path(os.path.relpath(place, start)).as_posix()
    except ValueError:  # on another drive
        return place.absolute().as_posix()
