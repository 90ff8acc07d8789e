"""`read_dataset`, the one reader of labelled pictures, and the same with a model's classes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Protocol

from darkcli.common.arguments import wrong
from darkcli.common.files import File, PathLike, is_missing, path_of
from darkcli.common.wording import command, listed, option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import Signature
from darkcli.dataset.classes import ClassMap, speaks_against
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.finding import Finder
from darkcli.dataset.label_files import difficult_files, from_files
from darkcli.dataset.labelling import from_coco, from_paths
from darkcli.dataset.labelme import embeds_picture
from darkcli.dataset.numbering import overruled, states_names
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.data_file import DataFile
from darkcli.project.kinds import file_type, model_stems
from darkcli.project.label_paths import orphans
from darkcli.project.names import (
    ClassNames,
    NamesSource,
    check_class_count,
    names_file,
    read_class_names,
)
from darkcli.project.record import DatasetSource, Project, data_file, find_project, project_of
from darkcli.project.splits import SPLITS, Splits


class ModelClasses(Protocol):
    """What a model knows of its classes."""

    @property
    def network(self) -> Signature: ...
    @property
    def given_names(self) -> PathLike | None: ...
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
    negatives: bool = False,
) -> Dataset:
    """Read labelled pictures from a .data or YAML file, an export, a list, a folder, or paths.

    A folder with a cfg and a .data file stands for that project, and any other for its pictures.
    `labels` is a folder with a file for each picture, or COCO's, CVAT's or Label Studio's one file;
    by default they lie where their tool keeps them, and ".txt", ".xml" or ".json" chooses among
    those. `names` is a names, .data or YAML file, or the names. `split` picks one split, such as
    "valid". With `negatives`, a picture without labels is empty. An ambiguous or impossible label
    is an error.
    """
    return dataset_for(None, dataset_source(path, None, labels, names, negatives), split=split)


def dataset_source(
    source: DatasetSource | Dataset,
    cfg: File | None,
    labels: PathLike | None,
    names: NamesSource,
    negatives: bool,
    dialect: str = "auto",
) -> Project | Dataset:
    """What the arguments of a public call stand for, as `dataset_for` takes it."""
    project = dataset_project(source, cfg, labels, names, dialect)
    project = replace(project, negatives=True) if negatives else project
    return replace(source, project=project) if isinstance(source, Dataset) else project


def dataset_project(
    source: DatasetSource | Dataset,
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
    """With the model's classes, to which those of the labels are matched by name.

    With `prefer` and no `split`, only that split is read; or the first, if there is no such one.
    """
    wanted = names_of_model(model) if model else ClassNames()
    if isinstance(source, Dataset):
        dataset = replace(source, splits=chosen_splits(source, split, prefer))
    else:
        if model and source.names.named:  # before any label is read
            _class_map(source.names.names, source, wanted, model)
        dataset = _read(source, model, wanted, split, prefer)
    if model and dataset.has_boxes == model.network.finds_boxes:
        dataset = _with_classes_of(model, wanted, dataset)
    dataset = _with_negatives(dataset)
    if not isinstance(source, Dataset):
        _warn_of_gaps(dataset)
    if model and not any(dataset.names):
        model.names  # noqa: B018 - which points out a names file that lies at hand
    return dataset


def names_of_model(model: ModelClasses) -> ClassNames:
    """One for each class. A .data file speaks for its labels, so it cannot reorder a cfg's own."""
    network, count = model.network, model.network.classes
    if count is None:
        message = "this network has no classes, so labels do not apply"
        raise DarkcliError(message, file=network.file)
    check_class_count(count, network.file)
    found = ClassNames(model.own_names, tuple(filter(None, [model.names_path])))
    if isinstance(network, Network) and file_type(model.given_names) == "data":
        own = ClassNames()
        with suppress(DarkcliError):
            own = read_class_names(names_file(network))
        if len(own.names) == count and speaks_against(own.names, found.names):
            _refuse_if_trained_by(data_file(model.given_names), own.files[0])
            return own
    return found if found.names else ClassNames((None,) * count)


def _refuse_if_trained_by(data: DataFile | None, names: Path) -> None:
    """If its backup folder has this cfg's checkpoints, either order may be the one they learnt."""
    backup = data and data.opened("backup")
    if data and backup and any(names.stem in model_stems(path) for path in backup.glob("*")):
        message = (
            f"it numbers the classes differently from {names}, "
            "and the weights may have been trained with either"
        )
        hint = f"give the right one as {option('names')}"
        raise DarkcliError(message, hint=hint, file=data.path)


def _class_map(own: Names, project: Project, wanted: ClassNames, model: ModelClasses) -> ClassMap:
    """Lists of different lengths go together only by the names that they share."""
    count, file = model.network.classes or 0, model.network.file
    names = wanted.names if len(wanted.names) == count else (None,) * count
    source = next(iter(project.names.files), "the data set")
    classes = ClassMap(own, names, source, may_leave_out=True)
    if len(own) != count and not classes.matches:
        counts = f"{plural(len(own), 'name')}, but {plural(count, 'class', 'classes')}"
        message = f"the labels and the network do not go together: there are {counts}"
        hint = f"give the right names, or fit the cfg to these with {command('retarget')}"
        if file_type(file) == "exported":
            hint = "give the right names, or export the model that these belong to"
        raise DarkcliError(message, hint=hint, file=file)
    return classes


def _with_classes_of(model: ModelClasses, wanted: ClassNames, dataset: Dataset) -> Dataset:
    count = model.network.classes or 0
    if not any(dataset.names) and len(dataset.names) <= count == len(wanted.names):
        return replace(dataset, names=wanted.names)  # the last classes may have no label
    classes = _class_map(dataset.names, dataset.project, wanted, model)
    if classes.changes_nothing and len(dataset.names) == count:
        return dataset
    dataset = dataset.with_each(lambda picture: picture.renumbered(classes))
    if not dataset.has_boxes:  # such a picture has no right answer
        for own in dataset.splits:
            own.pictures = [p for p in own.pictures if len(p.class_ids) or p.unlabelled]
    classes.tell()
    return replace(dataset, names=classes.names)


def _with_negatives(dataset: Dataset) -> Dataset:
    """Ultralytics needs no file for an empty picture; but with none at all, they were not found."""
    pictures = dataset.pictures
    in_yaml = file_type(dataset.project.path) == "yaml" and not any(p.coco for p in pictures)
    said = dataset.project.negatives or (in_yaml and any(p.label_file for p in pictures))
    if not (said and dataset.has_boxes):
        return dataset

    def marked(own: LabelledPicture) -> LabelledPicture:
        return replace(own, negative=True) if own.unlabelled and not is_missing(own.path) else own

    return dataset.with_each(marked)


def _read(
    project: Project,
    model: ModelClasses | None,
    of_model: ClassNames,
    split: str | None,
    prefer: str | None,
) -> Dataset:
    """With the project's own names, or else the model's."""
    path, data, known = project.path, project.data, project.names
    if model:
        classifier = not model.network.finds_boxes
    else:
        classifier = bool(data and "labels" in data.entries and "names" not in data.entries)
    if model and not known.named:
        known = ClassNames(of_model.names, of_model.files + known.files)
        _class_map(known.names, project, of_model, model)
    may_leave_out = model is not None and (not states_names(project) or bool(overruled(project)))
    finder = Finder(project, known.names, may_leave_out)
    splits = finder.splits()
    chosen = {name: splits[name]() for name in _chosen(list(splits), split, prefer)}
    pictures = [picture for own in chosen.values() for picture in own]
    if not pictures:
        hint = f"name the pictures; labels in another place go with {option('labels')}"
        raise DarkcliError("it has no pictures", hint=hint, file=path)

    if classifier:
        keys = _names_in_paths(project, model) or known.names
        _, labelled = from_paths(pictures, keys, path)
        names = known.names if known.named and len(known.names) == len(keys) else keys
    elif isinstance(coco := finder.export, CocoFile):
        names, labelled = from_coco(pictures, coco, whole=coco.path == path)
    else:
        difficult = difficult_files(project, _data_of(project, model), chosen)
        others = (picture for name in splits if name not in chosen for picture in splits[name]())
        known, labelled = from_files(finder, known, pictures, others, difficult, may_leave_out)
        names = known.names
        is_whole = os.path.isdir(path or "") and not project.labels and len(chosen) == len(splits)
        _warn_of_lone_labels(labelled, is_whole)
    remaining = iter(labelled)
    found = [Split(name, list(islice(remaining, len(own)))) for name, own in chosen.items()]
    return Dataset(names, found, has_boxes=not classifier, project=replace(project, names=known))


def _data_of(project: Project, model: ModelClasses | None) -> DataFile | None:
    """The source, or a .data file that was given beside other pictures."""
    return project.data or data_file(project.names_source, model and model.given_names)


def _names_in_paths(project: Project, model: ModelClasses | None) -> Names:
    """A classifier's .data file may have `labels` for the paths, and other `names` for people."""
    data = _data_of(project, model)
    if data and "labels" in data.entries:
        return read_class_names(data.locate(data.entries["labels"])).names
    return ()


def splits_of(project: Project) -> Splits:
    """Its pictures, for a caller that has no use for their labels."""
    if file_type(project.path) in ("json", "xml"):
        return Finder(replace(project, labels=None)).splits()
    return project.splits()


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


def _warn_of_lone_labels(pictures: Sequence[LabelledPicture], is_whole_folder: bool) -> None:
    files = {picture.path: picture.label_file for picture in pictures if picture.label_file}
    lone = orphans(list(files.values())) if is_whole_folder else []
    if lone:
        warn(f"no picture was read for {plural(len(lone), 'label file')}, such as {lone[0]}")
    lone += [file for path, file in files.items() if file_type(file) == "json" and is_missing(path)]
    if example := next(filter(embeds_picture, dict.fromkeys(lone)), None):
        cure = "decode that base64 into the file that its imagePath names"
        warn(f"darkcli does not read a picture that is only in imageData, as in {example}; {cure}")


def _warn_of_gaps(dataset: Dataset) -> None:
    """Of what is kept as it is, though it is seldom meant."""
    pictures = dataset.pictures
    bare = [picture.path for picture in pictures if picture.unlabelled]
    if lost := [path for path in bare if is_missing(path)]:
        count = f"{len(lost):,} of {plural(len(pictures), 'picture')}"
        warn(f"neither the file nor labels are there for {count}, such as {lost[0]}")
    if unlabelled := [path for path in bare if not is_missing(path)]:
        count = f"{len(unlabelled):,} of {plural(len(pictures), 'picture')}"
        hint = f"{option('negatives', True)} says that they are empty"
        if len(unlabelled) == len(pictures):
            hint = f"{option('labels')} says where they lie"
        hint = f"; {hint}" if dataset.has_boxes else ""
        warn(f"there are no labels for {count}, such as {unlabelled[0]}{hint}")
    if flat := [picture for picture in pictures if not picture.boxes[:, 2:].all()]:
        warn(f"a box has no size in {plural(len(flat), 'picture')}, such as {flat[0].path}")
