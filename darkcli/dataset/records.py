"""A data set in memory, and as a COCO document with the ids that `detect --format coco` gives.

It holds paths and labels; pictures are read when they are needed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from darkcli.common.files import is_missing, reading
from darkcli.common.paths import inner_paths
from darkcli.common.progress import tracked
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import LEFT_OUT, ClassMap, at
from darkcli.errors import DarkcliError, InputError, note
from darkcli.media.headers import PictureHeader, read_header
from darkcli.predict.boxes import to_coco, to_corners
from darkcli.predict.formats import ImageIds, category_id, is_coco
from darkcli.project.record import Project
from darkcli.tensor import Array


class Label(NamedTuple):
    """One object as a reader finds it."""

    class_id: int
    xywhn: Sequence[float]
    difficult: bool = False
    crowd: bool = False
    area: float = float("nan")


class CocoImage(NamedTuple):
    """What a COCO file says of a picture, besides its objects."""

    id: int | str
    size: tuple[float, float] | None  # width and height, upright, that its boxes were drawn at
    categories: Mapping[int | str, int]  # the class of each of the file's category ids


@dataclass(eq=False)
class LabelledPicture:
    """Each array has a row for each object."""

    path: str
    label_file: str | None  # None if it has none, which is not the same as an empty one
    class_ids: Array
    boxes: Array  # centre and size, as fractions of the upright picture
    difficult: Array  # Pascal VOC's mark for an object that need not be found
    crowd: Array  # COCO's mark for a region of many objects
    areas: Array  # COCO's, in square pixels; NaN where the labels give none
    coco: CocoImage | None = None
    negative: bool = False  # it has no label file, but its source says that it holds no object
    stated_size: tuple[float, float] | None = None  # by a label file that is not COCO's

    @classmethod
    def of(
        cls,
        path: str,
        label_file: str | None,
        labels: Sequence[Label],
        coco: CocoImage | None = None,
    ) -> LabelledPicture:
        labels = [label for label in labels if label.class_id != LEFT_OUT]
        class_ids, boxes, difficult, crowd, areas = zip(*labels) if labels else [()] * 5
        return cls(
            path,
            label_file,
            np.array(class_ids, int),
            np.array(boxes, float).reshape(-1, 4),
            np.array(difficult, bool),
            np.array(crowd, bool),
            np.array(areas, float),
            coco,
        )

    @property
    def labels(self) -> list[Label]:
        columns = self.class_ids.tolist(), self.boxes, self.difficult, self.crowd, self.areas
        return list(map(Label, *columns))

    def with_labels(self, labels: Sequence[Label]) -> LabelledPicture:
        picture = LabelledPicture.of(self.path, self.label_file, labels, self.coco)
        return replace(picture, negative=self.negative, stated_size=self.stated_size)

    def renumbered(self, classes: ClassMap) -> LabelledPicture:
        with at(self.label_file):
            labels = [own._replace(class_id=classes.by_number(own.class_id)) for own in self.labels]
        coco = self.coco and self.coco._replace(categories=mapped(self.coco.categories, classes))
        return replace(self.with_labels(labels), coco=coco)

    @property
    def unlabelled(self) -> bool:
        """Whether nothing is known of what it shows."""
        return self.label_file is None and not self.negative

    @property
    def counted(self) -> Array:
        """Which objects a model has to find: those that are neither difficult nor crowds."""
        return np.asarray(~(self.difficult | self.crowd))

    @property
    def ignored(self) -> int:
        """How many others there are. A region to ignore has a row for each class, and is one."""
        return len({box.tobytes() for box in self.boxes[~self.counted]})

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height of the upright picture, from its file; or else as its labels say."""
        stated = self.coco.size if self.coco else self.stated_size
        if stated and is_missing(self.path):
            return round(stated[0]), round(stated[1])
        return upright_size(header_of(self.path))

    @property
    def labelled_size(self) -> tuple[float, float]:
        """The size that COCO's pixels count in, though the picture may have been resized since."""
        return self.coco.size if self.coco and self.coco.size else self.size


@dataclass(eq=False)
class Split:
    name: str
    pictures: list[LabelledPicture]

    def objects(self) -> tuple[Array, Array, Array]:
        """Of every counted object: its picture's place in the split, its class and its box."""
        pictures = [LabelledPicture.of("", None, []), *self.pictures]  # so that there is one
        owners = np.repeat(np.arange(-1, len(self.pictures)), [len(p.boxes) for p in pictures])
        class_ids = np.concatenate([picture.class_ids for picture in pictures])
        boxes = np.concatenate([picture.boxes for picture in pictures])
        counted = np.concatenate([picture.counted for picture in pictures])
        return owners[counted], class_ids[counted], boxes[counted]

    def require_boxes(self) -> None:
        """Labels in pixels can be counted without a size for their picture, but no more."""
        for picture in self.pictures:
            if picture.boxes.size and np.isnan(picture.boxes[0, 0]):
                message = "its boxes are in pixels of a picture whose size it does not state"
                hint = f"{picture.path} is needed for that"
                raise DarkcliError(message, hint=hint, file=picture.label_file)


@dataclass(eq=False)
class Dataset:
    names: Names  # one for each class; None for a class without a name
    splits: list[Split]
    has_boxes: bool = True  # or else each picture has one class, whose box is the whole picture
    project: Project = field(default_factory=Project)  # the files that it was read from

    @property
    def pictures(self) -> list[LabelledPicture]:
        return [picture for split in self.splits for picture in split.pictures]

    def with_each(self, change: Callable[[LabelledPicture], LabelledPicture]) -> Dataset:
        splits = [Split(split.name, list(map(change, split.pictures))) for split in self.splits]
        return replace(self, splits=splits)

    def to_coco(self) -> dict[str, Any]:
        """All splits as one COCO document, ready for `json.dump`.

        It has no unlabelled pictures, since COCO would take them for negatives.
        """
        return _coco_document([own for own in self.pictures if not own.unlabelled], self.names)

    def scored(self, picture: LabelledPicture) -> bool:
        """Darknet scores every picture of a list, but a COCO file lists its own negatives."""
        return not picture.unlabelled or (self.project.is_listed and not self._from_coco)

    @cached_property
    def _from_coco(self) -> bool:
        return any(picture.coco for picture in self.pictures)

    def __repr__(self) -> str:
        splits = ", ".join(f"{split.name} {len(split.pictures):,}" for split in self.splits)
        return f"<Dataset of {len(self.names)} classes; pictures: {splits}>"


def mapped(categories: Mapping[Any, int], classes: ClassMap) -> dict[Any, int]:
    """Those of COCO's categories that are among the classes."""
    found = {key: classes.ids[number] for key, number in categories.items()}
    return {key: own for key, own in found.items() if own is not None and own != LEFT_OUT}


def header_of(path: str) -> PictureHeader:
    with reading(path) as file:
        return read_header(file, path)


def digest_of(path: str) -> bytes:
    """Of a picture's bytes. Empty if it cannot be read, which is reported when it is used."""
    with suppress(DarkcliError), reading(path) as file:
        return sha256(file.read()).digest()
    return b""


def upright_size(header: PictureHeader) -> tuple[int, int]:
    on_its_side = header.orientation >= 5
    return (header.height, header.width) if on_its_side else (header.width, header.height)


def _coco_document(pictures: Sequence[LabelledPicture], names: Names) -> dict[str, Any]:
    """A picture that is listed twice is written once. A difficult object becomes a crowd."""
    pictures = list({os.path.abspath(picture.path): picture for picture in pictures}.values())
    paths, coco = [picture.path for picture in pictures], is_coco(len(names), names)
    images, annotations = [], []
    rows = list(zip(pictures, _image_ids(paths), inner_paths(paths)))
    for picture, image_id, name in tracked(rows, "reading sizes"):
        width, height = picture.size
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        annotations += _annotations(picture, image_id, coco)
    return {
        "info": {},  # which pycocotools insists on
        "images": images,
        "annotations": [{"id": number, **entry} for number, entry in enumerate(annotations, 1)],
        "categories": [
            {"id": category_id(class_id, coco), "name": name or str(class_id)}
            for class_id, name in enumerate(names)
        ],
    }


def _image_ids(paths: Sequence[str]) -> Sequence[int | str]:
    try:
        return list(map(ImageIds().claim, paths))
    except InputError as error:
        note(f"the images are numbered from 1, since names would give two the id of {error.file}")
        return range(1, len(paths) + 1)


def _annotations(picture: LabelledPicture, image_id: int | str, coco: bool) -> list[dict[str, Any]]:
    boxes = to_coco(to_corners(picture.boxes) * np.tile(picture.size, 2))
    areas = np.where(np.isnan(picture.areas), boxes[:, 2] * boxes[:, 3], picture.areas)
    columns = (picture.class_ids, boxes.round(3) + 0.0, areas.round(3), picture.counted)
    return [
        {
            "image_id": image_id,
            "category_id": category_id(class_id, coco),
            "bbox": box,
            "area": area,
            "iscrowd": int(not counted),
        }
        for class_id, box, area, counted in zip(*(column.tolist() for column in columns))
    ]
