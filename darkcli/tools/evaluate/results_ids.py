"""What the paths, image ids, category ids and classes in a file of results stand for.

They may have been written on another machine, and by a program that numbers them its own way.
"""

from __future__ import annotations

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from pathlib import PurePath
from typing import Any, NamedTuple
from unicodedata import normalize

from darkcli.common.paths import LONGEST_PATH, ByEnding, Parts
from darkcli.common.wording import listed, option, short
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import Classes, LabelError
from darkcli.dataset.coco import as_id
from darkcli.dataset.records import LabelledPicture
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.formats import COCO_IDS, image_id_of, is_coco
from darkcli.tools.evaluate.results_file import Keys, ResultsFile


class _Match(NamedTuple):
    path: str
    picture: str
    depth: float  # how many last parts they share; infinite if they are the same file


def match_paths(paths: Iterable[str], pictures: Sequence[str], file: str) -> dict[str, str]:
    """For each of the stored paths that has one, its picture. Both are spelled as they were given.

    A path that leads to none of them goes by its name and as many of its folders as agree. Each
    folder of pictures takes only the paths that agree with it best, so where old/valid/1.jpg is
    valid/1.jpg, old/train/2.jpg is not valid/2.jpg.
    """
    by_file = {os.path.realpath(picture): picture for picture in pictures}
    by_ending = ByEnding((_parts(os.path.abspath(own)), own) for own in by_file.values())

    matches, ambiguous = [], []
    for path in paths:
        if same := by_file.get(_real(path)):
            matches.append(_Match(path, same, inf))
            continue
        ending, namesakes = by_ending.closest(_parts(path))
        if len(namesakes) > 1:
            ambiguous.append((path, namesakes))
        elif namesakes and not _is_another(path, namesakes[0], len(ending)):
            matches.append(_Match(path, namesakes[0], len(ending)))

    matches = _best_of_each_folder(matches)
    owners: dict[str, str] = {}
    for path, picture, _ in matches:
        if (other := owners.setdefault(picture, path)) != path:
            message = f"both {other} and {path} could be {picture}"
            raise DarkcliError(message, hint="keep the results of one of them", file=file)
    for path, namesakes in ambiguous:
        if not all(picture in owners for picture in namesakes):
            message = f"{path} could be {listed(namesakes, 'or', 3)}"
            raise DarkcliError(message, hint="give the paths their folders", file=file)
    if moved := [match for match in matches if match.depth < inf]:
        example = f"{moved[0].path} is taken for {moved[0].picture}"
        note(f"the paths in {file} lead elsewhere, so they go by their endings: {example}")
    return {match.path: match.picture for match in matches}


def _best_of_each_folder(matches: list[_Match]) -> list[_Match]:
    best: dict[str, float] = defaultdict(float)
    for _, picture, depth in matches:
        best[os.path.dirname(picture)] = max(best[os.path.dirname(picture)], depth)
    return [match for match in matches if match.depth == best[os.path.dirname(match.picture)]]


def _is_another(path: str, picture: str, depth: int) -> bool:
    """Whether the path leads to another picture: as it is, or as old/train/1.jpg to train/1.jpg."""
    above = os.path.join(os.path.abspath(picture), *[os.pardir] * (depth + 1))
    beside = os.path.join(os.path.normpath(above), *_parts(path)[-depth - 1 :])
    others = [path, beside] if len(_parts(path)) > depth else [path]
    try:
        return any(os.path.isfile(own) and not filecmp.cmp(own, picture) for own in others)
    except OSError:  # the picture itself is absent, and only its labels are known
        return False


def _real(path: str) -> str:
    try:
        return os.path.realpath(path) if len(path) <= LONGEST_PATH else ""
    except ValueError:  # it has letters that no file's name can have
        return ""


def _parts(path: str) -> Parts:
    """With either slash, and with accents composed, which macOS keeps apart."""
    parts = re.split(r"[\\/]", normalize("NFC", path.strip()))
    return tuple(part for part in parts if part not in ("", "."))


class Numbering(NamedTuple):
    title: str
    meanings: Mapping[Any, Any]

    def known(self, keys: Keys) -> dict[Any, Any]:
        return {key: self.meanings[key] for key in keys.numbers if key in self.meanings}


def match_image_ids(
    file: ResultsFile, ids: Keys, pictures: Sequence[LabelledPicture]
) -> dict[Any, list[int]]:
    """For each image id that has any, its places in the split; several if it is listed twice."""

    def by(title: str, *rules: Callable[[LabelledPicture], Any]) -> Numbering:
        places = defaultdict(list)
        for place, picture in enumerate(pictures):
            for key in {rule(picture) for rule in rules}:
                places[key].append(place)
        return Numbering(title, places)

    named = by(
        "the pictures' names",
        lambda picture: image_id_of(picture.path),
        lambda picture: as_id(PurePath(picture.path).stem),
        lambda picture: PurePath(picture.path).name,
    )
    usual = [named]
    if file.by_detector_valid:
        leading = by("the numbers that names start with", lambda p: atoi(PurePath(p.path).name))
        usual = [leading, named]  # AlexeyAB's and hank-ai's rule, and pjreddie's
    if any(picture.coco for picture in pictures):
        usual.insert(0, by("the labels' ids", lambda picture: picture.coco and picture.coco.id))
    places = _choose(file, "image_id", ids, usual, [])
    for key, own in places.items():
        images = {(os.path.abspath(pictures[p].path), _coco_id(pictures[p])) for p in own}
        if len(images) > 1:
            paths = listed([pictures[place].path for place in own], "or", 3)
            hint = "give the pictures numbers of their own, or store results in a format with paths"
            raise file.error(ids.places[key], f"image_id {short(str(key))} could be {paths}", hint)
    return places


def _coco_id(picture: LabelledPicture) -> int | str | None:
    return picture.coco.id if picture.coco else None


def match_category_ids(
    file: ResultsFile, ids: Keys, pictures: Sequence[LabelledPicture], names: Names
) -> list[int]:
    """The class of each category id. One numbering has to explain them all."""
    classes = range(len(names))
    cocos = Numbering("COCO's ids, which have gaps", dict(zip(COCO_IDS, classes)))
    from_1 = Numbering("classes counted from 1", {own + 1: own for own in classes})
    coco = file.by_detector_valid or is_coco(len(names), names if any(names) else ())
    usual, others = ([cocos], [from_1]) if coco else ([from_1], [cocos])
    if 0 in ids.numbers:
        others.append(Numbering("classes counted from 0", {own: own for own in classes}))
    if labelled := next((picture.coco for picture in pictures if picture.coco), None):
        usual.insert(0, Numbering("the labels' ids", labelled.categories))
    class_ids = _choose(file, "category_id", ids, usual, others)
    for key, place in ids.places.items():
        if key not in class_ids:
            message = f"category_id {short(str(key))} is none of the {len(names):,} classes"
            hint = f"{option('names')} gives the classes, if the labels lack some"
            raise file.error(place, message, hint)
    return list(class_ids.values())


def _choose(
    file: ResultsFile, field: str, ids: Keys, usual: list[Numbering], others: list[Numbering]
) -> dict[Any, Any]:
    """The meanings in the first numbering of those that explain the most ids."""
    chosen = max(usual + others, key=lambda numbering: len(numbering.known(ids)))
    meanings = chosen.known(ids)
    if chosen is not usual[0]:
        say = note if chosen in usual and len(meanings) == len(ids.numbers) else warn
        say(f"{file.path}: {field} does not fit {usual[0].title}, so it goes by {chosen.title}")
    for other in usual:
        if len(theirs := other.known(ids)) == len(meanings) and theirs != meanings:
            warn(f"{file.path}: {field} goes by {chosen.title}, but would also fit {other.title}")
    return meanings


def match_classes(file: ResultsFile, keys: Keys, names: Names) -> list[int]:
    """The class of each number and name: by its name, or else by its number.

    Other names, as motorbike for motorcycle, go by number only if the rest keep their numbers.
    """
    classes = Classes(names)
    by_name: dict[Any, int] = {}
    for number, name in keys.numbers:
        if name and (found := classes.find(name)) is not None:
            twin = number in range(len(names)) and names[number] == names[found]
            by_name[number, name] = number if twin else found
    reordered = any(key[0] not in (None, class_id) for key, class_id in by_name.items())
    class_ids, renamed = [], []
    for (number, name), place in keys.places.items():
        try:
            if (number, name) in by_name:
                class_ids.append(by_name[number, name])
            elif number is None or (reordered and name):
                class_ids.append(classes.by_name(name))
            else:
                class_ids.append(classes.by_number(number))
                if name and names[number]:
                    renamed.append(f'"{short(name)}" as "{short(names[number])}"')
        except LabelError as error:
            raise file.error(place, error.message, error.hint) from None
    if reordered:
        note(f"{file.path} numbers the classes in another order, so they go by their names")
    if renamed:
        warn(f"{file.path} has other names, which go by their numbers: {listed(renamed, limit=3)}")
    return class_ids
