"""What the paths, image ids, category ids and classes in a file of results stand for.

They may have been written on another machine, and by a program that numbers them its own way.
"""

from __future__ import annotations

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from math import inf
from pathlib import PurePath
from typing import Any, NamedTuple
from unicodedata import normalize

from darkcli.common.paths import LONGEST_PATH, ByEnding, Parts
from darkcli.common.wording import listed, option, short
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import Classes, ClassMap, LabelError
from darkcli.dataset.coco import as_id
from darkcli.dataset.records import LabelledPicture
from darkcli.errors import DarkcliError, note
from darkcli.predict.formats import COCO_IDS, image_id_of, is_coco
from darkcli.tools.evaluate.results_file import ClassKey, Keys, Place, Results, ResultsFile
from darkcli.tools.evaluate.results_readings import LEAST_FIT, Fit, Reading, choose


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


def match_image_ids(
    file: ResultsFile, ids: Keys, pictures: Sequence[LabelledPicture], fit: Fit
) -> Mapping[Any, list[int]]:
    """For each image id that has any, its places in the split; several if it is listed twice."""

    def by(title: str, *rules: Callable[[LabelledPicture], Any]) -> Reading:
        places = defaultdict(list)
        for place, picture in enumerate(pictures):
            for key in {rule(picture) for rule in rules}:
                places[key].append(place)
        return Reading(title, places)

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
    orders = [
        Reading(f"the pictures' order, from {n}", {n + own: [own] for own in range(len(pictures))})
        for n in (1, 0)
    ]
    hint = 'give each entry the "file_name" of its picture'
    readings = _possible(ids.numbers, usual, orders, others_may_lead=False)
    title, places = choose(file.path, "image_id", readings, fit, hint)
    if title == readings[0].title != usual[0].title:
        note(f"{file.path}: image_id does not fit {usual[0].title}, so it goes by {title}")
    # Where ids and pictures are both left over, those that agree may do so by chance.
    strange = [key for key in ids.numbers if key not in places]
    is_partial = strange and 0 < len(places) < len(pictures)
    if is_partial and fit(places).sum() < LEAST_FIT:
        message = f"image_id does not go by {title}: some, such as {short(str(strange[0]))}, are "
        message += "of no picture, and the boxes of the rest do not lie on their labels"
        raise DarkcliError(message, hint=hint, file=file.path)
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
    file: ResultsFile, keys: Keys, pictures: Sequence[LabelledPicture], names: Names, fit: Fit
) -> list[int]:
    """The class of each category id: by its name, or else by a numbering that explains them all."""
    ids, classes = {key for key, _ in keys.numbers}, range(len(names))
    cocos = Reading("COCO's ids, which have gaps", dict(zip(COCO_IDS, classes)))
    from_1 = Reading("classes counted from 1", {own + 1: own for own in classes})
    from_0 = Reading("classes counted from 0", {own: own for own in classes})
    coco = file.by_detector_valid or is_coco(len(names), names if any(names) else ())
    usual = [cocos, from_1] if coco else [from_1, cocos]
    if labelled := next((picture.coco for picture in pictures if picture.coco), None):
        usual.insert(0, Reading("the labels' ids", labelled.categories))

    find = Classes(names).find
    named = {key: find(name) for key, name in keys.numbers if name and find(name) is not None}
    if named:
        numberings = (reading.meanings for reading in [*usual, from_0])
        numbers = next((own for own in numberings if named.items() <= own.items()), {})
        entries = [((numbers.get(key), name), place) for (key, name), place in keys.places.items()]
        return match_classes(file, entries, names)

    readings = _possible(ids, usual, [from_0], others_may_lead=True)
    hint = 'give each entry the "category_name" of its class'
    for (key, _), place in keys.places.items():
        if key not in readings[0].meanings:
            message = f"category_id {short(str(key))} is none of the {len(names):,} classes"
            lacking = f"if the labels lack some classes, {option('names')} gives them all"
            raise file.error(place, message, f"{hint}; {lacking}")
    title, class_ids = choose(file.path, "category_id", readings, fit, hint)
    if title == readings[0].title != usual[0].title:
        note(f"{file.path}: category_id does not fit {usual[0].title}, so it goes by {title}")
    return [class_ids[key] for key, _ in keys.numbers]


def _possible(
    ids: Collection[Any], usual: list[Reading], others: list[Reading], others_may_lead: bool
) -> list[Reading]:
    """Those that explain the most ids, and then the `others` that explain all."""

    def of_ids(reading: Reading) -> Reading:
        meanings = reading.meanings
        return Reading(reading.title, {key: meanings[key] for key in ids if key in meanings})

    complete = [own for own in map(of_ids, others) if len(own.meanings) == len(ids)]
    leading = [*map(of_ids, usual), *(complete if others_may_lead else [])]
    most = max(len(own.meanings) for own in leading)
    return [own for own in leading if len(own.meanings) == most] + complete


def match_classes(
    file: Results, entries: Sequence[tuple[ClassKey, Place]], names: Names
) -> list[int]:
    """The class of each number and name, or `LEFT_OUT` if the labels have only some of them."""
    own: list[str | None] = [None] * len(names)  # as much of the writer's names file as shows
    slots = []
    for (number, name), _ in entries:
        if number not in range(len(names)) or own[number] not in (None, name):
            number = len(own)
            own.append(None)
        own[number] = name
        slots.append(number)
    classes = ClassMap(tuple(own), names, file.path, may_leave_out=True)
    class_ids = []
    for slot, ((number, name), place) in zip(slots, entries):
        try:
            if (class_id := classes.ids[slot]) is not None and (name or classes.in_order):
                class_ids.append(class_id)
            elif name:
                class_ids.append(classes.by_name(name))
            elif classes.in_order and number is not None:
                class_ids.append(Classes(names).by_number(number))
            else:
                raise LabelError("its class has no name, and the other names are in another order")
        except LabelError as error:
            raise file.error(place, error.message, error.hint) from None
    if any(number is not None for (number, _), _ in entries):
        classes.tell()
    return class_ids
