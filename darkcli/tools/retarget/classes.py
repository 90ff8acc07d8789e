"""The classes that a model is to have, and which of its present ones each of them is."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from darkcli.darknet.cfg.sidecars import read_names
from darkcli.darknet.companions import Names, name_of
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError, warn
from darkcli.predict.classes import find_class


class Classes(NamedTuple):
    names: tuple[str, ...]
    origins: tuple[int | None, ...]  # the old class whose rows each takes, or None for new rows
    training: bool


def label(names: Names, class_id: int) -> str:
    return name_of(names, class_id) or f"class_{class_id}"


def kept(text: str, names: Names, network: Network) -> Classes:
    """Some of the classes, by name or number and joined by commas, in the order given."""
    ids = [find_class(network, names, word.strip()) for word in text.split(",")]
    if twice := [i for i, times in Counter(ids).items() if times > 1]:
        raise DarkcliError(f"--keep names {label(names, twice[0])} more than once")
    return Classes(tuple(label(names, i) for i in ids), tuple(ids), training=False)


def counted(count: int) -> Classes:
    return Classes(tuple(label((), i) for i in range(count)), (None,) * count, training=True)


def named(path: str, names: Names, count: int) -> Classes:
    """The classes of a names file. Each that has the name of an old one carries on from it."""
    wanted = read_names(path)
    if not wanted:
        raise DarkcliError("it has no names", hint="write one on each line", file=path)
    if "" in wanted:
        message = "this line is empty, and Darknet would count it as a class"
        raise DarkcliError(message, hint="delete it", file=path, line=wanted.index("") + 1)
    if not names:
        warn("the model has no names file, so no class can be carried over by its name")
    exact = {name: i for i, name in reversed(list(enumerate(names[:count]))) if name}
    folded = {name.casefold(): i for name, i in exact.items()}
    origins = tuple(exact.get(name, folded.get(name.casefold())) for name in wanted)
    return Classes(wanted, origins, training=True)
