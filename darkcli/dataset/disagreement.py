"""A picture may have labels in several files, such as a model's guesses beside the true XML."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from darkcli.common.progress import tracked
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.annotations import Annotation
from darkcli.dataset.classes import LEFT_OUT, Classes
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.finding import named_files, read_annotation
from darkcli.dataset.numbering import names_by_folder
from darkcli.dataset.records import Label, LabelledPicture
from darkcli.dataset.text_labels import read_text_labels
from darkcli.errors import DarkcliError, collecting_remarks
from darkcli.predict.boxes import to_corners
from darkcli.project.kinds import file_type
from darkcli.project.label_formats import label_format
from darkcli.project.label_paths import label_files
from darkcli.project.names import ClassNames
from darkcli.project.record import Project

_UNKNOWN = LEFT_OUT - 1  # the class of a name that is none of the classes
_SLACK, _SLACK_PIXELS = 0.005, 2  # converters round, and count pixels from 0 or from 1


def refuse_disagreement(
    pictures: Sequence[LabelledPicture],
    names: Names,
    project: Project,
    cocos: Mapping[str, str],
    exported: Mapping[str, Annotation],
) -> None:
    """Labels that were converted from the others agree with them, and are fine.

    `cocos` has COCO files by folders of pictures, and `exported` other tools' labels by picture.
    """
    classes, folder, opened = Classes(names), project.labels, {}

    @cache
    def names_in(home: str) -> Names:
        return names_by_folder(project, [home]).get(home, ClassNames()).names

    with collecting_remarks():  # of files that are not used
        for own, path in cocos.items():
            with suppress(DarkcliError):
                opened[own] = CocoFile(path)
        for picture in tracked(pictures, "comparing labels"):
            coco = opened.get(os.path.dirname(picture.path))
            annotation = exported.get(picture.path)
            for other in _other_labels(picture, classes, folder, coco, annotation, names_in):
                if not _agree(picture, other, classes.named):
                    files = str(picture.label_file), str(other.label_file)
                    raise _disagreement(picture.path, *files, folder)


def _other_labels(
    picture: LabelledPicture,
    classes: Classes,
    folder: str | None,
    coco: CocoFile | None,
    exported: Annotation | None,
    names_in: Callable[[str], Names],
) -> Iterator[LabelledPicture]:
    """A file that cannot be read as labels is some other program's."""

    def class_of(name: str | None) -> int:
        found = classes.find(name or "")
        return _UNKNOWN if found is None else found

    if picture.label_file is None:
        return
    for path in label_files(picture.path, folder):
        with suppress(DarkcliError):
            if os.path.abspath(path) == os.path.abspath(picture.label_file):
                continue
            if named_files([path]):
                yield read_annotation(path).labelled(picture.path, class_of, 0)
            else:  # a folder without names of its own goes by those of the other
                home, other_home = map(os.path.dirname, (path, picture.label_file))
                ids = dict(enumerate(map(class_of, names_in(home) or names_in(other_home))))
                labels, _ = read_text_labels(path, Classes(()))
                labels = [Label(ids.get(number, number), box) for number, box, *_ in labels]
                yield LabelledPicture.of(picture.path, path, labels)
    with suppress(DarkcliError):
        if exported and exported.file != picture.label_file:
            yield exported.labelled(picture.path, class_of, 0)
    with suppress(DarkcliError):
        if coco and (key := coco.images.key_of(picture.path)) is not None:
            other = coco.labelled(picture.path, key)
            rows = zip(other.class_ids, other.boxes, other.crowd)
            labels = [Label(class_of(coco.names[i]), box, crowd) for i, box, crowd in rows]
            yield LabelledPicture.of(picture.path, coco.path, labels)


def _agree(used: LabelledPicture, other: LabelledPicture, named: bool) -> bool:
    """A converter may leave out difficult objects, and classes that it was not asked for."""
    if np.isnan(used.boxes).any() or np.isnan(other.boxes).any():  # no size is known
        return bool(used.counted.sum() == other.counted.sum())
    slack = np.full(4, _SLACK)
    with suppress(DarkcliError):
        slack += _SLACK_PIXELS / np.tile(used.size, 2)
    corners = np.clip(to_corners(other.boxes), 0, 1)
    unknown, matched = other.class_ids == _UNKNOWN, np.zeros(len(corners), bool)
    rows = ~used.crowd  # which are regions to ignore
    for class_id, box in zip(used.class_ids[rows], np.clip(to_corners(used.boxes[rows]), 0, 1)):
        same = (abs(corners - box) <= slack).all(axis=1) & (unknown | (other.class_ids == class_id))
        if not same.any():
            return False
        matched |= same
    return bool((matched | ~other.counted | (unknown & named)).all())


def _disagreement(picture: str, used: str, other: str, folder: str | None) -> DarkcliError:
    def choice(path: str) -> str:
        if file_type(path) != "text" and label_format(path) not in ("VOC", "LabelMe"):
            return path
        same_kind = file_type(used) == file_type(other)
        return (os.path.dirname(path) or ".") if same_kind else os.path.splitext(path)[1].lower()

    hint = f"choose with {option('labels', choice(used))} or {option('labels', choice(other))}"
    if folder or choice(used) == choice(other):
        hint = "move one kind of them to another folder"
    return DarkcliError(f"{used} and {other} give it different labels", hint=hint, file=picture)
