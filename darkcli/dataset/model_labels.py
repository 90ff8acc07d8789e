"""Reading a data set with what a model knows of its classes."""

from __future__ import annotations

from dataclasses import replace

from darkcli.common.files import PathLike, path_of
from darkcli.common.hints import command
from darkcli.common.units import plural
from darkcli.darknet.cfg.sidecars import is_yaml
from darkcli.darknet.network.exported import ExportedNetwork
from darkcli.darknet.network.purpose import finds_boxes, source_of
from darkcli.dataset.classes import check_class_count
from darkcli.dataset.names import given_names, names_files_of
from darkcli.dataset.reading import DatasetSource, chosen_splits, open_dataset
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError
from darkcli.project.companions import kind_of
from darkcli.project.locate import ModelFiles


def dataset_for(
    files: ModelFiles | None,
    source: DatasetSource | Dataset,
    labels: PathLike | None,
    names: PathLike | None,
    split: str | None,
    prefer: str | None = None,
) -> Dataset:
    """The model's names, or else its count of classes, are those that the labels must keep to."""
    if isinstance(source, Dataset):
        if labels is not None or names is not None:
            raise DarkcliError(
                "a Dataset has its labels and names", hint="give them to read_dataset"
            )
        return replace(source, splits=chosen_splits(source, split, prefer))
    known = given_names(names)
    if files is None:
        dataset = open_dataset(source, labels, known, split, prefer=prefer)
        return replace(dataset, names_files=names_files_of(names) + dataset.names_files)
    network = files.network
    if network.classes is None:
        raise network.document.error(None, "this network has no classes, so labels do not apply")
    path = path_of(source)
    if not known and path and (kind_of(path) == "data" or is_yaml(path)):
        known = given_names(path)
    given = names_files_of(names if any(known) else files.names_path)
    known = known if any(known) else files.own_names
    if known and len(known) != network.classes:
        counts = f"{plural(len(known), 'name')}, but {plural(network.classes, 'class', 'classes')}"
        message = f"the labels and the network do not go together: there are {counts}"
        hint = f"give the right names, or fit the cfg to these with {command('retarget')}"
        if isinstance(network, ExportedNetwork):
            hint = "give the right names, or export the model that these belong to"
        raise DarkcliError(message, hint=hint, file=source_of(network))
    check_class_count(network.classes, source_of(network))
    known = known or (None,) * network.classes
    classifier = not finds_boxes(network)
    dataset = open_dataset(source, labels, known, split, prefer=prefer, classifier=classifier)
    if not any(dataset.names):
        files.names  # noqa: B018 - which points out a names file that lies at hand
    return replace(dataset, names_files=given + dataset.names_files)
