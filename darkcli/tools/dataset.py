"""What labelled pictures hold, counted and measured; and the same drawn, or made a project."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from darkcli.common.arguments import check_number, check_path
from darkcli.common.files import File, PathLike
from darkcli.common.outputs import Outputs
from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.darknet.shape import Shape
from darkcli.dataset.geometry import finest_cell, network_sizes
from darkcli.dataset.reading import dataset_for, dataset_source
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.dataset.writing import hold_out, write_project
from darkcli.draw.boxes import Mark, class_colour, draw_marks
from darkcli.draw.folders import DrawingFolder, draw_each, mirroring
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.boxes import in_pixels
from darkcli.project.locate import ModelFiles
from darkcli.project.record import DatasetSource, Project
from darkcli.tensor import Array

_GREY = (150, 150, 150)


@dataclass(kw_only=True)
class ClassCounts(Record):
    class_id: int
    name: str | None
    objects: int
    pictures: int
    median_size: tuple[float, float] | None = field(default=None, metadata=ONLY_IF_SET)
    too_small: int | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass
class SizeBand(Record):
    """The objects whose longer side is at least `least`, and under the next band's."""

    least: int
    objects: int


@dataclass(kw_only=True)
class SplitCounts(Record):
    name: str
    pictures: int
    negatives: int  # whose labels hold no object
    unlabelled: int  # that have no labels at all
    missing: int  # whose file is not there
    objects: int
    ignored: int  # difficult objects and crowds, which are not among the objects
    classes: list[ClassCounts]
    too_small: int | None = field(default=None, metadata=ONLY_IF_SET)  # that fit inside one cell
    sizes: list[SizeBand] | None = field(default=None, metadata=ONLY_IF_SET)


def count_split(split: Split, names: Names, network: Network | None) -> SplitCounts:
    """`network` is a detector, or None."""
    pictures, (owners, class_ids, _) = split.pictures, split.objects()
    objects = np.bincount(class_ids, minlength=len(names))
    pairs = np.unique(owners * len(names) + class_ids)  # each picture once for each of its classes
    holders = np.bincount(pairs % max(len(names), 1), minlength=len(names))
    labelled = [picture for picture in pictures if not picture.unlabelled]
    counts = SplitCounts(
        name=split.name,
        pictures=len(pictures),
        negatives=sum(not len(picture.class_ids) for picture in labelled),
        unlabelled=len(pictures) - len(labelled),
        missing=sum(not os.path.isfile(picture.path) for picture in pictures),
        objects=len(class_ids),
        ignored=sum(len(picture.class_ids) for picture in labelled) - len(class_ids),
        classes=[
            ClassCounts(class_id=i, name=name, objects=int(objects[i]), pictures=int(holders[i]))
            for i, name in enumerate(names)
        ],
    )
    if network:
        _add_sizes(counts, split, network)
    return counts


def _add_sizes(counts: SplitCounts, split: Split, network: Network) -> None:
    class_ids, sizes = network_sizes(split, network.input_shape.area, network.default_fit)
    small = np.asarray((sizes < finest_cell(network)).all(axis=1))
    counts.too_small, counts.sizes = int(small.sum()), _bands(sizes.max(axis=1))
    by_class = np.argsort(class_ids, kind="stable")
    ends = np.cumsum([row.objects for row in counts.classes])
    for row, own in zip(counts.classes, np.split(by_class, ends)):
        row.too_small = int(small[own].sum())
        if len(own):
            width, height = np.median(sizes[own], axis=0).tolist()
            row.median_size = width, height


def _bands(lengths: Array) -> list[SizeBand]:
    """Each twice as wide as the one before, from the first to the last that has an object."""
    if not len(lengths):
        return []
    starts = [0, *(2**power for power in range(1, 32))]
    places = np.searchsorted(starts, lengths, "right") - 1
    counts = np.bincount(places).tolist()
    return [SizeBand(starts[i], counts[i]) for i in range(int(places.min()), len(counts))]


@dataclass(kw_only=True)
class DatasetInfo(Record):
    splits: list[SplitCounts]
    cfg: str | None
    input_shape: Shape | None
    cell: tuple[float, float] | None  # width and height, on the finest grid
    output: str | None  # the .data file of the project that was written
    dataset: Dataset = field(metadata=NOT_IN_JSON, repr=False, compare=False)


def inspect_dataset(
    dataset: DatasetSource | Dataset,
    cfg: File | None = None,
    *,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    dialect: str = "auto",
    size: Size = None,
    draw: PathLike | None = None,
    output: PathLike | None = None,
    valid: float | None = None,
    overwrite: bool = False,
) -> DatasetInfo:
    """Count the pictures and objects of each split and class. With a `cfg`, measure them too.

    `dataset`, and `labels` to `negatives`, are as for `read_dataset`. `draw` is a folder for the
    pictures with their labels, and `output` a new folder for a Darknet project. `valid` is the
    fraction of the training pictures to set aside for validation.
    """
    check_path("draw", draw, optional=True)
    check_path("output", output, optional=True)
    if valid is not None:
        check_number("valid", valid, 1)
    if draw and output and _holds_pictures_of(draw, output):
        message = "the drawings would take the place of the project's pictures"
        raise DarkcliError(message, hint=f"give {option('draw')} a folder of its own", file=draw)
    source = dataset_source(dataset, cfg, labels, names, negatives, dialect)
    project = source.project if isinstance(source, Dataset) else source
    given = project.names_source if source is project else None
    files = None if cfg is None else ModelFiles(cfg, names=given, dialect=dialect, size=size)
    if cfg is None and source is project:
        files = _model_of(project, dialect, size)
    if size is not None and files is None:
        raise DarkcliError(f"{option('size')} needs a cfg")
    found = dataset_for(files, source, split=split)
    if valid:
        found = hold_out(found, valid)
    detector = files.network if files and files.network.heads else None
    splits = [count_split(own, found.names, detector) for own in found.splits]
    pictures = [picture for own in found.splits for picture in own.pictures]
    paths = [picture.path for picture in pictures]
    outputs = Outputs([cfg, *found.project.paths(), *paths], overwrite)
    outputs.add_inputs(picture.label_file for picture in pictures)
    drawings = mirroring(paths, draw, outputs) if draw else None
    if output:
        write_project(found, output, outputs)
        if all(own.name != "valid" for own in splits[1:]):
            note(f"nothing was set aside for validation; {option('valid', 0.2)} would")
    if drawings:
        draw_dataset(found, drawings)
    for written in filter(None, (output, draw)):
        _warn_if_inside(written, project.path)
    return DatasetInfo(
        splits=splits,
        cfg=files.document.file if files else None,
        input_shape=files.network.input_shape if files else None,
        cell=finest_cell(detector) if detector else None,
        output=os.path.join(output, "obj.data") if output else None,
        dataset=found,
    )


def _model_of(project: Project, dialect: str, size: Size) -> ModelFiles | None:
    """That of a folder's project. Nobody asked for it, so one that does not fit is passed over."""
    if not (project.data and project.cfgs):
        return None
    try:
        files = ModelFiles(project.cfg(), dialect=dialect, size=size)
        if files.network.classes != len(project.names.names):
            message = f"it has another number of classes than {project.path}"
            raise DarkcliError(message, file=project.cfg())
    except DarkcliError as error:
        note(f"the boxes are not measured for a network: {error.headline}")
        return None
    note(f"using {project.cfg()}, the project's cfg")
    return files


def _holds_pictures_of(folder: PathLike, project: PathLike) -> bool:
    own = [Path(project, name).resolve() for name in ("", "train", "valid", "test", "difficult")]
    return Path(folder).resolve() in own


def _warn_if_inside(written: PathLike, folder: str | None) -> None:
    """A later run would find each picture twice, or train on the drawings."""
    if folder and Path(written).resolve().is_relative_to(Path(folder).resolve()):
        warn(f"{written} lies inside {folder}; move it out, or its pictures may be read with those")


def draw_dataset(dataset: Dataset, folder: DrawingFolder) -> None:
    pictures = {picture.path: picture for split in dataset.splits for picture in split.pictures}

    def draw(path: str, image: Image.Image) -> Image.Image:
        return draw_marks(image, _marks(pictures[path], dataset.names, (image.height, image.width)))

    draw_each(list(pictures), folder, draw)


def _marks(picture: LabelledPicture, names: Names, area: tuple[int, int]) -> list[Mark]:
    """Difficult objects and crowds are grey, and lie under the others."""
    marks, ignored = [], []
    for row, (x1, y1, x2, y2) in enumerate(in_pixels(picture.boxes, area).tolist()):
        class_id, corners = int(picture.class_ids[row]), (x1, y1, x2, y2)
        name = (names[class_id] or str(class_id))[:40]
        if picture.crowd[row] or picture.difficult[row]:
            kind = "crowd" if picture.crowd[row] else "difficult"
            ignored.append(Mark(corners, f"{name} ({kind})", _GREY, kind))
        else:
            marks.append(Mark(corners, name, class_colour(class_id), name))
    return marks + ignored
