"""The names of a data set's classes: those given, those of its .data file, or those found."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from darkcli.common.arguments import as_list, wrong
from darkcli.common.files import PathLike, path_of
from darkcli.common.wording import short
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import DataFile, Names, read_data, read_names
from darkcli.dataset.classes import Classes, check_class_count
from darkcli.dataset.finding import names_of
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.companions import kind_of


def given_names(names: PathLike | Sequence[str | None] | None) -> Names:
    if names is None:
        return ()
    if not isinstance(names, str | os.PathLike):
        given = as_list("names", names, "a names file or a list of names")
        if not all(name is None or isinstance(name, str) for name in given):
            raise wrong("names", "a names file or a list of names", names)
        check_class_count(len(given))
        return tuple(given)
    if kind_of(names) == "data":
        return data_names(read_data(names))
    read = read_names(names)
    check_class_count(len(read), names)
    return tuple(name or None for name in read)


def names_files_of(source: object) -> tuple[Path, ...]:
    """The names file that `given_names` reads, if it reads one."""
    path = path_of(source)
    found = names_of(read_data(path)) if path and kind_of(path) == "data" else path
    return (Path(found),) if found else ()


def data_names(data: DataFile) -> Names:
    if path := names_of(data):
        return given_names(path)
    entry = data.entries.get("classes")
    count = atoi(entry.text or "") if entry else 0
    check_class_count(count, data.path)
    return (None,) * count


def known(given: Names, found: Names) -> Names:
    """Names that were found serve where none were given, unless they are another count's."""
    return found if not any(given) and len(given) in (0, len(found)) else given


def names_near(paths: Sequence[Path], given: Names) -> Names:
    """labelImg keeps a classes.txt in each folder, and these have to agree as far as they go."""
    if any(given):
        _warn_of_other_names(paths, given)
        return given
    found = {path: given_names(path) for path in paths}
    if not found:
        return given
    longest = max(found, key=lambda path: len(found[path]))
    for path, names in found.items():
        if names != found[longest][: len(names)]:
            message = f"it numbers the classes differently from {longest}"
            hint = "renumber the labels of one folder; or give the names, if they hold for both"
            raise DarkcliError(message, hint=hint, file=path)
    if (names := known(given, found[longest])) != given:
        note(f"using the names in {longest}")
    return names


def _warn_of_other_names(paths: Sequence[Path], given: Names) -> None:
    """Text labels have only numbers, so with a stock model's names every cat becomes a person."""
    classes = Classes(given)
    with suppress(DarkcliError):  # a damaged file is no matter when its names are not needed
        for path in paths:
            for number, name in enumerate(given_names(path)[: len(given)]):
                if name and given[number] != name and classes.find(name) != number:
                    taken = short(given[number] or str(number))
                    warn(f'class {number} is taken as "{taken}", but {path} has "{short(name)}"')
                    return
