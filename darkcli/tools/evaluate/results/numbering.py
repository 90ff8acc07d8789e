"""What the numbers in a file of results stand for: its image ids, category ids and classes."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from darkcli.common.wording import listed, option, short
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import Classes, LabelError
from darkcli.dataset.coco import as_id
from darkcli.dataset.records import LabelledPicture
from darkcli.errors import note, warn
from darkcli.predict.formats import COCO_IDS, image_id_of, is_coco
from darkcli.tools.evaluate.results.entries import ResultsFile
from darkcli.tools.evaluate.results.formats import Keys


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
    for rival in usual:
        if len(theirs := rival.known(ids)) == len(meanings) and theirs != meanings:
            warn(f"{file.path}: {field} goes by {chosen.title}, but would also fit {rival.title}")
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
