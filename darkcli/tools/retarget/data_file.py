"""The .data file of the new model."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from darkcli.common.wording import listed, short
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.dataset.changing import class_name
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.data_file import NAMES_KEYS, PATH_KEYS, DataFile
from darkcli.project.lists import read_list
from darkcli.project.names import names_of_data
from darkcli.tools.retarget.classes import Classes

_LIST_KEYS = ("train", "valid", "test", "difficult")


def data_files(
    old: DataFile,
    path: Path,
    network: Network,
    classes: Classes | None,
    names: Path | None,
    backup: Path | None,
) -> dict[Path, bytes]:
    """The new file at `path`, and the lists that it needs.

    Their paths all lead from the working directory, as Darknet opens them.
    """
    entries = [old.entries[key] for key in (*PATH_KEYS, "results") if key in old.entries]
    values, files = {}, {}
    for entry in entries:
        if found := old.locate(entry):
            text = entry.text or ""
            values[entry.key] = text if found == Path(text) else found.as_posix()
    # A classifier's labels are names in its pictures' paths, and so hold under any numbering.
    if classes and network.heads and not _labels_hold(old, classes):
        values |= _new_lists(old, path)
    else:
        for key in filter(values.__contains__, _LIST_KEYS):
            if lines := _list_from_here(old, values[key], is_classifier=not network.heads):
                copy = path.with_name(f"{path.stem}.{key}.txt")
                values[key], files[copy] = copy.as_posix(), lines
    if network.classes is not None:
        values["classes"] = str(network.classes)
        if "top" in old.entries and atoi(old.entries["top"].text or "") > network.classes:
            values["top"] = str(network.classes)
    if names:
        keys = [key for key in NAMES_KEYS if key in old.entries] or ["names"]
        values |= dict.fromkeys(keys, names.as_posix())
    if backup:
        values["backup"] = backup.as_posix()
    if lost := [entry.key for entry in entries if entry.key not in values]:
        where = listed(lost)
        warn(f"in {old.path}, nothing is found at {where}, so the new .data file needs fixing")
    if spaced := next((text for text in values.values() if len(text.split()) > 1), None):
        warn(f'Darknet deletes the blanks in a .data file, and so will not find "{short(spaced)}"')
    return {**files, path: old.with_values(values)}


def _list_from_here(old: DataFile, listing: str, is_classifier: bool) -> bytes | None:
    """A list with paths that work from the working directory; None if its own already do."""
    start = "" if os.path.samefile(old.start, os.curdir) else str(old.start)
    lines, names = [], []
    with suppress(DarkcliError):  # `check` says what is wrong with those files
        lines = read_list(listing, start)
        names = list(filter(None, names_of_data(old).names)) if is_classifier else []
    if all(own.path == own.written for own in lines):
        return None
    for own in lines:
        for name in (name for name in names if name in own.path and name not in own.written):
            message = f'Darknet would take {own.path} for "{name}", since the path holds that name'
            raise DarkcliError(message, hint=f"run this in {old.start}", file=listing)
    return b"".join(os.fsencode(Path(own.path).as_posix()) + b"\n" for own in lines)


def _labels_hold(data: DataFile, classes: Classes) -> bool:
    """Whether each class number in the labels of `data` means the same among the new classes."""
    names: Names = (None,) * (data.classes or 0)
    with suppress(DarkcliError):  # its names may be lost, where the model was given others
        names = names_of_data(data).names
    if len(names) > len(classes.names):
        return False
    if not any(names):
        return classes.training or classes.origins == tuple(range(len(classes.origins)))
    return all(
        new.casefold() in (class_name(names, i).casefold(), class_name((), i))
        for i, new in enumerate(classes.names[: len(names)])
    )


def _new_lists(old: DataFile, path: Path) -> dict[str, str]:
    """Lists for the user to write. Without its key, Darknet would take data/train.txt."""
    keys = [key for key in _LIST_KEYS if key in old.entries]
    lists = {key: path.with_name(f"{path.stem}_{key}.txt").as_posix() for key in keys}
    if lists:
        note(
            f"the labels of {old.path} number other classes, so {path} does not take its lists; "
            f"list pictures that are labelled for the new classes in {listed(list(lists.values()))}"
            ", or copy the old lists there if their labels already are"
        )
    return lists
