"""What labelled pictures hold; and the same drawn, or written as a clean project."""

from __future__ import annotations

import os
from pathlib import Path

from darkcli.common.arguments import check_number, check_path
from darkcli.common.files import File, PathLike, path_of
from darkcli.common.hints import option
from darkcli.common.outputs import Outputs
from darkcli.darknet.network.build import Size
from darkcli.dataset.finding import named_files
from darkcli.dataset.holdout import hold_out
from darkcli.dataset.model_labels import dataset_for
from darkcli.dataset.reading import DatasetSource
from darkcli.dataset.records import Dataset
from darkcli.dataset.sizes import finest_cell
from darkcli.dataset.writing import write_project
from darkcli.draw.folders import mirroring
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.locate import ModelFiles
from darkcli.tools.dataset.counts import count_split
from darkcli.tools.dataset.drawing import draw_dataset
from darkcli.tools.dataset.records import DatasetInfo


def inspect_dataset(
    dataset: DatasetSource | Dataset,
    cfg: File | None = None,
    *,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    dialect: str = "auto",
    size: Size = None,
    draw: PathLike | None = None,
    output: PathLike | None = None,
    valid: float | None = None,
    overwrite: bool = False,
) -> DatasetInfo:
    """Count the pictures and objects of each split and class. With a `cfg`, measure them too.

    `dataset`, `labels`, `names` and `split` are as for `read_dataset`. `draw` is a folder for the
    pictures with their labels, and `output` a new folder for a Darknet project. `valid` is the
    fraction of the training pictures to set aside for validation.
    """
    check_path("draw", draw, optional=True)
    check_path("output", output, optional=True)
    if valid is not None:
        check_number("valid", valid, 1)
    if size is not None and cfg is None:
        raise DarkcliError(f"{option('size')} needs a cfg")
    if draw and output and _holds_pictures_of(draw, output):
        message = "the drawings would take the place of the project's pictures"
        raise DarkcliError(message, hint=f"give {option('draw')} a folder of its own", file=draw)
    files = None if cfg is None else ModelFiles(cfg, dialect=dialect, size=size)
    found = dataset_for(files, dataset, labels, names, split)
    if valid:
        found = hold_out(found, valid)
    detector = files.network if files and files.network.heads else None
    splits = [count_split(own, found.names, detector) for own in found.splits]
    pictures = [picture for own in found.splits for picture in own.pictures]
    paths = [picture.path for picture in pictures]
    outputs = Outputs([cfg, labels, names, *found.names_files, *paths], overwrite)
    outputs.add_inputs(named_files(dataset))
    outputs.add_inputs(picture.label_file for picture in pictures)
    drawings = mirroring(paths, draw, outputs) if draw else None
    if output:
        write_project(found, output, outputs)
        if all(own.name != "valid" for own in splits[1:]):
            note(f"nothing was set aside for validation; {option('valid', 0.2)} would")
    if drawings:
        draw_dataset(found, drawings)
    for written in filter(None, (output, draw)):
        _warn_if_inside(written, dataset)
    return DatasetInfo(
        splits=splits,
        cfg=files.document.file if files else None,
        input_shape=files.network.input_shape if files else None,
        cell=finest_cell(detector) if detector else None,
        output=os.path.join(output, "obj.data") if output else None,
        dataset=found,
    )


def _holds_pictures_of(folder: PathLike, project: PathLike) -> bool:
    own = [Path(project, name).resolve() for name in ("", "train", "valid", "test", "difficult")]
    return Path(folder).resolve() in own


def _warn_if_inside(written: PathLike, source: object) -> None:
    """A later run would find each picture twice, or train on the drawings."""
    folder = path_of(source)
    if folder and Path(written).resolve().is_relative_to(Path(folder).resolve()):
        warn(f"{written} lies inside {folder}; move it out, or its pictures may be read with those")
