"""`read_dataset`, the one reader of labelled pictures."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import PathLike, is_missing, path_of
from darkcli.common.hints import option
from darkcli.common.units import plural
from darkcli.common.wording import listed
from darkcli.darknet.cfg.sidecars import DataFile, Names, is_yaml, read_data
from darkcli.dataset import finding, labelling
from darkcli.dataset.classes import Classes
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.coco_pictures import coco_files, splits_of_coco
from darkcli.dataset.finding import names_of
from darkcli.dataset.folders import SPLITS, Splits
from darkcli.dataset.label_files import label_file, names_files, orphans
from darkcli.dataset.names import data_names, given_names, known, names_files_of, names_near
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.companions import kind_of

DatasetSource = PathLike | Iterable[PathLike]


def read_dataset(
    path: DatasetSource,
    *,
    labels: PathLike | None = None,
    names: PathLike | Sequence[str | None] | None = None,
    split: str | None = None,
) -> Dataset:
    """Read labelled pictures from a .data, YAML or COCO JSON file, a list, a folder, or paths.

    `labels` is a folder of .txt or Pascal VOC .xml files, or a COCO JSON file; by default they lie
    where Darknet or Ultralytics keeps them. `names` is a names, .data or YAML file, or the
    names. `split` picks one split, such as "valid". An ambiguous or impossible label is an error.
    """
    dataset = open_dataset(path, labels, given_names(names), split)
    return replace(dataset, names_files=names_files_of(names) + dataset.names_files)


def open_dataset(
    source: DatasetSource,
    labels: PathLike | None,
    names: Names,
    split: str | None,
    *,
    prefer: str | None = None,
    classifier: bool = False,
) -> Dataset:
    """With `prefer` and no `split`, only that split is read; or the first, if there is no such one.

    `names` that are all None give only the count of classes, and the data set may supply others.
    """
    check_path("labels", labels, optional=True)
    path, labels = path_of(source), path_of(labels)
    data = read_data(path) if path and kind_of(path) == "data" else None
    sources: list[Path] = []  # of names
    if data:
        sources += filter(None, [names_of(data)])
        names = known(names, data_names(data))
        classifier = classifier or ("labels" in data.entries and "names" not in data.entries)
    elif path and is_yaml(path) and not any(names):
        names = known(names, given_names(path))
    if labels:
        _check_labels(labels)
    coco = None
    if path and path.lower().endswith(".json"):
        coco = CocoFile(path, Classes(names))
        splits = splits_of_coco(coco)
    else:
        coco = CocoFile(labels, Classes(names)) if labels and not os.path.isdir(labels) else None
        splits = finding.splits_of_data(data) if data else _splits_of(source)
    chosen = {name: splits[name]() for name in _chosen(list(splits), split, prefer)}
    pictures = [picture for own in chosen.values() for picture in own]
    if not pictures:
        hint = f"name the pictures; labels in another place go with {option('labels')}"
        raise DarkcliError("it has no pictures", hint=hint, file=path)

    if classifier:
        names, labelled = labelling.from_paths(pictures, names, path)
    elif coco:
        names, labelled = labelling.from_coco(pictures, coco, whole=coco.path == path)
    else:
        hard = _difficult_files(data, chosen) if data else {}
        others = (picture for name in splits if name not in chosen for picture in splits[name]())
        names, labelled = _from_files(pictures, others, labels, names, hard, path, sources)
        if path and os.path.isdir(path) and not labels and len(chosen) == len(splits):
            _warn_of_orphans(labelled)
    _warn_of_oddities(labelled)
    remaining = iter(labelled)
    found = [Split(name, list(islice(remaining, len(own)))) for name, own in chosen.items()]
    return Dataset(names, found, has_boxes=not classifier, names_files=tuple(sources))


def chosen_splits(dataset: Dataset, split: str | None, prefer: str | None) -> list[Split]:
    """The same choice among splits that have been read already."""
    by_name = {own.name: own for own in dataset.splits}
    return [by_name[name] for name in _chosen(list(by_name), split, prefer)]


def _check_labels(labels: str) -> None:
    if is_missing(labels):
        raise DarkcliError("there is no such file or folder", file=labels)
    if os.path.isfile(labels) and labels.lower().endswith((".xml", ".txt", ".csv")):
        hint = "name a folder with a .txt or Pascal VOC .xml file for each picture"
        message = "one file of labels for all pictures has to be COCO JSON"
        raise DarkcliError(message, hint=hint, file=labels)


def _chosen(splits: list[str], split: str | None, prefer: str | None) -> list[str]:
    if split is not None and split not in splits:
        raise DarkcliError(f"there is no split {split!r}", hint=f"there is {listed(splits)}")
    if split is not None:
        return [split]
    if prefer is None or prefer in splits:
        return [prefer] if prefer else splits
    if splits[0] in SPLITS:
        note(f"there is no {prefer} split, so {splits[0]} is used")
    return splits[:1]


def _splits_of(source: DatasetSource) -> Splits:
    if isinstance(source, str | os.PathLike):
        check_path("path", source)
        return finding.splits_of_path(os.fspath(source))
    paths = as_list("path", source, "a .data file, a list, a folder, or paths of pictures")
    for path in paths:
        check_path("each of path", path)
    return {"given": lambda: finding.pictures_of(list(map(str, paths)))}


def _difficult_files(data: DataFile, splits: dict[str, list[str]]) -> dict[str, str | None]:
    """`difficult=` lists, line for line with `valid=`, pictures whose labels are those objects."""
    if "difficult" not in data.entries or "valid" not in splits:
        return {}
    twins = finding.list_of(data, "difficult")
    if len(twins) != len(splits["valid"]):
        message = f"difficult= lists {len(twins)} pictures, but valid= lists {len(splits['valid'])}"
        raise DarkcliError(message, file=data.path, line=data.entries["difficult"].line)
    return {own: label_file(twin, ".txt") for own, twin in zip(splits["valid"], twins)}


def _from_files(
    pictures: list[str],
    others: Iterable[str],
    folder: str | None,
    names: Names,
    difficult: dict[str, str | None],
    source: str | None,
    sources: list[Path],
) -> labelling.Labelled:
    """From each one's own .txt or .xml file, or else from COCO files that lie with them.

    `others` are the pictures of the splits that were not asked for. Names files that are
    found on the way are added to `sources`.
    """
    pairs = _with_label_files(pictures, folder)
    files = [path for _, path in pairs if path]
    if not files and not folder and (cocos := coco_files(pictures)):
        return labelling.from_coco_files(pictures, cocos, names)
    _refuse_shared(pairs)
    all_voc = bool(files) and all(map(labelling.is_voc, files))
    has_own_names = all_voc or (source and (kind_of(source) == "data" or is_yaml(source)))
    if not (any(names) and has_own_names):
        folders = list(dict.fromkeys(map(os.path.dirname, files)))
        top = source if source and os.path.isdir(source) else None
        near = names_files(folders, top) if folders else []
        names = names_near(near, names)
        sources += near
    if all_voc:
        # Without names, a class that only another split has still takes its place in the order.
        rest = [] if any(names) else _with_label_files(others, folder)
        return labelling.from_voc(pairs, names, rest)
    return labelling.from_text(pairs, names, difficult)


def _with_label_files(pictures: Iterable[str], folder: str | None) -> labelling.Pairs:
    return [
        (picture, label_file(picture, ".txt", folder) or label_file(picture, ".xml", folder))
        for picture in pictures
    ]


def _warn_of_orphans(pictures: Sequence[LabelledPicture]) -> None:
    if lost := orphans([picture.label_file for picture in pictures if picture.label_file]):
        warn(f"no picture was read for {plural(len(lost), 'label file')}, such as {lost[0]}")


def _warn_of_oddities(pictures: Sequence[LabelledPicture]) -> None:
    """Of what is kept as it is, though it is seldom meant."""
    bare = [picture.path for picture in pictures if picture.label_file is None]
    if lost := [path for path in bare if is_missing(path)]:
        count = f"{len(lost):,} of {plural(len(pictures), 'picture')}"
        warn(f"neither the file nor labels are there for {count}, such as {lost[0]}")
    if unlabelled := [path for path in bare if not is_missing(path)]:
        count = f"{len(unlabelled):,} of {plural(len(pictures), 'picture')}"
        hint = (
            f"; {option('labels')} says where they lie" if len(unlabelled) == len(pictures) else ""
        )
        warn(f"there are no labels for {count}, such as {unlabelled[0]}{hint}")
    if flat := [picture for picture in pictures if not picture.boxes[:, 2:].all()]:
        warn(f"a box has no size in {plural(len(flat), 'picture')}, such as {flat[0].path}")


def _refuse_shared(pairs: labelling.Pairs) -> None:
    """a.jpg and a.png, or namesakes in two folders, can come to the same label file."""
    owners: dict[str, str] = {}
    for picture, path in pairs:
        other = owners.setdefault(path, picture) if path else picture
        if other != picture and os.path.realpath(other) != os.path.realpath(picture):
            message = f"it could hold the labels of {other} or of {picture}"
            raise DarkcliError(message, hint="give the pictures other names", file=path)
