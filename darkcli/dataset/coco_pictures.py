"""Where the pictures of a COCO file lie, and the COCO files of pictures, if nothing says so."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from darkcli.common.units import plural
from darkcli.dataset.coco import CocoFile, common_ending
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
    namesakes = defaultdict(list)
    with suppress(DarkcliError):  # there may be no picture at all
        for path in pictures_below(folder):
            namesakes[os.path.basename(path)].append(os.path.normpath(path))
    found = [
        path if os.path.isfile(path) else _likeliest(name, namesakes[PurePath(name).name], title)
        for name, path in zip(names, stated)
    ]
    claims = Counter(found)
    paths = [own if own and claims[own] == 1 else path for own, path in zip(found, stated)]
    if absent := [path for path in paths if not os.path.isfile(path)]:
        count = f"{len(absent):,} of {plural(len(paths), 'picture')}"
        note(f"for {count}, such as {absent[0]}, there are labels but no file that is surely it")
    return paths


def _likeliest(name: str, namesakes: list[str], title: str) -> str | None:
    """The one with most of the name's folders; then val2017/a.jpg, for instances_val2017.json."""
    wanted, words = PurePath(name).parts, {title, *title.replace("-", "_").split("_")}
    merits = [
        (common_ending(wanted, parts), not words.isdisjoint(parts))
        for parts in (PurePath(path).parts for path in namesakes)
    ]
    best = max(merits, default=None)
    return namesakes[merits.index(best)] if best and merits.count(best) == 1 else None
