"""Which pictures a data set has, and in which splits."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from darkcli.common.files import is_missing, path_of
from darkcli.common.hints import option
from darkcli.darknet.cfg.sidecars import DataFile, is_yaml, read_data
from darkcli.dataset.folders import SPLITS, Splits, split_called, splits_of_folder
from darkcli.dataset.label_files import NAMES_FILES
from darkcli.dataset.ultralytics import yaml_places
from darkcli.errors import DarkcliError, note
from darkcli.project.companions import kind_of
from darkcli.project.lists import PICTURE_SUFFIXES, read_list
from darkcli.project.project_paths import working_directory


def splits_of_data(data: DataFile) -> Splits:
    """CVAT writes its own names for the splits, such as `Validation`, which Darknet passes over."""
    keys = {split_called(key): key for key in data.entries}
    keys |= {split: split for split in SPLITS if split in data.entries}
    splits: Splits = {}
    for split in filter(keys.__contains__, SPLITS):
        if keys[split] != split:
            note(f"{data.path}: {keys[split]}= is read as {split}=, though Darknet would not")
        splits[split] = partial(list_of, data, keys[split])
    if not splits:
        raise DarkcliError(
            "it names no list of pictures", hint="add train= or valid=", file=data.path
        )
    return splits


def list_of(data: DataFile, key: str) -> list[str]:
    entry = data.entries[key]
    if not (path := _from_start(data, key) or data.locate(entry)):
        message = f"{key}={entry.text} is not in the working directory or beside this file"
        raise DarkcliError(message, hint="fix the path", file=data.path, line=entry.line)
    return _listed(path, _start(data))


def named_files(source: object) -> list[object]:
    """The source of a data set, with the lists and other files that it names."""
    if not (path := path_of(source)):
        return list(source) if isinstance(source, Sequence) else []
    if is_yaml(path):
        return [path, *(place for own in yaml_places(path).values() for place in own)]
    if kind_of(path) != "data":
        return [path]
    data = read_data(path)
    return [path, *(_from_start(data, key) or data.locate(e) for key, e in data.entries.items())]


def names_of(data: DataFile) -> Path | None:
    return _from_start(data, "names") or _from_start(data, "labels") or data.names_path()


def _start(data: DataFile) -> str:
    """Where Darknet would be started; the working directory may hold another project."""
    folder = working_directory(data.path, [entry.text or "" for entry in data.entries.values()])
    return "" if folder == Path() else str(folder)


def _from_start(data: DataFile, key: str) -> Path | None:
    path = Path(_start(data), data.entries[key].text or "") if key in data.entries else None
    return path if path and os.path.isfile(path) else None


def splits_of_path(path: str) -> Splits:
    """Of a folder, a data.yaml, a list or one picture."""
    if is_missing(path):
        raise DarkcliError("there is no such file or folder", file=path)
    if os.path.isdir(path):
        return splits_of_folder(path)
    if is_yaml(path):
        return {split: partial(pictures_of, own) for split, own in yaml_places(path).items()}
    if os.path.basename(path) in NAMES_FILES:
        hint = f"give it with {option('names')}"
        raise DarkcliError("this holds names, not a list of pictures", hint=hint, file=path)
    is_picture = path.lower().endswith(PICTURE_SUFFIXES)
    return {Path(path).stem: lambda: [path] if is_picture else _listed(path)}


def pictures_of(paths: Sequence[str]) -> list[str]:
    """Of several folders, lists and pictures. One that several of them hold comes once."""
    found: list[str] = []
    seen: set[str] = set()
    for path in paths:
        if is_yaml(path):
            raise DarkcliError("a YAML file has to be given alone", file=path)
        own = [picture for part in splits_of_path(path).values() for picture in part()]
        new = {picture: os.path.abspath(picture) for picture in own}
        found += [picture for picture in own if new[picture] not in seen]
        seen.update(new.values())
    return found


def _listed(listing: str | Path, start: str = "") -> list[str]:
    return [entry.path for entry in read_list(listing, start)]
