"""Class names that lie near a model, but are not named like it and so are not taken unasked."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from darkcli.common.hints import option
from darkcli.common.wording import listed
from darkcli.darknet.cfg.sidecars import read_data, read_names
from darkcli.errors import DarkcliError, note
from darkcli.project.companions import kind_of

_PLAIN_NAMES = ("classes.txt", "labels.txt", "names.txt")
_MOST_ENTRIES, _MOST_FILES = 10_000, 30  # of a folder that are looked at; of all that are read


def note_nearby_names(classes: int, files: Iterable[Path]) -> None:
    """Say which files have one name for each class, here or near the model's own `files`."""
    fitting: dict[str, Path] = {}  # by the names file, which a .data file may lead to as well
    for path in islice(_candidates(files), _MOST_FILES):
        with suppress(DarkcliError):
            names = read_data(path).names_path() if kind_of(path) == "data" else path
            if names and os.path.isfile(names) and len(read_names(names)) == classes:
                fitting.setdefault(os.path.realpath(names), path)
    if paths := list(map(str, fitting.values())):
        verb = "has" if len(paths) == 1 else "have"
        note(
            f"the classes have no names, but {listed(paths)} {verb} the right number; "
            f"add {option('names', paths[0])}"
        )


def _candidates(files: Iterable[Path]) -> Iterator[Path]:
    """Projects keep their files together, or in cfg/, data/ and backup/ side by side."""
    homes = [*(file.parent for file in files), Path()]
    homes += [home.parent for home in homes if home.name in ("cfg", "backup", "weights")]
    folders: dict[str, Path] = {}
    for folder in (home / inner for inner in ("", "data", "cfg") for home in homes):
        folders.setdefault(os.path.realpath(folder), folder)
    for folder in folders.values():
        found = []
        with suppress(OSError), os.scandir(folder) as entries:
            found = [e.name for e in islice(entries, _MOST_ENTRIES) if _may_name_classes(e)]
        yield from (
            folder / name for name in sorted(found, key=lambda n: (kind_of(n) == "data", n))
        )


def _may_name_classes(entry: os.DirEntry[str]) -> bool:
    by_name = kind_of(entry.name) in ("names", "data") or entry.name.lower() in _PLAIN_NAMES
    return by_name and not entry.name.startswith(".") and entry.is_file()
