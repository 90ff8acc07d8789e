"""Several data sets as one. Classes are matched by name, and splits by what they are for."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress

from darkcli.common.wording import listed, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.changing import boxes_by_class, class_name, renumber
from darkcli.dataset.classes import Classes
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note
from darkcli.project.names import ClassNames
from darkcli.project.record import Project
from darkcli.project.splits import SPLITS, split_called, split_of_source


def join(sources: Sequence[Dataset]) -> Dataset:
    """The first keeps its numbering, and further classes follow. Without names, numbers match.

    Pictures of no split go into train; or, if no source has splits, into one called `given`.
    """
    if len({source.has_boxes for source in sources}) > 1:
        raise DarkcliError("a classifier's pictures cannot be joined with a detector's")
    has_splits = any(role_of(own, source) for source in sources for own in source.splits)
    rest = "train" if has_splits else "given"
    names: Names = ()
    pictures: dict[str, list[LabelledPicture]] = defaultdict(list)
    for source in sources:
        names, ids = _matched(source.names, names)
        roles = [role_of(split, source) or rest for split in source.splits]
        for role, split in zip(roles, renumber(source, names, ids).splits):
            pictures[role] += split.pictures
        _say(source, ids, roles if has_splits else [])
    splits = [Split(role, once(pictures[role])) for role in (*SPLITS, "given") if role in pictures]
    projects = [source.project for source in sources]
    files = tuple(file for own in projects for file in own.names.files)
    paths = tuple(path for own in projects for path in own.sources)
    project = Project(source=paths, names=ClassNames(names, files))
    return Dataset(names, splits, sources[0].has_boxes, project)


def role_of(split: Split, source: Dataset) -> str | None:
    if split.name in SPLITS or not source.project.path:
        return split_called(split.name)
    return split_of_source(source.project.path)


def once(pictures: Iterable[LabelledPicture]) -> list[LabelledPicture]:
    """A file that comes several times keeps its first place, and has the boxes of all."""
    by_file: dict[str, LabelledPicture] = {}
    added = 0
    for picture in pictures:
        path = os.path.realpath(picture.path)
        first = by_file.setdefault(path, picture)
        if first.unlabelled:
            by_file[path] = picture
        elif first is not picture:
            by_file[path] = _with_boxes_of(first, picture)
            added += len(by_file[path].boxes) > len(first.boxes)
    if added:
        note(f"pictures that several sources label have the boxes of all: {added:,}")
    return list(by_file.values())


def _with_boxes_of(first: LabelledPicture, other: LabelledPicture) -> LabelledPicture:
    """Boxes of one class that differ by no more than rounding to pixels are the same."""
    same = (abs(other.boxes[:, None] - first.boxes) < 0.005).all(axis=2)
    new = ~(same & (other.class_ids[:, None] == first.class_ids)).any(axis=1)
    return first.with_labels([*first.labels, *compress(other.labels, new)])


def _matched(own: Names, names: Names) -> tuple[Names, list[int]]:
    """The `names` with any that only `own` has, and the place of each of `own` among them."""
    if not (any(own) and any(names)) or own == names:
        return max(names, own, key=lambda these: (any(these), len(these))), list(range(len(own)))
    own = tuple(class_name(own, class_id) for class_id in range(len(own)))
    known = Classes(names)
    names += tuple(dict.fromkeys(name for name in own if known.find(name or "") is None))
    classes = Classes(names)
    return names, [classes.by_name(name or "") for name in own]


def _say(source: Dataset, ids: Sequence[int], roles: Sequence[str]) -> None:
    boxes = boxes_by_class(source)
    pictures = plural(len(source.pictures), "picture")
    message = f"{listed(source.project.sources, limit=2)} gives {pictures}"
    message += f" to {listed(roles)}" if roles else ""
    message += f", with {plural(boxes.total(), 'box', 'boxes')}"
    if renumbered := sum(count for class_id, count in boxes.items() if ids[class_id] != class_id):
        message += f", of which {renumbered:,} were renumbered by name"
    note(message)
