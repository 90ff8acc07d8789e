"""Which pictures a data set has, in which splits, and where their label files and names lie."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from darkcli.common.files import is_missing
from darkcli.common.text import read_lines
from darkcli.common.units import plural
from darkcli.darknet.cfg.sidecars import DataFile
from darkcli.darknet.dialects import AB, PJ
from darkcli.darknet.label_paths import label_path
from darkcli.darknet.project_paths import working_directory
from darkcli.errors import DarkcliError, warn
from darkcli.runtime.inputs.lists import PICTURE_SUFFIXES, pictures_in, read_list

Splits = dict[str, Callable[[], list[str]]]  # by name; each gives its pictures when asked

_SPLIT_FOLDERS = {"train": ["train"], "valid": ["valid", "val"], "test": ["test"]}
_IMAGE_SETS = {"train": ["train", "trainval"], "valid": ["val"], "test": ["test"]}
_PICTURE_FOLDERS = ("images", "JPEGImages")
_LABEL_FOLDERS = {".txt": ["labels"], ".xml": ["Annotations", "annotations", "labels"]}
_NAMES_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")


def splits_of_data(data: DataFile) -> Splits:
    splits = {key: partial(list_of, data, key) for key in _SPLIT_FOLDERS if key in data.entries}
    if not splits:
        raise DarkcliError(
            "it names no list of pictures", hint="add train= or valid=", file=data.path
        )
    return dict(splits)


def list_of(data: DataFile, key: str) -> list[str]:
    entry = data.entries[key]
    if not (path := _from_start(data, key) or data.locate(entry)):
        message = f"{key}={entry.text} is not in the working directory or beside this file"
        raise DarkcliError(message, hint="mend the path", file=data.path, line=entry.line)
    return _listed(path, _start(data))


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
    """Of a folder, a list or one picture. A folder may hold one folder for each split."""
    if is_missing(path):
        raise DarkcliError("there is no such file or folder", file=path)
    name = Path(os.path.abspath(path)).stem
    if not os.path.isdir(path):
        return {name: lambda: [path] if path.lower().endswith(PICTURE_SUFFIXES) else _listed(path)}
    top = _picture_folder(path)
    found = {
        split: partial(pictures_below, _picture_folder(folder))
        for split, names in _SPLIT_FOLDERS.items()
        for folder in (os.path.join(top, name) for name in reversed(names))
        if os.path.isdir(folder)
    }
    return dict(found) or _image_sets(path, top) or {name: partial(pictures_below, top)}


def _image_sets(folder: str, pictures: str) -> Splits:
    """Pascal VOC lists each split's pictures by their names alone."""
    files = {
        split: path
        for split, names in _IMAGE_SETS.items()
        for path in (Path(folder, "ImageSets", "Main", f"{name}.txt") for name in reversed(names))
        if path.is_file()
    }
    if not files:
        return {}
    by_stem = {Path(path).stem: path for path in pictures_below(pictures)}
    sets = {split: list(filter(None, read_lines(path, "a list"))) for split, path in files.items()}
    if others := set(by_stem).difference(*sets.values()):
        where = Path(folder, "ImageSets", "Main")
        warn(f"left out {plural(len(others), 'picture')} that no split in {where} names")

    def paths_of(stems: list[str]) -> list[str]:
        return [by_stem.get(stem, os.path.join(pictures, f"{stem}.jpg")) for stem in stems]

    return {split: partial(paths_of, stems) for split, stems in sets.items() if stems}


def _picture_folder(folder: str) -> str:
    inner = (os.path.join(folder, name) for name in _PICTURE_FOLDERS)
    return next(filter(os.path.isdir, inner), folder)


def pictures_below(folder: str) -> list[str]:
    return pictures_in(folder, recursive=True)


def _listed(listing: str | Path, start: str = "") -> list[str]:
    return [entry.path for entry in read_list(listing, start)]


def label_file(picture: str, suffix: str, folder: str | None = None) -> str | None:
    """A picture's .txt or .xml file: in `folder` if that is given, or else in a usual place."""
    places = _in_folder(picture, suffix, folder) if folder else _usual_places(picture, suffix)
    return next(filter(os.path.isfile, places), None)


def _usual_places(picture: str, suffix: str) -> Iterator[str]:
    """Where Darknet looks; beside the picture; or in the labels' folder beside the pictures'."""
    if suffix == ".txt" and (darknets := label_path(picture, AB)):
        yield darknets
    stem = os.path.splitext(picture)[0]
    yield stem + suffix
    parts = list(Path(os.path.abspath(stem + suffix)).parts)
    for place in reversed(range(len(parts) - 1)):
        if parts[place] in _PICTURE_FOLDERS:
            for folder in _LABEL_FOLDERS[suffix]:
                found = os.path.join(*parts[:place], folder, *parts[place + 1 :])
                yield found if os.path.isabs(picture) else os.path.relpath(found)
    if suffix == ".txt" and (darknets := label_path(picture, PJ)):
        yield darknets


def _in_folder(picture: str, suffix: str, folder: str) -> Iterator[str]:
    """Below as many of the picture's own folders as are mirrored there, the most first."""
    parts = Path(os.path.abspath(os.path.splitext(picture)[0] + suffix)).parts[1:]
    return (os.path.join(folder, *parts[start:]) for start in range(len(parts)))


def names_near(folders: Sequence[str]) -> Path | None:
    """The names file that a labelling tool, or a project, keeps in one of these folders."""
    for folder in map(Path, folders):
        if path := next(filter(Path.is_file, (folder / name for name in _NAMES_FILES)), None):
            return path
        if len(others := list(folder.glob("*.names"))) == 1:
            return others[0]
    return None
