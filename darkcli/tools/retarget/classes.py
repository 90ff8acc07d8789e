"""The classes that a model is to have, and which of its present ones each of them is."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, cast

from darkcli.common.arguments import as_list, wrong
from darkcli.common.files import PathLike, is_missing, path_of
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names, read_names
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.classes import find_class
from darkcli.project.names import check_class_count, name_of


class Classes(NamedTuple):
    names: tuple[str, ...]
    origins: tuple[int | None, ...]  # the old class whose rows each takes, or None for new rows
    training: bool
    file: str | None = None  # that new names were read from


def class_name(names: Names, class_id: int) -> str:
    return name_of(names, class_id) or f"class_{class_id}"


def kept(keep: str | Iterable[str | int], names: Names, network: Network) -> Classes:
    """Some of the classes, by name or number and in the order given. Text is split at commas."""
    if isinstance(keep, str):
        keep = [word.strip() for word in keep.split(",")]
    wanted = as_list("keep", keep, "a list of classes' names or numbers")
    if not wanted:
        raise wrong("keep", "at least one class", keep)
    ids = [find_class(network, names, item, "each of keep") for item in wanted]
    if twice := [i for i, times in Counter(ids).items() if times > 1]:
        raise DarkcliError(f"{option('keep')} names {class_name(names, twice[0])} more than once")
    return Classes(tuple(class_name(names, i) for i in ids), tuple(ids), training=False)


def counted(count: int) -> Classes:
    return Classes(tuple(class_name((), i) for i in range(count)), (None,) * count, training=True)


def _lists_names(text: str) -> bool:
    """Whether text such as `cat,dog` or `cat` is the names themselves, and not their file."""
    if "," in text:
        return is_missing(text) and not text.lower().endswith((".names", ".txt"))
    return not os.path.isfile(text) and bool(re.fullmatch(r"[^./\\]+", text))


def _new_names(to: PathLike | Iterable[str]) -> tuple[str, ...]:
    if isinstance(to, str) and _lists_names(to):
        if "," not in to:
            note(f"there is no file {to}, so that is taken as the name of the only class")
        to = [name.strip() for name in to.removesuffix(",").split(",")]
        if "" in to:
            raise DarkcliError(f"{option('to')} has an empty name", hint="delete the spare comma")
        if twice := [name for name, times in Counter(to).items() if name and times > 1]:
            raise DarkcliError(f"{option('to')} names {twice[0]} more than once")
    if not (path := path_of(to)):
        given = as_list("to", cast("Iterable[str]", to), "a names file or a list of names")
        if not given or not all(map(_is_name, given)):
            raise wrong("to", "a list of names, each of one line", to)
        return tuple(name.strip() for name in given)
    wanted = read_names(path)
    if not wanted:
        raise DarkcliError("it has no names", hint="write one on each line", file=path)
    if "" in wanted:
        message = "this line is empty, and Darknet would count it as a class"
        raise DarkcliError(message, hint="delete it", file=path, line=wanted.index("") + 1)
    return wanted


def _is_name(item: object) -> bool:
    return isinstance(item, str) and len(item.strip().splitlines()) == 1


def named(to: PathLike | Iterable[str], names: Names, count: int) -> Classes:
    """New classes. Each that has the name of an old one carries on from it."""
    wanted = _new_names(to)
    check_class_count(len(wanted), path_of(to))
    if not names:
        warn("the model has no names file, so no class can be carried over by its name")
    exact = {name: i for i, name in reversed(list(enumerate(names[:count]))) if name}
    folded = {name.casefold(): i for name, i in exact.items()}
    origins = tuple(exact.get(name, folded.get(name.casefold())) for name in wanted)
    path = None if isinstance(to, str) and _lists_names(to) else path_of(to)
    return Classes(wanted, origins, training=True, file=path)
