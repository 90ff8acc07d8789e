"""What a model was trained on, as far as the files around the scored pictures tell."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from darkcli.dataset.reading import ModelClasses, dataset_for, splits_of
from darkcli.dataset.records import Dataset, Split, digest_of
from darkcli.errors import DarkcliError, collecting_remarks
from darkcli.project.data_file import DataFile
from darkcli.project.record import Project
from darkcli.project.splits import split_twins


@dataclass
class Training:
    """A model often comes without these pictures, so their faults are passed over in silence."""

    model: ModelClasses | None
    source: Project | Dataset  # of the scored pictures
    data: DataFile | None  # the source's .data file, or one that was given beside it

    @cached_property
    def split(self) -> Split | None:
        """With its labels, if it has any that can be read."""
        for source, name, _ in self._found():
            with suppress(DarkcliError), collecting_remarks():
                (split,) = dataset_for(self.model, source, split=name).splits
                has_objects = any(own.counted.any() for own in split.pictures)
                return Split("train", split.pictures) if has_objects else None
        return None

    def holds(self, pictures: Sequence[str]) -> list[bool]:
        """For each, whether a training picture has the same bytes. Few files have to be read."""
        trained = {os.path.abspath(path) for _, _, paths in self._found() for path in paths}
        sizes = {path: _size(path) for path in map(os.path.abspath, pictures)}
        wanted = {size for path, size in sizes.items() if size and path not in trained}
        alike = {path: size for path in trained if (size := _size(path)) in wanted}
        digests, shared = set(map(digest_of, alike)) - {b""}, set(alike.values())
        return [
            path in trained or (sizes[path] in shared and digest_of(path) in digests)
            for path in map(os.path.abspath, pictures)
        ]

    def _found(self) -> Iterator[tuple[Project | Dataset, str, list[str]]]:
        """Each source that has training pictures, the name of that split, and their paths."""
        source = self.source
        project = source.project if isinstance(source, Dataset) else source
        if isinstance(source, Dataset):
            for split in (split for split in source.splits if split.name == "train"):
                yield source, split.name, [picture.path for picture in split.pictures]
        projects = [project]
        if self.data and not project.data:
            given = replace(project, source=str(self.data.path), data=self.data, labels=None)
            projects.insert(0, given)
        twins = split_twins(project.path, "train") if project.path and not self.data else []
        for own in [*projects, *(replace(project, source=twin, labels=None) for twin in twins)]:
            found = None
            with suppress(DarkcliError), collecting_remarks():
                splits = splits_of(own)
                name = next(iter(splits)) if own.source in twins else "train"
                found = (own, name, splits[name]()) if name in splits else None
            if found:
                yield found


def _size(path: str) -> int:
    with suppress(OSError, ValueError):
        return os.stat(path).st_size
    return 0
