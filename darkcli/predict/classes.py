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
    if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
        raise wrong(parameter, "a class's name or number", wanted)
    count, text = network.classes, str(wanted)
    if not count:
        raise DarkcliError("this network has no classes to choose from", file=network.file)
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
    """The numbers of these classes. A name that several classes share stands for them all."""
    if wanted is None:
        return None
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    found = set()
    for one in as_list("classes", wanted, "a list of names or numbers"):
        first = find_class(network, names, one, "each of classes")
        found.add(first)
        name = name_of(names, first)
        if name and isinstance(one, str) and name.casefold() == one.casefold():
            found.update(c for c, other in enumerate(names[: network.classes]) if other == name)
    return sorted(found)


def class_label(class_id: int, name: str | None) -> str:
    return f"{name} (class {class_id})" if name else f"class {class_id}"
