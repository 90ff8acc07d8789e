"""The labelled pictures that are scored, and what must be said about them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypedDict

import numpy as np

from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike
from darkcli.common.outputs import Outputs
from darkcli.common.wording import option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.coco import coco_files
from darkcli.dataset.reading import dataset_for
from darkcli.dataset.records import Dataset, Split
from darkcli.dataset.training import Training
from darkcli.draw.folders import DrawingFolder, mirroring
from darkcli.errors import DarkcliError, InputError, note, warn
from darkcli.model.base import Model
from darkcli.project.data_file import DataFile
from darkcli.project.label_paths import any_label_file, exports_near
from darkcli.project.pictures import pictures_in
from darkcli.project.record import Project
from darkcli.tensor import Array
from darkcli.tools.evaluate.label_faults import names_in_labels
from darkcli.tools.evaluate.records import FailedPicture

_NAMED = 5  # pictures that failed, each of which gets a warning of its own


class AboutPictures(TypedDict):
    split: str
    pictures: int
    unlabelled: int
    failed: list[FailedPicture]
    objects: int


@dataclass
class Pictures:
    """Those that fail are taken out of the split, so that no later model is given them."""

    names: Names
    split: Split
    unlabelled: int
    failed: list[FailedPicture] = field(default_factory=list)
    drawings: DrawingFolder | None = None
    training: Training | None = None
    label_names: Names = ()  # what the labels call the classes

    @cached_property
    def leaked(self) -> Array:
        """For each picture of the split, whether it is a training picture too, by its content."""
        paths = [picture.path for picture in self.split.pictures]
        if self.training and self.split.name != "train":
            return np.array(self.training.holds(paths), bool)
        return np.full(len(paths), self.split.name == "train")

    @cached_property
    def training_counts(self) -> list[int] | None:
        """The training objects of each class; None if those labels are not at hand."""
        split = self.split if self.split.name == "train" else self.training and self.training.split
        if not split:
            return None
        count = len(self.names)
        return list(map(int, np.bincount(split.objects()[1], minlength=count)[:count]))

    @property
    def objects(self) -> int:
        return sum(int(picture.counted.sum()) for picture in self.split.pictures)

    def about(self) -> AboutPictures:
        return AboutPictures(
            split=self.split.name,
            pictures=len(self.split.pictures),
            unlabelled=self.unlabelled,
            failed=self.failed,
            objects=self.objects,
        )

    def prepare_drawing(self, folder: PathLike | None, overwrite: bool) -> None:
        """Refuse a folder that will not do now, and not after a long run."""
        check_path("draw", folder, optional=True)
        if folder is not None:
            paths = [picture.path for picture in self.split.pictures]
            self.drawings = mirroring(paths, folder, Outputs(paths, overwrite))
            self.drawings.outputs.make_folder(folder)

    def leave_out(self, errors: Mapping[int, InputError]) -> None:
        """`errors` is by place in the split."""
        if not errors:
            return
        pictures, before = self.split.pictures, self.objects
        kept = [picture for place, picture in enumerate(pictures) if place not in errors]
        count = f"{len(errors):,} of {plural(len(pictures), 'picture')}"
        if not any(picture.counted.any() for picture in kept):
            first = next(iter(errors.values()))
            message = f"{count} failed, which leaves nothing to score: {first.headline}"
            raise DarkcliError(message, hint=first.hint)
        self.leaked = np.delete(self.leaked, list(errors))
        self.split = Split(self.split.name, kept)
        self.failed += [
            FailedPicture(input=pictures[place].path, error=error.message)
            for place, error in errors.items()
        ]
        for error in list(errors.values())[:_NAMED]:
            warn(str(error))
        lost = plural(before - self.objects, "object")
        warn(f"{count} failed; the scores leave out those, and {lost} that Darknet would miss")


def has_labels(project: Project) -> bool:
    """Whether the project of a folder has any labelled pictures."""
    if project.data or project.labels or not project.folder:
        return project.source is not None
    pictures = pictures_in(project.folder, recursive=True)
    if any(map(any_label_file, pictures)):
        return True
    return bool(exports_near(pictures, project.folder) or coco_files(pictures))


def open_pictures(
    model: Model | None, source: Project | Dataset, split: str | None, data: DataFile | None
) -> Pictures:
    """`data` is the source's .data file, or one that was given only for its names."""
    dataset = dataset_for(model, source, split=split, prefer="valid")
    if dataset.has_boxes != (model is None or model.network.finds_boxes):  # as a Dataset may be
        kinds = ("boxes", "a classifier") if dataset.has_boxes else ("no boxes", "a detector")
        raise DarkcliError("the labels have {}, so they cannot score {}".format(*kinds))
    (own,) = dataset.splits
    unlabelled = sum(picture.unlabelled for picture in own.pictures)
    scored = Split(own.name, list(filter(dataset.scored, own.pictures)))
    pictures = Pictures(dataset.names, scored, unlabelled, label_names=names_in_labels(dataset))
    if not pictures.objects:
        raise _no_objects(own, dataset.has_boxes, unlabelled)
    if len(scored.pictures) < len(own.pictures):
        note("the pictures without labels are left out of the scores")
    elif unlabelled and dataset.has_boxes:
        note("as in Darknet, every box in a picture without labels counts as a false alarm")
    elif unlabelled:
        note("as in Darknet, a picture with no class in its path counts as a wrong answer")
    pictures.training = Training(model, source, data)
    return pictures


def _no_objects(split: Split, has_boxes: bool, unlabelled: int) -> DarkcliError:
    pictures = f"the {plural(len(split.pictures), 'picture')} of {split.name}"
    if not has_boxes:
        hint = "a classifier's label is the name of a class, in the picture's path"
    elif unlabelled == len(split.pictures):
        hint = f"{option('labels')} names their folder, or a COCO JSON file"
    else:
        return DarkcliError(f"the labels of {pictures} hold no object, so nothing can be scored")
    return DarkcliError(f"there are no labels for {pictures}, so nothing can be scored", hint=hint)
