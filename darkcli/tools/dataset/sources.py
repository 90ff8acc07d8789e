"""Which of the given paths are data sets of their own, and reading each by its own names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from darkcli.common.files import PathLike, path_of
from darkcli.common.wording import listed, option
from darkcli.dataset.changing import boxes_by_class
from darkcli.dataset.joining import role_of
from darkcli.dataset.reading import ModelClasses, dataset_for
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import file_type
from darkcli.project.record import DatasetSource, Project


def sort_sources(
    dataset: DatasetSource | Dataset, names: PathLike | None
) -> tuple[list[DatasetSource | Dataset], PathLike | None]:
    """The sources, and the file with the names of all. Single pictures make one source together."""
    if isinstance(dataset, str | bytes) or not isinstance(dataset, Iterable):
        return [dataset], names
    items: list[Any] = list(dataset)
    paths = list(dict.fromkeys(filter(None, map(path_of, items))))
    if not items or not all(map(path_of, items)):
        return items or [[]], names
    if data := _gives_only_names(paths):
        paths.remove(data)
        names = names or data
        if any(os.path.isdir(path) or file_type(path) == "json" for path in paths):
            note(f"{data} gives only the names; put it first, and its pictures are joined too")
    pictures = [path for path in paths if file_type(path) == "picture"]
    if len(pictures) < 2:
        return [*paths], names
    return [*(path for path in paths if file_type(path) != "picture"), pictures], names


def _gives_only_names(paths: Sequence[str]) -> str | None:
    """A single .data file does, after other pictures, or beside just lists and picture files."""
    data = [path for path in paths if file_type(path) == "data"]
    others = [path for path in paths if path not in data]
    if len(data) != 1 or not others or "yaml" in map(file_type, others):
        return None
    is_whole = any(os.path.isdir(path) or file_type(path) == "json" for path in others)
    return None if is_whole and paths[0] in data else data[0]


def read_sources(model: ModelClasses | None, sources: Sequence[Project | Dataset]) -> list[Dataset]:
    """Labels without names cannot be matched to others, unless they belong to the same project."""
    found = [dataset_for(model, source) for source in sources]
    named = [own for own in found if any(own.names)]
    if not named:
        if not model:
            note("no source names its classes, so they are joined by their numbers")
        return found
    first = named[0].project
    is_added_to = first is found[0].project and first.data is not None
    are_splits = all(len(own.splits) == 1 and role_of(own.splits[0], own) for own in found)
    are_alike = all(own.names == named[0].names for own in named)
    for place, own in enumerate(found):
        if any(own.names) or not boxes_by_class(own):
            continue
        file = next(map(path_of, first.names.files), None)
        title = listed(own.project.sources, limit=2)
        if own.project.data or not (are_alike and (is_added_to or are_splits)):
            hint = "put its names, one on each line, into a classes.txt among its labels"
            hint += f"; or add {option('names', file)}, if that numbers them too" if file else ""
            message = "its classes have no names, so they cannot be matched with the others'"
            raise DarkcliError(message, hint=hint, file=title)
        note(f"{title} has no names, so it goes by those of {listed(first.sources, limit=2)}")
        names = first.names._replace(names=named[0].names)
        found[place] = dataset_for(model, replace(own.project, names=names))
    if is_added_to and all(_is_folder_of(own, found[0]) for own in found[1:]):
        note(f"{first.path} has these pictures already, so it gives only the names")
        return found[1:]
    return found


def _is_folder_of(part: Dataset, whole: Dataset) -> bool:
    ours, theirs = ({os.path.realpath(p.path) for p in own.pictures} for own in (part, whole))
    return os.path.isdir(part.project.path or "") and ours <= theirs
