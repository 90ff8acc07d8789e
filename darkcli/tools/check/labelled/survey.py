"""Going through a project's lists, one picture at a time."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from darkcli.common.progress import tracked
from darkcli.errors import DarkcliError
from darkcli.project.label_paths import label_path
from darkcli.project.project_paths import working_directory
from darkcli.tools.check.labelled.demands import Demands, demands_of
from darkcli.tools.check.labelled.label_file import LabelFile
from darkcli.tools.check.labelled.list_file import (
    Listed,
    ListFile,
    NotList,
    TooLarge,
    read_label,
    read_list,
)
from darkcli.tools.check.labelled.picture_file import PictureFile, Twins, look_at
from darkcli.tools.check.labelled.tally import Tally
from darkcli.tools.check.labelled.whereabouts import Whereabouts
from darkcli.tools.check.project import PATH_KEYS, Project, as_meant
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import diagnose, find

_GROUPS = ("P", "A", "C")


@dataclass
class Census:
    """What Darknet gets from one list."""

    pictures: int = 0
    spoilt: int = 0  # pictures whose labels are wholly or partly out of its reach
    examples: Counter[int] = field(default_factory=Counter)  # of each class


class DataSet(NamedTuple):
    """What the rules about the whole are given."""

    project: Project
    demands: Demands
    censuses: dict[str, Census]  # by the key of each list
    one_list: bool  # for both training and validation
    prefixes: tuple[str, ...] = ("C1",)


class Outcome(NamedTuple):
    diagnostics: list[Diagnostic]
    pictures: int


class Surveyor:
    """Follows .data files, and does so once for all the cfgs that ask the same of one."""

    def __init__(self, codes: Collection[str]) -> None:
        self._codes = {code for code in codes if code.startswith(_GROUPS)}
        self._done: dict[tuple[Demands, Path], Outcome] = {}

    def follow(self, project: Project) -> Outcome:
        if not self._codes:
            return Outcome([], 0)
        demands = demands_of(project)
        key = demands, project.start
        if key not in self._done:
            self._done[key] = _Survey(project, demands, self._codes).run()
        return self._done[key]


class _Survey:
    def __init__(self, project: Project, demands: Demands, codes: Collection[str]) -> None:
        self._project, self._demands = project, demands
        self._tally = Tally()
        self._twins = Twins[tuple[ListFile, int]]()
        self._moved_labels: set[str | None] = set()
        self._reads_boxes = any(code.startswith(("A", "C1")) for code in codes)
        self._seeks_twins = any(code.startswith("C0") for code in codes)

    def run(self) -> Outcome:
        paths = {key: self._project.meant(key) for key in ("train", "valid")}
        lists = {key: path for key, path in paths.items() if path and os.path.isfile(path)}
        one_list = len(lists) == 2 and os.path.samefile(*lists.values())
        if one_list:
            del lists["valid"]
        found, censuses = [], {}
        for key, path in lists.items():
            try:
                list_file = read_list(path, self._demands, training=key == "train")
            except DarkcliError as error:
                found += diagnose(find(NotList(error)), str(path))
                continue
            for by, finding in find(list_file):
                self._tally.add(by, finding, list_file.file, list_file.source)
            censuses[key] = self._go_through(list_file)
        whole = DataSet(self._project, self._demands, censuses, one_list)
        document = self._project.document
        found += self._tally.diagnostics()
        found += diagnose(find(whole), document.file, document.source)
        return Outcome(found, sum(census.pictures for census in censuses.values()))

    def _go_through(self, list_file: ListFile) -> Census:
        census, where = Census(), Whereabouts(self._start_for(list_file), Path(list_file.file))
        first_lines: dict[str, int] = {}
        for line, path in enumerate(tracked(list_file.paths, f"checking {list_file.file}"), 1):
            if not path:
                continue
            listed = self._listed(list_file, where, line, path)
            census.pictures += 1
            key = os.path.normpath(listed.label or path)
            if not listed.picture or listed.is_other_file:
                census.spoilt += 1
                self._examine_moved(listed)
            elif (first := first_lines.setdefault(key, line)) != line:
                listed.earlier = first
            else:
                self._examine(listed, census)
            for by, finding in find(listed):
                self._tally.add(by, finding, list_file.file, list_file.source)
        return census

    def _listed(self, list_file: ListFile, where: Whereabouts, line: int, path: str) -> Listed:
        demands = self._demands
        label = label_path(path, demands.fork) if demands.detector else None
        names = demands.names if demands.classifier else ()
        classes = [i for i, name in enumerate(names) if name and name in path]
        return Listed(list_file, where, line, path, look_at(where.opened(path)), label, classes)

    def _examine(self, listed: Listed, census: Census) -> None:
        """A picture that exists, and that its list has not had before."""
        picture = listed.picture if isinstance(listed.picture, PictureFile) else None
        if picture and self._seeks_twins:
            path, place = listed.where.opened(listed.path), (listed.list_file, listed.line)
            listed.twin = self._twins.earlier(path, picture.fingerprint, place)
        if not self._demands.detector:
            census.examples.update(listed.classes_in_path)
            return
        labels = self._labels_of(listed, picture)
        if labels is None or labels.misread:
            census.spoilt += 1
        if labels:
            census.examples.update(box.class_id for box in labels.boxes)
            self._judge(labels, listed)

    def _examine_moved(self, stale: Listed) -> None:
        """Its labels' faults would otherwise show only once the list has been mended."""
        if stale.picture or not (moved := stale.where.moved_picture(stale.path)):
            return
        listed = self._listed(stale.list_file, stale.where, stale.line, moved)
        if listed.label in self._moved_labels:
            return
        self._moved_labels.add(listed.label)
        picture = listed.picture if isinstance(listed.picture, PictureFile) else None
        if labels := self._labels_of(listed, picture):
            self._judge(labels, listed)

    def _judge(self, labels: LabelFile, listed: Listed) -> None:
        assert listed.label
        for by, finding in find(labels):
            file = os.path.normpath(listed.where.opened(listed.label))
            self._tally.add(by, finding, file, labels.source, labels.lost_to(by.code, finding))

    def _labels_of(self, listed: Listed, picture: PictureFile | None) -> LabelFile | None:
        if listed.label is None:
            return None
        try:
            data = read_label(listed.where.opened(listed.label))
        except (OSError, TooLarge) as error:
            listed.label_error = error
            return None
        if not self._reads_boxes:
            return None
        size = picture.size if picture else None
        return LabelFile(data, self._demands, listed.list_file.training, size)

    def _start_for(self, list_file: ListFile) -> Path:
        """A .data file whose paths are all absolute leaves it to the list to show the folder."""
        project = self._project
        entries = [entry for key, entry in project.data.entries.items() if key in PATH_KEYS]
        if not all(os.path.isabs(as_meant(entry)) for entry in entries):
            return project.start
        cfg = project.cfg.document.path if project.cfg else None
        return working_directory(Path(list_file.file), list_file.paths[:20], cfg)
