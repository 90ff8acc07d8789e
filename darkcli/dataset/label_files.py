"""Where the label files of pictures lie, and the names that go with them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from darkcli.darknet.dialects import AB, PJ
from darkcli.project.label_paths import label_path

PICTURE_FOLDERS = ("images", "jpegimages")  # in any capitals
NAMES_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")
_YAML_FILES = ("data.yaml", "dataset.yaml")
_LABEL_FOLDERS = {
    ".txt": ["labels", "Labels"],
    ".xml": ["Annotations", "annotations", "labels", "Labels"],
}
_A_BOX = re.compile(rb"<bndbox>|^[^\w\n]*[0-9]+([ \t,]+[0-9]*\.[0-9]+){4}", re.MULTILINE)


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
        if parts[place].lower() in PICTURE_FOLDERS:
            for folder in _LABEL_FOLDERS[suffix]:
                found = os.path.join(*parts[:place], folder, *parts[place + 1 :])
                yield found if os.path.isabs(picture) else os.path.relpath(found)
    if suffix == ".txt" and (darknets := label_path(picture, PJ)):
        yield darknets
    folder, name = os.path.split(stem)
    yield from (
        stem + suffix.upper(),
        picture + suffix,
        os.path.join(folder, "labels", name + suffix),
    )


def _in_folder(picture: str, suffix: str, folder: str) -> Iterator[str]:
    """Below as many of the picture's own folders as are mirrored there, the most first."""
    parts = Path(os.path.abspath(os.path.splitext(picture)[0] + suffix)).parts[1:]
    return (os.path.join(folder, *parts[start:]) for start in range(len(parts)))


def orphans(used: Sequence[str]) -> list[str]:
    """Files with boxes that lie among the label files in use, but belong to no picture."""
    used = list(map(os.path.normpath, used))
    stems = {os.path.splitext(path)[0] for path in used}
    found = []
    for folder in sorted({os.path.dirname(path) for path in used}):
        with suppress(OSError):
            for path in (os.path.join(folder, name) for name in sorted(os.listdir(folder or "."))):
                stem, suffix = os.path.splitext(path)
                if stem not in stems and suffix.lower() in _LABEL_FOLDERS and _has_a_box(path):
                    found.append(path)
    return found


def _has_a_box(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return bool(_A_BOX.search(file.read(4096)))


def names_files(label_folders: Sequence[str], top: str | None) -> list[Path]:
    """Those that labelling tools keep among the labels; or else the nearest that a project has.

    `top` is the folder that was given, if one was.
    """
    if among := list(filter(None, map(_names_in, label_folders))):
        return among
    parent = os.path.normpath(os.path.join(label_folders[0], os.pardir))
    grandparent = os.path.normpath(os.path.join(parent, os.pardir))
    for folder in filter(None, [top, parent]):
        if path := _names_in(folder) or _first_file(folder, _YAML_FILES):
            return [path]
    return list(filter(None, [_first_file(grandparent, _YAML_FILES)]))  # as above labels/train


def _names_in(folder: str) -> Path | None:
    if path := _first_file(folder, NAMES_FILES):
        return path
    others = list(Path(folder).glob("*.names"))
    return others[0] if len(others) == 1 else None


def _first_file(folder: str, names: Sequence[str]) -> Path | None:
    return next(filter(os.path.isfile, (Path(folder, name) for name in names)), None)
