"""Labelling a set of pictures whose labels may be of several kinds at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from darkcli.common.wording import listed
from darkcli.dataset.annotations import Annotation
from darkcli.dataset.coco import coco_files
from darkcli.dataset.disagreement import refuse_disagreement
from darkcli.dataset.finding import Finder, Pairs, named_files, read_annotation
from darkcli.dataset.labelling import from_annotations, from_coco_files, from_text, read_each
from darkcli.dataset.numbering import class_maps
from darkcli.dataset.records import LabelledPicture
from darkcli.errors import DarkcliError, collecting_remarks, note
from darkcli.project.data_file import DataFile
from darkcli.project.label_paths import LABEL_ENDINGS, label_file
from darkcli.project.names import ClassNames
from darkcli.project.record import Project
from darkcli.project.splits import list_of


def from_files(
    finder: Finder,
    known: ClassNames,
    pictures: Sequence[str],
    others: Iterable[str],
    difficult: Mapping[str, str | None],
    may_leave_out: bool,
) -> tuple[ClassNames, list[LabelledPicture]]:
    """From each picture's own file, or else from exports or COCO files that lie with them.

    `others` are the pictures of the splits that were not asked for.
    """
    project, pairs = finder.project, finder.own_files(pictures)
    files = [file for _, file in pairs if file]
    cocos = {} if project.labels or finder.export else coco_files(pictures)
    exported = _exported(finder, pictures, has_labels=bool(files or cocos))
    if cocos and not files and not exported:
        names, labelled = from_coco_files(pictures, cocos, known.names, may_leave_out)
        return known._replace(names=names), labelled
    named = named_files(files)
    numbered = [file for file in files if not (known.named and file in named)]
    folders = list(dict.fromkeys(map(os.path.dirname, numbered)))
    known, maps = class_maps(project, known, folders, may_leave_out)
    annotations = _annotations(pairs, named, exported)
    if annotations and not named.issuperset(files):  # a click in labelImg changes what it saves
        example = next(iter(annotations.values())).file
        if not known.named:
            message = "it names its classes, while other label files number them"
            raise DarkcliError(message, hint="give the names file too", file=example)
        note(f"some labels are in a format that Darknet does not read, such as {example}")
    exports = dict.fromkeys(own.file for own in annotations.values() if own.file not in named)
    if exports and not finder.export:
        note(f"using the labels in {listed(list(exports))}")

    names, found = known.names, list[LabelledPicture]()
    if annotations:
        names, found = from_annotations(
            annotations, names, lambda: _annotations_of(finder, list(others)), may_leave_out
        )
    rest = [pair for pair in pairs if pair[0] not in annotations]
    names, of_text = from_text(rest, names, maps, difficult)
    by_path = {own.path: own for own in [*found, *of_text]}
    labelled = [by_path[picture] for picture in pictures]
    if not (project.data or finder.export):  # for a .data file, Darknet's reading holds
        if project.labels not in LABEL_ENDINGS:
            refuse_disagreement(labelled, names, project, cocos, exported)
        if cocos and any(names) and (bare := [own.path for own in labelled if own.unlabelled]):
            listed_too = iter(from_coco_files(bare, cocos, names, may_leave_out)[1])
            labelled = [next(listed_too) if own.unlabelled else own for own in labelled]
    return known._replace(names=names), labelled


def _exported(finder: Finder, pictures: Sequence[str], has_labels: bool) -> dict[str, Annotation]:
    """Beside other labels, an export that cannot be read is no matter."""
    if not has_labels:
        return finder.exported(pictures)
    with suppress(DarkcliError), collecting_remarks():
        return {} if finder.project.data else finder.exported(pictures)
    return {}


def _annotations(
    pairs: Pairs, named: set[str], exported: Mapping[str, Annotation]
) -> dict[str, Annotation]:
    """By picture. Its own file comes before an export."""
    files = {picture: file for picture, file in pairs if file and file in named}
    found = dict(zip(files, read_each(list(files.values()), read_annotation)))
    return found | {own: exported[own] for own, file in pairs if not file and own in exported}


def _annotations_of(finder: Finder, pictures: Sequence[str]) -> Iterable[Annotation]:
    """Of other splits, since a class that only they have still takes its place in the order."""
    if not pictures:
        return []
    with collecting_remarks():
        pairs = finder.own_files(pictures)
        files = [file for _, file in pairs if file]
        exported = _exported(finder, pictures, has_labels=bool(files))
        return _annotations(pairs, named_files(files), exported).values()


def difficult_files(
    project: Project, data: DataFile | None, splits: dict[str, list[str]]
) -> dict[str, str | None]:
    """`difficult=` lists, line for line with `valid=`, pictures whose labels are those objects."""
    if not data or "difficult" not in data.entries or (project.data and "valid" not in splits):
        return {}
    try:
        valid = splits["valid"] if project.data else list_of(data, "valid")
        twins = list_of(data, "difficult")
    except DarkcliError:
        if project.data:
            raise
        return {}  # the file was given for its names, and its lists are not here
    if len(twins) != len(valid):
        message = f"difficult= lists {len(twins)} pictures, but valid= lists {len(valid)}"
        raise DarkcliError(message, file=data.path, line=data.entries["difficult"].line)
    twin_of = dict(zip(map(os.path.abspath, valid), twins))
    pairs = ((own, twin_of.get(os.path.abspath(own))) for split in splits.values() for own in split)
    return {own: label_file(twin, ".txt") for own, twin in pairs if twin}
