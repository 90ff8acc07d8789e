"""By which names each folder of .txt labels numbers its classes."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from darkcli.dataset.classes import ClassMap, all_names, speaks_against
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import file_type
from darkcli.project.names import (
    ClassNames,
    agreed_names,
    is_labelling_tools,
    names_file_of_labels,
    read_class_names,
)
from darkcli.project.record import Project


def states_names(project: Project) -> bool:
    """Whether its source says how its labels are numbered."""
    return project.names.named and file_type(project.path) in ("data", "yaml")


def overruled(project: Project) -> ClassNames | None:
    """The source's own names, if others were given in their place that share some of them."""
    if states_names(project):
        with suppress(DarkcliError):  # which may be why others were given
            own = read_class_names(project.path)
            if speaks_against(project.names.names, own.names):
                return own
    return None


def names_by_folder(project: Project, folders: Collection[str]) -> dict[str, ClassNames]:
    """For those folders of labels that have names of their own, besides the project's."""
    path, known = project.path, project.names
    top = path if path and os.path.isdir(path) else None
    # Beside a .data file and its names file lie those of other projects.
    stated = overruled(project)
    files = (path, *known.files, *(stated.files if stated else ()))
    homes = [Path(own).parent.resolve() for own in files if own]
    found, read = dict.fromkeys(folders, stated) if stated else {}, {}
    for folder in folders:
        if not (file := names_file_of_labels(folder, top)):
            continue
        if states_names(project) and file.parent != Path(folder) and file.parent.resolve() in homes:
            continue
        if file not in read:
            read[file] = _usable_names(file, known)
        if read[file].named:
            found[folder] = read[file]
    return found


def _usable_names(file: Path, known: ClassNames) -> ClassNames:
    """A file that may be another model's counts against known names only if it has just those."""
    try:
        own = read_class_names(file)
    except DarkcliError:
        if known.named:  # a damaged file is no matter when there are other names
            return ClassNames()
        raise
    if known.named and not is_labelling_tools(file):
        matches = ClassMap(own.names, known.names, file).matches
        return own if matches == len(own.names) == len(known.names) else ClassNames()
    return own


def class_maps(
    project: Project, wanted: ClassNames, folders: list[str], may_leave_out: bool
) -> tuple[ClassNames, dict[str, ClassMap]]:
    """The names of the classes, which are those `wanted` if any are; and each folder's map."""
    found = names_by_folder(project, folders)
    if not found:
        return wanted, {}
    lists = {own.files[0]: own.names for own in found.values()}
    if not project.names.named and len(found) < len(folders):  # the rest go by their neighbours'
        agreed = agreed_names(list(lists))
        found = dict.fromkeys(folders, agreed) | found
    if not wanted.named:
        longest = max(lists, key=lambda file: len(lists[file]))
        every = ClassNames(all_names(list(lists.values())))
        wanted = wanted.or_else(agreed_names(list(lists)) if wanted.names else every)
        if not wanted.named:
            return wanted, {}
        note(f"using the names in {longest}")
    maps = {}
    for file, own in lists.items():
        surely_theirs = project.names.named or is_labelling_tools(file)
        maps[file] = ClassMap(own, wanted.names, file, may_leave_out and surely_theirs)
    _refuse_strangers(list(maps.values()))
    names = wanted._replace(files=(*wanted.files, *lists))
    return names, {folder: maps[own.files[0]] for folder, own in found.items()}


def _refuse_strangers(maps: list[ClassMap]) -> None:
    """Wholly other names pass for a translation, but not beside a folder that has our own."""
    ours = next((own for own in maps if own.matches), None)
    other = next((own for own in maps if not own.matches and own.changes_nothing), None)
    if ours and other:
        message = f"it has no name in common with {ours.source}, so its classes may be others"
        hint = "spell the names alike, or give a names file with the classes of both"
        raise DarkcliError(message, hint=hint, file=other.source)
