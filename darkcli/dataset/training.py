"""What a model was trained on, as far as the files around the scored pictures tell."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from darkcli.common.wording import either
from darkcli.dataset.duplicates import find_originals
from darkcli.dataset.reading import ModelClasses, dataset_for, splits_of
from darkcli.dataset.records import Dataset, Split
from darkcli.dataset.thumbnails import read_thumbnails
from darkcli.errors import DarkcliError, collecting_remarks, note
from darkcli.project.data_file import DataFile
from darkcli.project.new_paths import new_folder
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

    def _note_cure(self, trained: Project | Dataset) -> None:
        """Only for a detector's project that has both splits, as `dataset` then reads the same."""
        project = self.source.project if isinstance(self.source, Dataset) else self.source
        is_detector = self.model is None or self.model.network.finds_boxes
        if trained is self.source and project.path and is_detector:
            copy = new_folder(project.path, "clean")
            call = either(
                shell=f"`{shlex.join(['darkcli', 'dataset', project.path, '-o', copy])}`",
                python=f"darkcli.inspect_dataset({project.path!r}, output={copy!r})",
            )
            note(f"some scored pictures were trained on; {call} moves them to train", topic="leaks")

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
