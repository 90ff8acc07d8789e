"""Which pictures a data set has, and in which splits.

A .data file or Ultralytics' data.yaml names them. A folder has them in folders of their own, or in
Pascal VOC's lists.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from darkcli.common.files import is_missing
from darkcli.common.paths import LONGEST_PATH, endings
from darkcli.common.text import read_lines
from darkcli.common.wording import option, plural, short
from darkcli.darknet.cfg.yaml_files import are_texts, read_yaml
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.data_file import DataFile
from darkcli.project.kinds import file_type
from darkcli.project.label_paths import PICTURE_FOLDERS, any_label_file
from darkcli.project.lists import read_list
from darkcli.project.names import NAMES_FILES
from darkcli.project.pictures import pictures_in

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


def split_in_name(name: str) -> tuple[str | None, list[str]]:
    """The split that a word of a name such as instances_val.json stands for, and the others."""
    words = re.split(r"[_.-]", name)
    split = next(filter(None, map(split_called, words)), None)
    return split, [word for word in words if not split_called(word)]


def split_of_source(path: str) -> str | None:
    """Such as valid for Val2017, valid/images, instances_val.json or valid/_annotations.json."""
    whole = Path(os.path.abspath(path))
    if not whole.is_dir():
        return split_in_name(whole.stem)[0] or split_called(whole.parent.name)
    return split_called(whole.parent.name if whole.name.lower() in PICTURE_FOLDERS else whole.name)


def split_of_picture(path: str) -> str | None:
    """By the two nearest folders, as in valid/images/1.jpg and images/train/1.jpg."""
    return next(filter(None, map(split_called, reversed(Path(path).parts[-3:-1]))), None)


def split_twins(path: str, split: str | None) -> list[str]:
    """The same for another split: train.txt for valid.txt, or train/images for val/images."""
    whole = Path(os.path.abspath(path))
    for own in (whole, whole.parent):
        kind, rest = split_in_name(own.name)
        # A folder such as train-detector is no split.
        if kind and split and (kind != split or not rest or own.is_file()):
            with suppress(OSError):
                found = (p for p in own.parent.iterdir() if split_in_name(p.name) == (split, rest))
                return [str(twin / whole.relative_to(own)) for twin in sorted(found)]
    return []


def splits_of_path(path: str) -> Splits:
    """Of a folder, a data.yaml, a list or one picture."""
    if is_missing(path):
        raise DarkcliError("there is no such file or folder", file=path)
    if os.path.isdir(path):
        return splits_of_folder(path)
    if file_type(path) == "yaml":
        return {split: partial(pictures_of, own) for split, own in yaml_places(path).items()}
    if os.path.basename(path) in NAMES_FILES:
        hint = f"give it with {option('names')}"
        raise DarkcliError("this holds names, not a list of pictures", hint=hint, file=path)
    is_picture = file_type(path) == "picture"
    return {Path(path).stem: lambda: [path] if is_picture else _listed(path)}


def pictures_of(paths: Sequence[str]) -> list[str]:
    """Of several folders, lists and pictures. One that several of them hold comes once."""
    found: list[str] = []
    seen: set[str] = set()
    for path in paths:
        if file_type(path) == "yaml":
            raise DarkcliError("a YAML file has to be given alone", file=path)
        own = [picture for part in splits_of_path(path).values() for picture in part()]
        new = {picture: os.path.abspath(picture) for picture in own}
        found += [picture for picture in own if new[picture] not in seen]
        seen.update(new.values())
    return found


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
    return _listed(data.require(key), "" if data.start == Path() else str(data.start))


def _listed(listing: str | Path, start: str = "") -> list[str]:
    return [entry.path for entry in read_list(listing, start)]


def yaml_places(path: str) -> dict[str, list[str]]:
    """For each split, its folders and lists. One that is not here is left out, if it is `test`."""
    document, found = read_yaml(path), {}
    root = document.get("path", "")
    keys = {split_called(key): key for key in sorted(document, key=len)[::-1] if document[key]}
    for split in filter(keys.__contains__, SPLITS):
        key = keys[split]
        value = document[key]
        written = [value] if isinstance(value, str) else value
        if not are_texts([root]) or not are_texts(written):
            raise DarkcliError(f"path or {key} is not a path", file=path)
        if any(len(root) + len(own) > LONGEST_PATH for own in written):
            message = f"path with {key} is over the limit of {LONGEST_PATH:,} letters"
            raise DarkcliError(message, file=path)
        places = {own: _yaml_place(root, own, path) for own in written}
        lost = next((own for own, place in places.items() if not place), None)
        if lost is not None and split != "test":
            message = f"{key}: {short(lost)} is not here"
            raise DarkcliError(message, hint="fix the path, or name the folder", file=path)
        if lost is not None:  # Roboflow writes this line even if there is no such split
            note(f"{path}: {short(lost)} is not here, so there is no test split")
        elif places:
            found[split] = list(filter(None, places.values()))
    if not found:
        raise DarkcliError("it names no pictures", hint="add train: or val:", file=path)
    return found


def _yaml_place(root: str, written: str, file: str) -> str | None:
    """As much of the path's end as lies beside the file; for Roboflow's ../train, that is train."""
    home = os.path.dirname(file)
    whole = os.path.join(root, written).replace("\\", "/")
    parts = [part for part in whole.split("/") if part not in ("", ".", "..")]
    beside = [os.path.join(home, *ending) for ending in endings(parts)]
    if len(parts) > 1 and parts[-1] == "images" and written.strip("./") != "images":
        beside.pop()  # that word alone does not say which split's they are
    stated = os.path.normpath(os.path.join(home, whole))
    places = [*beside[:1], stated, *beside[1:]]
    found = next(filter(os.path.exists, places), None)
    if found and os.path.realpath(found) != os.path.realpath(stated):
        message = f"{file}: {found} is read in place of {short(whole, 200)}"
        note(message, topic=message)
    return found


def splits_of_folder(folder: str, pictures: list[str] | None = None) -> Splits:
    """Every picture below it, or of those given, is in a split or is said to be left out."""
    pictures = pictures_in(folder, recursive=True) if pictures is None else pictures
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
    if not inside or any(map(any_label_file, set(pictures).difference(inside))):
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
    if found and "train" not in found and any(map(any_label_file, others)):  # as in obj/ and test/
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
        lines = read_lines(files[split], "a list")
        if names := [line.replace("\\", "/") for line in lines if line]:
            missing = os.path.join(top, "JPEGImages", "")
            found[split] = [by_name.get(name, f"{missing}{name}.jpg") for name in names]
    return found


def _say_left_out(pictures: Sequence[str]) -> None:
    """Those without labels are mostly masks, drawings or a README's figures."""
    labelled = next(filter(any_label_file, pictures), None)
    if pictures:
        say = warn if labelled else note
        count = plural(len(pictures), "picture")
        say(f"left out {count} that no split holds, such as {labelled or pictures[0]}")
