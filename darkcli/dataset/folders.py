"""The splits that a folder of pictures holds, in folders of their own or in Pascal VOC's lists."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from darkcli.common.text import read_lines
from darkcli.common.units import plural
from darkcli.dataset.label_files import PICTURE_FOLDERS, label_file
from darkcli.errors import note, warn
from darkcli.project.lists import pictures_in

Splits = dict[str, Callable[[], list[str]]]  # by name; each gives its pictures when asked

SPLITS = ("train", "valid", "test")
_SPLIT_NAME = re.compile(
    r"(?:obj_)?"  # CVAT has obj_train_data, and COCO has train2017
    r"(?:(?P<train>train|training)|(?P<valid>val|valid|validation)|(?P<test>test|testing))"
    r"(?:[0-9]{4}|[_-]?(?:data|set|images))?",
    re.IGNORECASE,
)


def split_called(name: str) -> str | None:
    """The split that a folder's or a list's name stands for, such as valid for `Val2017`."""
    found = _SPLIT_NAME.fullmatch(name)
    return found.lastgroup if found else None


def pictures_below(folder: str) -> list[str]:
    return pictures_in(folder, recursive=True)


def splits_of_folder(folder: str) -> Splits:
    """Every picture below it is in a split, or is said to be left out."""
    pictures = pictures_below(folder)
    found = _by_folder(folder, pictures) or _by_image_sets(folder, pictures)
    if not found:
        found = {Path(os.path.abspath(folder)).stem: _without_strays(folder, pictures)}
    taken = {path for own in found.values() for path in own}
    _say_left_out([path for path in pictures if path not in taken])
    return {split: partial(list, own) for split, own in found.items()}


def _folders_of(picture: str, top: str) -> list[str]:
    """Those below `top`, with `images` for each of its other names, such as JPEGImages."""
    parts = picture[len(top) :].strip(os.sep).split(os.sep)[:-1]
    return ["images" if part.lower() in PICTURE_FOLDERS else part for part in parts]


def _without_strays(top: str, pictures: list[str]) -> list[str]:
    """Those in `images`, if there is such a folder and no picture outside it has labels."""
    inside = [path for path in pictures if _folders_of(path, top)[:1] == ["images"]]
    if not inside or any(map(_has_labels, set(pictures).difference(inside))):
        return pictures
    return inside


def _by_folder(top: str, pictures: Sequence[str]) -> dict[str, list[str]]:
    """A split's folder lies in `top`, in `images`, or in a folder that holds all the pictures."""
    folders = [_folders_of(path, top) for path in pictures]
    shared = [names[0] for names in zip(*folders) if len(set(names)) == 1]
    outer = {"images", *(name for name in shared if not split_called(name))}
    found: dict[str | None, list[str]] = defaultdict(list)
    for path, own in zip(pictures, folders):
        first = next((name for name in own if name not in outer), "")
        found[split_called(first)].append(path)
    others = found.pop(None, [])
    if found and "train" not in found and any(map(_has_labels, others)):  # as in obj/ and test/
        note(f"there is no folder called train, so that split is the rest, such as {others[0]}")
        found["train"] = others
    return {split: found[split] for split in SPLITS if split in found}


def _by_image_sets(top: str, pictures: Sequence[str]) -> dict[str, list[str]]:
    """Pascal VOC lists each split's pictures by their paths in JPEGImages, without endings."""
    lists = sorted(Path(top, "ImageSets", "Main").glob("*.txt"))
    files = {split_called(path.stem): path for path in lists}
    if trainval := next((path for path in lists if path.stem == "trainval"), None):
        files.setdefault("train", trainval)
    by_name = {}
    for path in pictures:
        if (folders := _folders_of(path, top))[:1] == ["images"]:
            by_name["/".join([*folders[1:], Path(path).stem])] = path
    found = {}
    for split in filter(files.__contains__, SPLITS):
        if names := [
            name.replace("\\", "/") for name in read_lines(files[split], "a list") if name
        ]:
            missing = os.path.join(top, "JPEGImages", "")
            found[split] = [by_name.get(name, f"{missing}{name}.jpg") for name in names]
    return found


def _has_labels(picture: str) -> bool:
    return bool(label_file(picture, ".txt") or label_file(picture, ".xml"))


def _say_left_out(pictures: Sequence[str]) -> None:
    """Those without labels are mostly masks, drawings or a README's figures."""
    labelled = next(filter(_has_labels, pictures), None)
    if pictures:
        say = warn if labelled else note
        count = plural(len(pictures), "picture")
        say(f"left out {count} that no split holds, such as {labelled or pictures[0]}")
