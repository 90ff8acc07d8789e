"""Where the pictures of a COCO file lie, and the COCO files of pictures, if nothing says so."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePath

from darkcli.common.paths import ByEnding, Parts
from darkcli.common.units import plural
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.folders import Splits, pictures_below
from darkcli.errors import DarkcliError, note


def splits_of_coco(coco: CocoFile) -> Splits:
    """One split, with a path for each image of the file, whether or not its picture is there.

    The pictures lie below the file's folder; or beside that, if it is called annotations.
    """
    folder = os.path.dirname(coco.path) or os.curdir
    if os.path.basename(os.path.abspath(folder)) == "annotations":
        folder = os.path.normpath(os.path.join(folder, os.pardir))
    title = PurePath(coco.path).stem
    return {title: lambda: _paths(list(coco.file_names.values()), folder, title)}


def coco_files(pictures: Sequence[str]) -> dict[str, str]:
    """For each folder of pictures, the COCO file that lies where some tool puts it."""
    folders = dict.fromkeys(map(os.path.dirname, pictures))
    found = {folder: next(filter(os.path.isfile, _coco_places(folder)), None) for folder in folders}
    return {folder: path for folder, path in found.items() if path}


def _coco_places(folder: str) -> list[str]:
    instances = f"annotations/instances_{os.path.basename(os.path.abspath(folder))}.json"
    places = [
        "_annotations.coco.json",  # Roboflow
        f"../{instances}",  # COCO itself
        f"../../{instances}",  # CVAT, whose splits lie in `images`
    ]
    return [os.path.normpath(os.path.join(folder, place)) for place in places]


def _paths(names: list[str], folder: str, title: str) -> list[str]:
    stated = [os.path.normpath(os.path.join(folder, name)) for name in names]
    if all(map(os.path.isfile, stated)):
        return stated
    found = [
        path if os.path.isfile(path) else likeliest
        for path, likeliest in zip(stated, _likeliest(names, folder, title))
    ]
    claims = Counter(found)
    paths = [own if own and claims[own] == 1 else path for own, path in zip(found, stated)]
    if absent := [path for path in paths if not os.path.isfile(path)]:
        count = f"{len(absent):,} of {plural(len(paths), 'picture')}"
        note(f"for {count}, such as {absent[0]}, there are labels but no file that is surely it")
    return paths


def _likeliest(names: list[str], folder: str, title: str) -> list[str | None]:
    """The picture with most of a name's folders; then val2017/a.jpg, for instances_val2017.json."""
    pictures = []
    with suppress(DarkcliError):  # there may be no picture at all
        pictures = [os.path.normpath(path) for path in pictures_below(folder)]
    by_ending = ByEnding((PurePath(path).parts, path) for path in pictures)
    words = {title, *title.replace("-", "_").split("_")}

    @cache
    def choose(ending: Parts) -> str | None:
        _, namesakes = by_ending.closest(ending)
        best = [own for own in namesakes if words.intersection(PurePath(own).parts)] or namesakes
        return best[0] if len(best) == 1 else None

    return [choose(by_ending.closest(PurePath(name).parts)[0]) for name in names]
