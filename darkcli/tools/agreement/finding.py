"""Finding a data set's pictures where labels are welcome, but not needed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike, path_of
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset import finding
from darkcli.dataset.classes import Classes
from darkcli.dataset.coco import CocoFile, coco_files, splits_of_coco
from darkcli.dataset.reading import chosen_splits, dataset_for
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import DataFile
from darkcli.project.label_paths import label_file
from darkcli.project.locate import ModelFiles
from darkcli.project.names import given_names
from darkcli.project.record import DatasetSource
from darkcli.project.splits import Splits
from darkcli.tools.evaluate.pictures import data_file


class FoundPictures(NamedTuple):
    split: Split
    names: Names = ()  # empty if there are no labels to score by


def find_pictures(
    files: ModelFiles | None,
    source: DatasetSource | Dataset,
    labels: PathLike | None,
    split: str | None,
    prefer: str,
) -> FoundPictures:
    """Without a model's `files`, no labels are looked for."""
    if isinstance(source, Dataset) or labels is not None:
        return _labelled(files, source, labels, split, prefer)
    splits = _splits_of(source)
    (chosen,) = chosen_splits(Dataset((), [Split(name, []) for name in splits]), split, prefer)
    if not (paths := splits[chosen.name]()):
        raise DarkcliError("it has no pictures", file=path_of(source))
    if files and _may_have_labels(files, source, paths):
        try:
            return _labelled(files, source, None, chosen.name, prefer)
        except DarkcliError as error:  # they may be another model's, with other classes
            note(f"the pictures are used without their labels: {error.headline}")
    return FoundPictures(Split(chosen.name, [LabelledPicture.of(p, None, []) for p in paths]))


def _splits_of(source: DatasetSource) -> Splits:
    if not isinstance(source, str | os.PathLike):
        return {"given": lambda: finding.pictures_of(list(map(str, source)))}
    check_path("pictures", source)
    if data := data_file(source):
        return finding.splits_of_data(data)
    if _is_coco(source):
        return splits_of_coco(CocoFile(os.fspath(source), Classes(())))
    return finding.splits_of_path(os.fspath(source))


def _is_coco(source: object) -> bool:
    return (path_of(source) or "").lower().endswith(".json")


def _may_have_labels(files: ModelFiles, source: DatasetSource, paths: Sequence[str]) -> bool:
    """Asked first, since reading a data set without labels warns of that."""
    if not files.network.heads:  # a classifier's label is a name in the path
        names = given_names(_names_file(files, source)) or files.names
        return 2 * sum(any(name and name in path for name in names) for path in paths) > len(paths)
    own = (label_file(path, ".txt") or label_file(path, ".xml") for path in paths)
    return _is_coco(source) or any(own) or bool(coco_files(paths))


def _names_file(files: ModelFiles, source: object) -> PathLike | None:
    """A classifier's .data file may have `labels` for the paths, and other `names` for people."""
    data: DataFile | None = data_file(source, files.given_names)
    if data and not files.network.heads and "labels" in data.entries:
        return data.locate(data.entries["labels"])
    return Path(data.path) if data else None


def _labelled(
    files: ModelFiles | None,
    source: DatasetSource | Dataset,
    labels: PathLike | None,
    split: str | None,
    prefer: str,
) -> FoundPictures:
    assert files
    names = None if isinstance(source, Dataset) else _names_file(files, source)
    dataset, network = dataset_for(files, source, labels, names, split, prefer), files.network
    (own,) = dataset.splits
    if not any(picture.counted.any() for picture in own.pictures):
        return FoundPictures(own)
    if dataset.has_boxes != bool(network.heads) or len(dataset.names) != network.classes:
        note("the pictures are used without their labels, which are for another kind of model")
        return FoundPictures(own)
    return FoundPictures(own, dataset.names)
