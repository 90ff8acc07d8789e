"""`read_dataset`, the one reader of labelled pictures, and the same with a model's classes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Protocol

from darkcli.common.arguments import wrong
from darkcli.common.files import File, PathLike, is_missing, path_of
from darkcli.common.wording import command, listed, option, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.purpose import Signature
from darkcli.dataset.classes import Classes
from darkcli.dataset.coco import CocoFile, coco_files, splits_of_coco
from darkcli.dataset.labelling import (
    Labelled,
    Pairs,
    from_coco,
    from_coco_files,
    from_paths,
    from_text,
    from_voc,
    is_voc,
)
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.data_file import DataFile
from darkcli.project.kinds import file_type
from darkcli.project.label_paths import any_label_file, label_file, orphans
from darkcli.project.names import (
    ClassNames,
    NamesSource,
    agreed_names,
    check_class_count,
    names_files_with_labels,
    read_class_names,
)
from darkcli.project.record import DatasetSource, Project, find_project, project_of
from darkcli.project.splits import SPLITS, Splits, list_of


class ModelClasses(Protocol):
    """What a model knows of its classes."""

    @property
    def network(self) -> Signature: ...
    @property
    def names_path(self) -> Path | None: ...
    @property
    def own_names(self) -> Names: ...
    @property
    def names(self) -> Names:
        """The same; but if there are none, it points out a names file that lies at hand."""


def read_dataset(
    path: DatasetSource,
    *,
    labels: PathLike | None = None,
    names: PathLike | Sequence[str | None] | None = None,
    split: str | None = None,
) -> Dataset:
    """Read labelled pictures from a .data, YAML or COCO JSON file, a list, a folder, or paths.

    A folder with a cfg and a .data file stands for that project, and any other for its pictures.
    `labels` is a folder of .txt or Pascal VOC .xml files, or a COCO JSON file; by default they lie
    where Darknet or Ultralytics keeps them. `names` is a names, .data or YAML file, or the
    names. `split` picks one split, such as "valid". An ambiguous or impossible label is an error.
    """
    return _read(dataset_project(path, None, labels, names), split)


def dataset_project(
    source: DatasetSource | Project | Dataset,
    cfg: File | None,
    labels: PathLike | None,
    names: NamesSource,
    dialect: str = "auto",
) -> Project:
    """The project that the arguments of a public call stand for."""
    if isinstance(source, Dataset):
        if labels is not None or names is not None:
            hint = "give them to read_dataset"
            raise DarkcliError("a Dataset has its labels and names", hint=hint)
        return source.project
    if isinstance(source, Project):
        return source
    if source is None:
        raise wrong("path", "a .data file, a list, a folder, or paths of pictures", source)
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        return find_project(source, cfg=path_of(cfg), labels=labels, names=names, dialect=dialect)
    return project_of(source, labels, names)


def dataset_for(
    model: ModelClasses | None,
    source: Project | Dataset,
    *,
    split: str | None = None,
    prefer: str | None = None,
) -> Dataset:
    """The model's names, or else its count of classes, are those that the labels must keep to.

    With `prefer` and no `split`, only that split is read; or the first, if there is no such one.
    """
    if isinstance(source, Dataset):
        return replace(source, splits=chosen_splits(source, split, prefer))
    if model is None:
        return _read(source, split, prefer)
    project = replace(source, names=_names_for(model, source.names))
    dataset = _read(project, split, prefer, classifier=not model.network.finds_boxes)
    if not any(dataset.names):
        model.names  # noqa: B018 - which points out a names file that lies at hand
    return dataset


def _names_for(model: ModelClasses, known: ClassNames) -> ClassNames:
    count, file = model.network.classes, model.network.file
    if count is None:
        raise DarkcliError("this network has no classes, so labels do not apply", file=file)
    if not known.named:
        known = ClassNames(model.own_names, (*filter(None, [model.names_path]), *known.files))
    if known.names and len(known.names) != count:
        counts = f"{plural(len(known.names), 'name')}, but {plural(count, 'class', 'classes')}"
        message = f"the labels and the network do not go together: there are {counts}"
        hint = f"give the right names, or fit the cfg to these with {command('retarget')}"
        if file_type(file) == "exported":
            hint = "give the right names, or export the model that these belong to"
        raise DarkcliError(message, hint=hint, file=file)
    check_class_count(count, file)
    return known._replace(names=known.names or (None,) * count)


def _read(
    project: Project, split: str | None, prefer: str | None = None, classifier: bool = False
) -> Dataset:
    path, data, names = project.path, project.data, project.names.names
    classifier = classifier or bool(
        data and "labels" in data.entries and "names" not in data.entries
    )
    coco = _coco_file(project)
    splits = splits_of_coco(coco) if coco and coco.path == path else project.splits()
    chosen = {name: splits[name]() for name in _chosen(list(splits), split, prefer)}
    pictures = [picture for own in chosen.values() for picture in own]
    if not pictures:
        hint = f"name the pictures; labels in another place go with {option('labels')}"
        raise DarkcliError("it has no pictures", hint=hint, file=path)

    if classifier:
        names, labelled = from_paths(pictures, names, path)
    elif coco:
        names, labelled = from_coco(pictures, coco, whole=coco.path == path)
    else:
        difficult = _difficult_files(data, chosen) if data else {}
        pairs = _with_label_files(pictures, project.labels)
        project = replace(project, names=_with_names_of_labels(project, pairs))
        others = (picture for name in splits if name not in chosen for picture in splits[name]())
        names, labelled = _from_files(project, pairs, others, difficult)
        if path and os.path.isdir(path) and not project.labels and len(chosen) == len(splits):
            _warn_of_orphans(labelled)
    _warn_of_gaps(labelled)
    remaining = iter(labelled)
    found = [Split(name, list(islice(remaining, len(own)))) for name, own in chosen.items()]
    return Dataset(names, found, has_boxes=not classifier, project=project)


def splits_of(project: Project) -> Splits:
    """Its pictures, for a caller that has no use for their labels."""
    if project.path and file_type(project.path) == "json":
        return splits_of_coco(CocoFile(project.path, Classes(())))
    return project.splits()


def _coco_file(project: Project) -> CocoFile | None:
    """The source, or the one file of labels."""
    labels, classes = project.labels, Classes(project.names.names)
    if labels and is_missing(labels):
        raise DarkcliError("there is no such file or folder", file=labels)
    if labels and os.path.isfile(labels) and file_type(labels) in ("xml", "text"):
        hint = "name a folder with a .txt or Pascal VOC .xml file for each picture"
        message = "one file of labels for all pictures has to be COCO JSON"
        raise DarkcliError(message, hint=hint, file=labels)
    if project.path and file_type(project.path) == "json":
        return CocoFile(project.path, classes)
    return CocoFile(labels, classes) if labels and not os.path.isdir(labels) else None


def chosen_splits(dataset: Dataset, split: str | None, prefer: str | None) -> list[Split]:
    """The same choice among splits that have been read already."""
    by_name = {own.name: own for own in dataset.splits}
    return [by_name[name] for name in _chosen(list(by_name), split, prefer)]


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


def _difficult_files(data: DataFile, splits: dict[str, list[str]]) -> dict[str, str | None]:
    """`difficult=` lists, line for line with `valid=`, pictures whose labels are those objects."""
    if "difficult" not in data.entries or "valid" not in splits:
        return {}
    twins = list_of(data, "difficult")
    if len(twins) != len(splits["valid"]):
        message = f"difficult= lists {len(twins)} pictures, but valid= lists {len(splits['valid'])}"
        raise DarkcliError(message, file=data.path, line=data.entries["difficult"].line)
    return {own: label_file(twin, ".txt") for own, twin in zip(splits["valid"], twins)}


def _with_label_files(pictures: Iterable[str], folder: str | None) -> Pairs:
    return [(picture, any_label_file(picture, folder)) for picture in pictures]


def _with_names_of_labels(project: Project, pairs: Pairs) -> ClassNames:
    """The names that lie with the label files serve if the project has none."""
    known, path, files = project.names, project.path, [file for _, file in pairs if file]
    if known.named and (file_type(path) in ("data", "yaml") or all(map(is_voc, files))):
        return known
    folders = list(dict.fromkeys(map(os.path.dirname, files)))
    top = path if path and os.path.isdir(path) else None
    if not (near := names_files_with_labels(folders, top) if folders else []):
        return known
    if known.named:
        _warn_of_other_names(near, known.names)
        return known._replace(files=(*known.files, *near))
    found = agreed_names(near)
    names = known.or_else(found)
    if names.names != known.names:
        note(f"using the names in {found.files[0]}")
    return names


def _warn_of_other_names(paths: Sequence[Path], given: Names) -> None:
    """Text labels have only numbers, so with a stock model's names every cat becomes a person."""
    classes = Classes(given)
    with suppress(DarkcliError):  # a damaged file is no matter when its names are not needed
        for path in paths:
            for number, name in enumerate(read_class_names(path).names[: len(given)]):
                if name and given[number] != name and classes.find(name) != number:
                    taken = short(given[number] or str(number))
                    warn(f'class {number} is taken as "{taken}", but {path} has "{short(name)}"')
                    return


def _from_files(
    project: Project, pairs: Pairs, others: Iterable[str], difficult: dict[str, str | None]
) -> Labelled:
    """From each picture's own .txt or .xml file, or else from COCO files that lie with them.

    `others` are the pictures of the splits that were not asked for.
    """
    pictures, files = [picture for picture, _ in pairs], [file for _, file in pairs if file]
    names = project.names.names
    if not files and not project.labels and (cocos := coco_files(pictures)):
        return from_coco_files(pictures, cocos, names)
    _refuse_shared(pairs)
    if files and all(map(is_voc, files)):
        # Without names, a class that only another split has still takes its place in the order.
        rest = [] if any(names) else _with_label_files(others, project.labels)
        return from_voc(pairs, names, rest)
    return from_text(pairs, names, difficult)


def _refuse_shared(pairs: Pairs) -> None:
    """a.jpg and a.png, or namesakes in two folders, can come to the same label file."""
    owners: dict[str, str] = {}
    for picture, path in pairs:
        other = owners.setdefault(path, picture) if path else picture
        if other != picture and os.path.realpath(other) != os.path.realpath(picture):
            message = f"it could hold the labels of {other} or of {picture}"
            raise DarkcliError(message, hint="give the pictures other names", file=path)


def _warn_of_orphans(pictures: Sequence[LabelledPicture]) -> None:
    if lost := orphans([picture.label_file for picture in pictures if picture.label_file]):
        warn(f"no picture was read for {plural(len(lost), 'label file')}, such as {lost[0]}")


def _warn_of_gaps(pictures: Sequence[LabelledPicture]) -> None:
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
