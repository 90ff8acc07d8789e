"""Going through a project's lists, and making one finding of a fault that many files have."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from darkcli.common.progress import tracked
from darkcli.common.wording import plural
from darkcli.darknet.findings import Finding, Rule
from darkcli.dataset.classes import Classes
from darkcli.errors import DarkcliError
from darkcli.project.data_file import PATH_KEYS, as_meant, working_directory
from darkcli.project.label_paths import label_path
from darkcli.project.lists import ListPaths
from darkcli.tools.check.labelled.label_file import LabelFile
from darkcli.tools.check.labelled.list_file import (
    Expectations,
    Listed,
    ListFile,
    Original,
    PictureFile,
    TooLarge,
    expectations_of,
    look_at,
    read_label,
    read_list,
)
from darkcli.tools.check.records import Diagnostic, Place
from darkcli.tools.check.registry import Unreadable, diagnose, find
from darkcli.tools.check.rules.data import DataSubject

_GROUPS = ("P", "A", "C")
MAX_PLACES = 1000  # that are kept of each fault


@dataclass
class ListCounts:
    """What Darknet gets from one list."""

    pictures: int = 0
    spoilt: int = 0  # pictures whose labels are wholly or partly out of its reach
    examples: Counter[int] = field(default_factory=Counter)  # of each class
    folders: dict[str, set[int]] = field(default_factory=dict)  # of labels, and their classes


class DataSet(NamedTuple):
    """What the rules about the whole are given."""

    subject: DataSubject
    expected: Expectations
    counts_by_list: dict[str, ListCounts]  # by the key of each list
    one_list: bool  # for both training and validation
    prefixes: tuple[str, ...] = ("C1",)


class Outcome(NamedTuple):
    diagnostics: list[Diagnostic]
    pictures: int


class Surveyor:
    """Follows .data files, and does so once for all the cfgs that ask the same of one."""

    def __init__(self, codes: Collection[str]) -> None:
        self._codes = {code for code in codes if code.startswith(_GROUPS)}
        self._done: dict[tuple[Expectations, Path], Outcome] = {}

    def follow(self, subject: DataSubject) -> Outcome:
        if not self._codes:
            return Outcome([], 0)
        expected = expectations_of(subject)
        key = expected, subject.data.start
        if key not in self._done:
            self._done[key] = _Survey(subject, expected, self._codes).run()
        return self._done[key]


class _Survey:
    def __init__(
        self, subject: DataSubject, expected: Expectations, codes: Collection[str]
    ) -> None:
        self._subject, self._expected = subject, expected
        self._classes = Classes(expected.names if expected.classifier else ())
        self._class_ids: dict[str, list[int]] = {}  # Darknet trains every class of one name
        for class_id, name in enumerate(expected.names):
            self._class_ids.setdefault(name, []).append(class_id)
        self._tally = Tally()
        self._originals: dict[tuple[bool, int], Original] = {}
        self._moved_labels: set[str | None] = set()
        self._reads_boxes = any(code.startswith(("A", "C1")) for code in codes)
        self._seeks_duplicates = "C001" in codes

    def run(self) -> Outcome:
        paths = {key: self._subject.meant(key) for key in ("train", "valid")}
        lists = {key: path for key, path in paths.items() if path and os.path.isfile(path)}
        one_list = len(lists) == 2 and os.path.samefile(*lists.values())
        if one_list:
            del lists["valid"]
        found, counts_by_list, opened = [], {}, {}
        for key, path in lists.items():
            try:
                list_file = read_list(path, self._expected, training=key == "train")
            except DarkcliError as error:
                found += diagnose(find(Unreadable(error, "P")), str(path))
            else:
                opened[key] = list_file, ListPaths(self._start_for(list_file), path)
        if self._seeks_duplicates and opened:
            from darkcli.tools.check.labelled.copies import listed_originals  # loads NumPy

            self._originals = listed_originals(list(opened.values()))
        for key, (list_file, where) in opened.items():
            for by, finding in find(list_file):
                self._tally.add(by, finding, list_file.file, list_file.source)
            counts_by_list[key] = self._go_through(list_file, where)
        whole = DataSet(self._subject, self._expected, counts_by_list, one_list)
        document = self._subject.data.document
        found += self._tally.diagnostics()
        found += diagnose(find(whole), document.file, document.source)
        return Outcome(found, sum(counts.pictures for counts in counts_by_list.values()))

    def _go_through(self, list_file: ListFile, where: ListPaths) -> ListCounts:
        counts = ListCounts()
        first_lines: dict[str, int] = {}
        for line, path in enumerate(tracked(list_file.paths, f"checking {list_file.file}"), 1):
            if not path:
                continue
            listed = self._listed(list_file, where, line, path)
            counts.pictures += 1
            key = os.path.normpath(listed.label or path)
            if not listed.picture or listed.is_other_file:
                counts.spoilt += 1
                self._examine_moved(listed)
            elif (first := first_lines.setdefault(key, line)) != line:
                listed.earlier = first
            else:
                self._examine(listed, counts)
            for by, finding in find(listed):
                self._tally.add(by, finding, list_file.file, list_file.source)
        return counts

    def _listed(self, list_file: ListFile, where: ListPaths, line: int, path: str) -> Listed:
        expected = self._expected
        label = label_path(path, expected.fork) if expected.detector else None
        names = (expected.names[first] for first in self._classes.in_path(path))
        classes = sorted(class_id for name in names for class_id in self._class_ids[name])
        return Listed(list_file, where, line, path, look_at(where.opened(path)), label, classes)

    def _examine(self, listed: Listed, counts: ListCounts) -> None:
        """A picture that exists, and that its list has not had before."""
        picture = listed.picture if isinstance(listed.picture, PictureFile) else None
        if picture:
            listed.original = self._originals.get((listed.list_file.training, listed.line))
        if not self._expected.detector:
            counts.examples.update(listed.classes_in_path)
            return
        labels = self._labels_of(listed, picture)
        if labels is None or labels.misread:
            counts.spoilt += 1
        if labels:
            counts.examples.update(box.class_id for box in labels.boxes)
            folder = os.path.dirname(os.path.normpath(listed.where.opened(listed.label or "")))
            counts.folders.setdefault(folder, set()).update(box.class_id for box in labels.boxes)
            self._judge(labels, listed)

    def _examine_moved(self, stale: Listed) -> None:
        """A leak, and its labels' faults, would otherwise show only once the list is corrected."""
        if stale.picture or not (moved := stale.where.moved_picture(stale.path)):
            return
        stale.original = self._originals.get((stale.list_file.training, stale.line))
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
        return LabelFile(data, self._expected, listed.list_file.training, size)

    def _start_for(self, list_file: ListFile) -> Path:
        """A .data file whose paths are all absolute leaves it to the list to show the folder."""
        subject = self._subject
        entries = [entry for key, entry in subject.data.entries.items() if key in PATH_KEYS]
        paths = list(filter(None, list_file.paths[:20]))
        if all(map(os.path.isabs, paths)) or not all(os.path.isabs(as_meant(e)) for e in entries):
            return subject.data.start
        cfg = subject.cfg.document.path if subject.cfg else None
        return working_directory(Path(list_file.file), paths, cfg)


@dataclass
class _Fault:
    shown: Diagnostic  # the first of those that lose the most boxes
    most_lost: int
    places: list[Place] = field(default_factory=list)
    count: int = 0
    files: int = 0
    last_file: str = ""
    lost: int = 0


class Tally:
    """Findings of one rule that have the same cure are the same fault."""

    def __init__(self) -> None:
        self._faults: dict[object, _Fault] = {}

    def add(
        self,
        by: Rule,
        found: Finding,
        file: str,
        source: Callable[[int | None], str],
        lost: int = 0,
    ) -> None:
        """`lost` is the number of boxes that it costs."""
        key = by.code, found.severity, found.hint, found.copy
        fault = self._faults.get(key)
        if fault is None or lost > fault.most_lost:
            (shown,) = diagnose([(by, found)], file, source)
            fault = self._faults.setdefault(key, _Fault(shown, lost))
            fault.shown, fault.most_lost = shown, lost
        fault.count += 1
        fault.lost += lost
        if file != fault.last_file:
            fault.files, fault.last_file = fault.files + 1, file
        if len(fault.places) < MAX_PLACES:
            fault.places.append(Place(file, found.line))

    def diagnostics(self) -> list[Diagnostic]:
        return [_summed_up(fault) for fault in self._faults.values()]


def _summed_up(fault: _Fault) -> Diagnostic:
    shown = fault.shown
    if fault.count == 1:
        return shown
    total = f"{fault.files:,} files"
    if fault.count > fault.files:
        total = f"{fault.count:,} lines" + (f" in {total}" if fault.files > 1 else "")
    total += " have this fault"
    if fault.lost:
        total += f", and lose {plural(fault.lost, 'box', 'boxes')}"
    others = tuple(place for place in fault.places if place != Place(shown.file, shown.line))
    return replace(shown, message=f"{shown.message} ({total})", count=fault.count, others=others)
