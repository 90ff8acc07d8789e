"""A .data file for the new model, made from the old one's."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import PathLike
from darkcli.common.wording import listed, short
from darkcli.darknet.cfg.document import read_document
from darkcli.darknet.cfg.options import atoi
from darkcli.errors import warn
from darkcli.project.data_file import DataFile, path_that_works, read_data, working_directory

_NAMES = ("names", "labels")  # the second is a classifier's
_PATHS = (*_NAMES, "train", "valid", "test", "map", "difficult", "leaves", "results", "backup")


class NewData(NamedTuple):
    content: bytes
    backup: Path | None  # a folder that it names, and that has yet to be made


def rewritten_data(
    path: PathLike, classes: int | None, names: Path | None, backup: Path, *, shares_backup: bool
) -> NewData:
    """Its paths lead from the working directory, as Darknet opens them. Other lines are kept.

    `backup` takes the place of the old folder if that is missing, or unless `shares_backup`.
    """
    old = read_data(path)
    values = _found_paths(old)
    if classes is not None:
        values["classes"] = str(classes)
        if "top" in old.entries and atoi(old.entries["top"].text or "") > classes:
            values["top"] = str(classes)
    if names:
        keys = [key for key in _NAMES if key in old.entries] or ["names"]
        values |= dict.fromkeys(keys, names.as_posix())
    moves_backup = "backup" in old.entries and not (shares_backup and "backup" in values)
    if moves_backup:
        values["backup"] = backup.as_posix()
    if lost := [key for key in _PATHS if key in old.entries and key not in values]:
        warn(f"in {path}, nothing is found at {listed(lost)}, so the new .data file needs fixing")
    if spaced := next((text for text in values.values() if len(text.split()) > 1), None):
        warn(f'Darknet deletes the blanks in a .data file, and so will not find "{short(spaced)}"')
    return NewData(_with_values(old, values), backup if moves_backup else None)


def _found_paths(data: DataFile) -> dict[str, str]:
    """The paths that lead somewhere, as they are written if that works from here."""
    texts = {key: data.entries[key].text or "" for key in _PATHS if key in data.entries}
    start, paths = working_directory(data.path, list(texts.values())), {}
    for key, text in texts.items():
        mended = path_that_works(text, start, data.path)
        if found := start / mended if mended else data.locate(data.entries[key]):
            paths[key] = text if found == Path(text) else found.as_posix()
    return paths


def _with_values(data: DataFile, values: dict[str, str]) -> bytes:
    """With LF endings, which every fork reads. Other lines keep their bytes."""
    lines = [line.rstrip(b"\r\n") for line in read_document(data.path).narrow_lines()]
    for key, text in values.items():
        if entry := data.entries.get(key):
            before, _, old = lines[entry.line - 1].partition(b"=")
            equals = b"= " if old.startswith(b" ") else b"="
            lines[entry.line - 1] = before + equals + os.fsencode(text)
        else:
            lines.append(os.fsencode(f"{key} = {text}"))
    return b"".join(line + b"\n" for line in lines)
