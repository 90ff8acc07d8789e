"""Keeping, renaming and merging the classes of a data set."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeAlias

from darkcli.common.arguments import as_list, wrong
from darkcli.common.records import Record
from darkcli.common.wording import listed, option, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import LEFT_OUT, Classes, ClassMap, at, folded
from darkcli.dataset.records import Dataset
from darkcli.errors import DarkcliError, note
from darkcli.project.names import name_of

Keep: TypeAlias = str | Iterable[str | int]  # names or numbers; text is split at commas
Rename: TypeAlias = Mapping[str, str] | Mapping[int, str]


@dataclass
class ClassChange(Record):
    name: str
    new_name: str | None  # None if the class was left out
    boxes: int


def class_name(names: Names, class_id: int) -> str:
    return name_of(names, class_id) or f"class_{class_id}"


def kept_ids(keep: Keep, names: Names, find: Callable[[str | int], list[int]]) -> list[int]:
    """In the order given. `find` gives the classes that one name or number stands for."""
    if isinstance(keep, str):
        keep = [word.strip() for word in keep.split(",")]
    wanted = as_list("keep", keep, "a list of classes' names or numbers")
    if not wanted:
        raise wrong("keep", "at least one class", keep)
    found = [tuple(find(item)) for item in wanted]
    if twice := [ids[0] for ids, times in Counter(found).items() if times > 1]:
        raise DarkcliError(f"{option('keep')} names {class_name(names, twice[0])} more than once")
    return list(dict.fromkeys(class_id for ids in found for class_id in ids))


def change_classes(
    dataset: Dataset, keep: Keep | None, rename: Rename | None
) -> tuple[Dataset, list[ClassChange]]:
    """Classes that get one name become one, in the place of the first. All pictures stay."""
    if not dataset.has_boxes:
        raise DarkcliError("only a detector's classes can be changed")
    old = tuple(class_name(dataset.names, class_id) for class_id in range(len(dataset.names)))
    new = _renamed(old, {} if rename is None else rename)
    kept = list(range(len(old)))
    if keep is not None:
        kept = kept_ids(keep, old, lambda item: _kept_by(item, old, new))
    merged = {name for name, was in zip(new, old) if name != was}
    names: list[str] = []
    ids = [LEFT_OUT] * len(old)
    for class_id in kept:
        if new[class_id] in merged and new[class_id] in names:
            ids[class_id] = names.index(new[class_id])
        else:
            ids[class_id] = len(names)
            names.append(new[class_id])
    boxes = boxes_by_class(dataset)
    changes = [
        ClassChange(old[class_id], None if new_id == LEFT_OUT else names[new_id], boxes[class_id])
        for class_id, new_id in enumerate(ids)
        if new_id == LEFT_OUT or names[new_id] != old[class_id]
    ]
    changed = renumber(dataset, tuple(names), ids)
    _say(changes, {names[new_id] for new_id, n in Counter(ids).items() if new_id >= 0 and n > 1})
    pairs = zip(dataset.pictures, changed.pictures)
    if emptied := sum(len(was.boxes) > len(now.boxes) == 0 for was, now in pairs):
        note(f"pictures that lost all their boxes stay, as negatives: {emptied:,}")
    return changed, changes


def renumber(dataset: Dataset, names: Names, ids: Sequence[int]) -> Dataset:
    """`ids` has each class's place among the new `names`, or `LEFT_OUT`."""
    classes = ClassMap.of(dataset.names, names, ids)
    if not classes.changes_nothing:
        dataset = dataset.with_each(lambda picture: picture.renumbered(classes))
    return replace(dataset, names=names)


def boxes_by_class(dataset: Dataset) -> Counter[int]:
    return Counter(class_id for own in dataset.pictures for class_id in own.class_ids.tolist())


def _say(changes: Sequence[ClassChange], merged: set[str]) -> None:
    for change in changes:
        if change.new_name:
            how = "merged into" if change.new_name in merged else "renamed to"
            boxes = plural(change.boxes, "box", "boxes")
            note(f"{short(change.name)} was {how} {short(change.new_name)}: {boxes}")
    if dropped := sorted((own for own in changes if not own.new_name), key=lambda own: -own.boxes):
        boxes = plural(sum(own.boxes for own in dropped), "box", "boxes")
        each = [f"{own.boxes:,} of {short(own.name)}" for own in dropped]
        note(f"left out {boxes}: {listed(each)}")


def _is_name(item: str | int, names: Names) -> bool:
    return isinstance(item, str) and Classes(names).find(item) is not None


def _called(item: str | int, names: Names) -> list[int]:
    """The classes with this name; failing that, the one with this number. An int is a number."""
    if isinstance(item, bool) or not isinstance(item, str | Integral):
        raise wrong("a class", "a name or a number", item)
    classes = Classes(names)
    with at(None):
        if not _is_name(item, names) and re.fullmatch(r"-?[0-9]{1,9}", str(item)):
            return [classes.by_number(int(item))]
        name = names[classes.by_name(str(item))]
    return [class_id for class_id, own in enumerate(names) if own == name]


def _renamed(old: tuple[str, ...], rename: Rename) -> tuple[str, ...]:
    """The new name of each class. All change at once, so that two can be swapped."""
    if not isinstance(rename, Mapping):
        raise wrong("rename", "a dict from old names to new ones", rename)
    given: dict[int, str] = {}
    for item, name in rename.items():
        if not isinstance(name, str) or len(name.strip().splitlines()) != 1:
            raise wrong(f"the new name of {item}", "one line of text", name)
        for class_id in _called(item, old):
            if given.setdefault(class_id, name.strip()) != name.strip():
                raise DarkcliError(f"{option('rename')} gives {old[class_id]} two names")
    spelling = {folded(name): name for name in given.values()}  # Dog and dog are one class
    new = (given.get(class_id, name) for class_id, name in enumerate(old))
    return tuple(spelling.get(folded(name), name) for name in new)


def _kept_by(item: str | int, old: Names, new: Names) -> list[int]:
    """A class may be called by its new name or by its old one."""
    if not _is_name(item, new):
        return _called(item, old)
    found = _called(item, new)
    if _is_name(item, old) and not set(_called(item, old)) <= set(found):
        message = f"{option('keep', item)} may mean the old {item}, or the one renamed to that"
        numbers = f"{_called(item, old)[0]} for the first, or {found[0]} for the second"
        raise DarkcliError(message, hint=f"give its number: {numbers}")
    return found
