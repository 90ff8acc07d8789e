"""The pictures that a file of labels names, and which files those are."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any

from darkcli.common.paths import ByEnding, Parts
from darkcli.common.wording import listed, plural, short
from darkcli.dataset.records import digest_of
from darkcli.errors import DarkcliError, note
from darkcli.project.pictures import pictures_in
from darkcli.project.splits import split_in_name, split_of_picture, split_twins

_HINT = "give each of the file's names its folder"


class Images:
    """`names` has the path that the file at `path` gives to each image, by the image's id."""

    def __init__(self, path: str, names: Mapping[Any, str]) -> None:
        self.path, self.names = path, names
        split = split_in_name(PurePath(path).stem)[0]
        self._twins = cache(lambda folder: split_twins(folder, split))

    def paths(self) -> list[str]:
        """One for each image, whether or not its picture is there."""
        return _paths(list(self.names.values()), self.path)

    def keys_of(self, pictures: Sequence[str]) -> list[Any]:
        """As `key_of`. Of namesakes, an image goes to the one that has most of its folders."""
        keys = list(map(self.key_of, pictures))
        claims: dict[Any, list[str]] = defaultdict(list)
        for picture, key in zip(pictures, keys):
            claims[key].append(picture)
        for key, own in claims.items():
            if key is None or len(own) == 1:
                continue
            namesakes = ByEnding((_parts(picture), picture) for picture in own)
            _, claims[key] = namesakes.closest(PurePath(self.names[key]).parts)
            if len(set(map(digest_of, claims[key]))) > 1:
                message = f"image {short(str(key))} could be {listed(claims[key], 'or')}"
                raise DarkcliError(message, hint=_HINT, file=self.path)
        return [
            key if key is not None and picture in claims[key] else None
            for picture, key in zip(pictures, keys)
        ]

    def key_of(self, picture: str) -> Any:
        """The id of the image that has the picture's name, and most of its folders; or None."""
        _, best = self._by_ending.closest(_parts(picture))
        best = [key for key in best if not self._is_elsewhere(self.names[key], picture)]
        if len(best) > 1:
            message = f"images {listed(best)} could each be {picture}"
            raise DarkcliError(message, hint=_HINT, file=self.path)
        return best[0] if best else None

    def _is_elsewhere(self, name: str, picture: str) -> bool:
        """Whether the image is a namesake of the picture, as valid/1.jpg is of train/1.jpg."""
        if _in_other_splits(name, picture):
            return True
        folder, file = os.path.split(picture)
        places = [os.path.join(_home(self.path), name)]
        if not os.path.dirname(name):
            places += [os.path.join(twin, file) for twin in self._twins(folder)]
        found = [os.path.realpath(place) for place in places if os.path.isfile(place)]
        if not found or os.path.realpath(picture) in found:
            return False
        if len(name_parts := PurePath(name).parts) > 1 and _parts(picture)[-2] == name_parts[-2]:
            return False  # the same folder, of resized pictures perhaps
        return digest_of(picture) not in map(digest_of, found)

    @cached_property
    def _by_ending(self) -> ByEnding[Any]:
        return ByEnding((PurePath(name).parts, key) for key, name in self.names.items())


def _home(path: str) -> str:
    """The pictures lie below the file's folder; or beside that, if it is called annotations."""
    folder = os.path.dirname(path) or os.curdir
    if os.path.basename(os.path.abspath(folder)) == "annotations":
        return os.path.normpath(os.path.join(folder, os.pardir))
    return folder


def _parts(picture: str) -> Parts:
    return PurePath(os.path.abspath(picture)).parts


def pictures_near(path: str) -> list[str]:
    """Those that a file of labels may mean."""
    with suppress(DarkcliError):  # there may be no picture at all
        return [os.path.normpath(own) for own in pictures_in(_home(path), recursive=True)]
    return []


def _in_other_splits(name: str, picture: str) -> bool:
    one, other = split_of_picture(name), split_of_picture(os.path.abspath(picture))
    return bool(one and other and one != other)


def _paths(names: list[str], file: str) -> list[str]:
    folder = _home(file)
    stated = [os.path.normpath(os.path.join(folder, name)) for name in names]
    if all(map(os.path.isfile, stated)):
        return stated
    found = [
        path if os.path.isfile(path) else likeliest
        for path, likeliest in zip(stated, _likeliest(names, file))
    ]
    claims = Counter(found)
    paths = [own if own and claims[own] == 1 else path for own, path in zip(found, stated)]
    if absent := [path for path in paths if not os.path.isfile(path)]:
        count = f"{len(absent):,} of {plural(len(paths), 'picture')}"
        note(f"for {count}, such as {absent[0]}, there are labels but no file that is surely it")
    return paths


def _likeliest(names: list[str], file: str) -> list[str | None]:
    """The picture with most of a name's folders; then val2017/a.jpg, for instances_val2017.json."""
    by_ending = ByEnding((PurePath(path).parts, path) for path in pictures_near(file))
    title = PurePath(file).stem
    words = {title, *title.replace("-", "_").split("_")}

    @cache
    def choose(ending: Parts) -> str | None:
        _, namesakes = by_ending.closest(ending)
        best = [own for own in namesakes if words.intersection(PurePath(own).parts)] or namesakes
        return best[0] if len(best) == 1 else None

    found = (choose(by_ending.closest(PurePath(name).parts)[0]) for name in names)
    return [None if own and _in_other_splits(name, own) else own for name, own in zip(names, found)]
