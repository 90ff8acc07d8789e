"""What a model was trained on, as far as the files around the scored pictures tell."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from darkcli.dataset.call import Call
from darkcli.dataset.duplicates import find_originals
from darkcli.dataset.reading import ModelClasses, dataset_for, splits_of
from darkcli.dataset.records import Dataset, Split
from darkcli.dataset.thumbnails import read_thumbnails
from darkcli.errors import DarkcliError, collecting_remarks, note
from darkcli.project.data_file import DataFile
from darkcli.project.record import Project
from darkcli.project.splits import split_of_source, split_twins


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
        """For each, whether it is a training picture or a copy of one. A note gives the cure."""
        found = list(self._found())
        trained = {os.path.abspath(path) for _, _, paths in found for path in paths}
        scored = [os.path.abspath(path) for path in pictures]
        leaked = trained.intersection(scored)
        if trained and (others := set(scored) - leaked):
            leaked.update(find_originals(read_thumbnails(trained | others), others, trained))
        if leaked:
            self._note_cure(found[0][0])
        return [path in leaked for path in scored]

    @property
    def _project(self) -> Project:
        return self.source.project if isinstance(self.source, Dataset) else self.source

    def _note_cure(self, trained: Project | Dataset) -> None:
        """Only for a detector's pictures that `dataset` will take for the same splits."""
        project = self._project
        if not project.path or (self.model and not self.model.network.finds_boxes):
            return
        sources = [project.path]
        if isinstance(trained, Project) and trained.path and trained.path != project.path:
            if project.labels or split_of_source(project.path) in (None, "train"):
                return
            as_given = os.path.abspath if os.path.isabs(project.path) else os.path.relpath
            sources.insert(0, as_given(trained.path))
        names = project.names_source or self._lacking_names()
        options = {"names": names, "labels": project.labels, "negatives": project.negatives}
        call = Call(sources, None, options).writing()
        note(f"some scored pictures were trained on; {call} moves them to train", topic="leaks")

    def _lacking_names(self) -> Path | None:
        """The model's, for labels that have none of their own."""
        with suppress(DarkcliError), collecting_remarks():
            if self._project.names.named or any(dataset_for(None, self.source).names):
                return None
        return self.model.names_path if self.model else None

    def _found(self) -> Iterator[tuple[Project | Dataset, str, list[str]]]:
        """Each source that has training pictures, the name of that split, and their paths."""
        source, project = self.source, self._project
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
