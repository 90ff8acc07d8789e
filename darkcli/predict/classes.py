"""Classes as people name them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from numbers import Integral

from darkcli.common.arguments import as_list, wrong
from darkcli.common.wording import closest
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.purpose import Signature
from darkcli.errors import DarkcliError
from darkcli.project.names import name_of

Classes = Iterable[str | int] | str | int | None  # names or numbers; None is all


def find_class(
    network: Signature, names: Names, wanted: str | int, parameter: str = "class_"
) -> int:
    """The class with this name; failing that in any case; failing that with this number.

    An `int` is always a number, even where the classes are named with digits.
    """
    return _first_called(_count(network), names, wanted, parameter)


def _count(network: Signature) -> int:
    if not network.classes:
        raise DarkcliError("this network has no classes to choose from", file=network.file)
    return network.classes


def _first_called(count: int, names: Names, wanted: str | int, parameter: str) -> int:
    if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
        raise wrong(parameter, "a class's name or number", wanted)
    text = str(wanted)
    known = [name or "" for name in names[:count]]
    for spelling in (str, str.casefold):
        spelled = list(map(spelling, known))
        if isinstance(wanted, str) and text and spelling(text) in spelled:
            return spelled.index(spelling(text))
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text) < count:
        return int(text)
    hint = f"give a name or a number from 0 to {count - 1}"
    if close := closest(text, known, 0.6):
        hint = f"did you mean {close[0]}?"
    elif not any(known):
        hint = f"the classes have no names; give a .names file, or a number from 0 to {count - 1}"
    raise DarkcliError(f"there is no class {wanted!r}", hint=hint)


def find_classes(network: Signature, names: Names, wanted: Classes) -> list[int] | None:
    """The numbers of these classes."""
    if wanted is None:
        return None
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    found = set()
    for one in as_list("classes", wanted, "a list of names or numbers"):
        found.update(classes_called(_count(network), names, one, "each of classes"))
    return sorted(found)


def classes_called(count: int, names: Names, wanted: str | int, parameter: str) -> list[int]:
    """As `find_class`, but a name that several classes share stands for them all."""
    first = _first_called(count, names, wanted, parameter)
    name = name_of(names, first)
    if name and isinstance(wanted, str) and name.casefold() == wanted.casefold():
        return [c for c, other in enumerate(names[:count]) if other == name]
    return [first]


def spelling_of(names: Names, class_id: int) -> str:
    """What to type for this class and no other: its name if that will do, or else its number."""
    name, number = name_of(names, class_id), str(class_id)
    if name and name.isprintable() and name == name.strip() and names.count(name) == 1:
        return name
    while number in names:  # it is another class's name
        number = f"0{number}"
    return number


def class_label(class_id: int, name: str | None) -> str:
    return f"{name} (class {class_id})" if name else f"class {class_id}"
