"""Applying a file of fixes to a data set: all of its rows, or none."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from darkcli.common.files import PathLike
from darkcli.common.paths import ByEnding
from darkcli.common.wording import listed, numbered, option, short
from darkcli.dataset.classes import Classes, LabelError
from darkcli.dataset.fixes_file import (
    ACTIONS,
    Fix,
    box_text,
    checksum_of,
    class_names,
    read_fixes,
    spelt,
)
from darkcli.dataset.records import Dataset, Label, LabelledPicture
from darkcli.errors import DarkcliError
from darkcli.predict.boxes import clipped, overlap
from darkcli.tensor import Array

_ROUNDING = 1e-4  # by which a box may differ from its row, and still be the same label
_SAME_OBJECT, _SAME_BOX = 0.5, 0.7  # IoUs over which two labels of one class, or of any, clash


def apply_fixes(dataset: Dataset, path: PathLike) -> tuple[Dataset, dict[str, int]]:
    """A copy with every row applied, and how many rows had each of `ACTIONS`.

    The classes must still have the names that the labels gave them. One bad row stops it all.
    """
    if not dataset.has_boxes:
        raise DarkcliError("fixes are for a detector's labels", file=path)
    fixes, classes = read_fixes(path), Classes(class_names(dataset.names))
    entries = defaultdict(list)  # a picture may be listed twice
    for picture in dataset.pictures:
        entries[os.path.abspath(picture.path)].append(picture)
    finder = _PictureFinder(entries)
    edits: dict[LabelledPicture, Edits] = {}
    errors = {}
    for number, fix in fixes.items():
        try:
            for picture in dict.fromkeys(entries[finder.find(fix)]):
                edits[picture] = edits.get(picture) or Edits(picture, classes)
                edits[picture].apply(fix, number)
        except LabelError as error:
            errors[number] = error
    if errors:
        first, *others = errors
        hint = errors[first].hint or "delete the row, or have the fixes proposed again"
        if not any(dataset.names) and not fixes[first].name.startswith("class_"):
            hint = f"these labels have no names, so give the model's with {option('names')}"
        hint += f"; {numbered('row', others)} cannot be applied either" if others else ""
        raise DarkcliError(f"row {first}: {errors[first].message}", hint=hint, file=path)
    fixed = dataset.with_each(lambda own: edits[own].result() if own in edits else own)
    counts = {action: sum(fix.action == action for fix in fixes.values()) for action in ACTIONS}
    return fixed, counts


class _PictureFinder:
    """By name and checksum, so that folders may move; of copies, by the end of the path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._checksum = cache(checksum_of)
        self._by_name = defaultdict(list)
        for path in paths:
            self._by_name[_parts(path)[-1]].append(path)

    def find(self, fix: Fix) -> str:
        parts = _parts(fix.picture)
        paths = namesakes = self._by_name[parts[-1]]
        if fix.checksum:
            paths = [path for path in paths if self._checksum(path) == fix.checksum]
        else:  # then the folder must agree too
            paths = [path for path in paths if _parts(path)[-len(parts[-2:]) :] == parts[-2:]]
        if namesakes and fix.checksum and not paths:
            hint = "if it was only saved again, empty the row's checksum"
            raise LabelError(f"{fix.picture} has changed, or is not in the data set", hint)
        _, paths = ByEnding((_parts(path), path) for path in paths).closest(parts)
        if not paths:
            raise LabelError(f'"{short(fix.picture, 200)}" is not among the pictures')
        if len(paths) > 1:
            hint = "write more of its path into the row"
            raise LabelError(f"{fix.picture} could be {listed(paths, 'or')}", hint)
        return paths[0]


def _parts(path: str) -> list[str]:
    return re.split(r"[/\\]", spelt(os.path.normpath(path)))


class Edits:
    """The fixes of one picture. Each is held against the old labels, so any may be left out."""

    def __init__(self, picture: LabelledPicture, classes: Classes) -> None:
        self._picture, self._classes = picture, classes
        self._fixes: dict[int, tuple[Fix, int]] = {}  # with its row, by the place of the label
        self._staying: dict[int, int] = {}  # the row of a drop, by the label that it repeats
        # The old labels, and then the new ones, with the row that gave each.
        self._class_ids = np.array(
            [classes.by_name(classes.names[i] or "") for i in picture.class_ids]
        )
        self._boxes = clipped(picture.boxes)
        self._rows = [0] * len(picture.boxes)

    def apply(self, fix: Fix, row: int) -> None:
        """Raises a `LabelError`, and changes nothing, if the labels or other rows forbid it."""
        class_id, box = self._classes.by_name(fix.name), clipped(np.array([fix.box]))
        place = len(self._boxes)
        if fix.old_box:
            places = self._find(fix.old_name or "", fix.old_box)
            taken = {own: row for own, (_, row) in self._fixes.items() if own in places}
            if fix.action == "drop":
                taken |= {own: self._staying[own] for own in places if own in self._staying}
            if len(taken) == len(places):
                raise _conflict(min(taken.values()))
            free = [own for own in places if own not in taken]
            place = free[-1] if fix.action == "drop" else free[0]  # of equals, the first stays
        if fix.action == "drop":
            self._staying[self._twin(fix, place)] = row
        else:
            self._refuse_clash(class_id, box, place)
            self._class_ids = np.append(self._class_ids, class_id)
            self._boxes = np.vstack([self._boxes, box])
            self._rows.append(row)
        self._fixes[place] = fix, row

    def _find(self, name: str, box: list[float]) -> list[int]:
        """The places of the old labels that are this one."""
        same = (abs(self._boxes - clipped(np.array(box))) <= _ROUNDING).all(axis=1)
        same &= self._class_ids == self._classes.by_name(name)
        if not (places := np.flatnonzero(same[: len(self._picture.boxes)]).tolist()):
            label = f"the label {short(name)} at {box_text(box)}"
            raise LabelError(f"{label} of {self._picture.path} has changed since, or is gone")
        return list(places)

    def _twin(self, fix: Fix, place: int) -> int:
        twins = [own for own in self._find(fix.name, fix.box) if own != place]
        if not twins:
            raise LabelError(f"the labels of {self._picture.path} have changed: the repeat is gone")
        if twins[0] in self._fixes and self._fixes[twins[0]][0].action == "drop":
            raise _conflict(self._fixes[twins[0]][1])
        return twins[0]

    def _refuse_clash(self, class_id: int, box: Array, place: int) -> None:
        """An object must not get a second label. The old label's repeats were there before."""
        limits = np.where(self._class_ids == class_id, _SAME_OBJECT, _SAME_BOX)
        clash = overlap(self._boxes.T, box.T, None) > limits
        if place < len(self._boxes):
            is_old = np.equal(self._rows, 0)
            beside = overlap(self._boxes.T, self._boxes[[place]].T, None) > _SAME_BOX
            clash &= ~(is_old & beside & (self._class_ids != class_id))
            clash[place] = False
        if clash.any() and (row := self._rows[clash.argmax()]):
            raise _conflict(row)
        if clash.any():
            message = f"the labels of {self._picture.path} have changed: there is one in that place"
            raise LabelError(message)

    def result(self) -> LabelledPicture:
        old = self._picture
        labels = dict(enumerate(old.labels))
        for place, (fix, _) in sorted(self._fixes.items()):
            class_id = self._classes.by_name(fix.name)
            if fix.action == "drop":
                del labels[place]
            elif fix.action == "relabel" and fix.box == fix.old_box:
                labels[place] = labels[place]._replace(class_id=class_id)
            else:
                labels[place] = Label(class_id, fix.box)
        new = old.with_labels(list(labels.values()))
        return replace(new, negative=old.label_file is None)  # or it would pass for unlabelled


def _conflict(row: int) -> LabelError:
    return LabelError(f"it conflicts with row {row}, for the same object", "keep one of the two")
