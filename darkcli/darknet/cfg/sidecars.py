"""The small files that go with a cfg: class names and class trees."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import PathLike, read_small
from darkcli.common.text import UNREADABLE, read_lines
from darkcli.common.wording import short
from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.cfg.yaml_files import is_yaml, yaml_names
from darkcli.errors import DarkcliError

Names = tuple[str | None, ...]  # by class; it may be shorter than the number of classes


def read_names(path: PathLike) -> tuple[str, ...]:
    """Line i names class i. Empty lines count, as in Darknet, except at the end of the file."""
    if is_yaml(path):
        return yaml_names(path)
    names = read_lines(path, "a names file")
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def one_line(name: str) -> str:
    """As a names file can hold it."""
    name = re.sub("[\ud800-\udfff]", UNREADABLE, name)  # which JSON and YAML can spell
    return " ".join(name.replace("\0", " ").split())


def name_line(name: str | None, class_id: int) -> str:
    """As it is, unless a line of a names file could not hold it."""
    if name and re.search("[\0\r\n\ud800-\udfff]", name):
        name = one_line(name)
    return (name or "").strip() or f"class_{class_id}"


def names_bytes(names: Iterable[str | None], sources: Iterable[PathLike | None]) -> bytes:
    """A names file. A name from one of the `sources` keeps the bytes that it has there.

    Their code page is only a guess, and writing the letters as UTF-8 would make that permanent.
    """
    stored: dict[str, bytes] = {}
    for path in sources:
        if path and not is_yaml(path):
            document = parse_document(read_small(path))
            for line, raw in zip(document.lines, document.narrow_lines()):
                stored.setdefault(
                    line.rstrip("\0\x1a").replace("\ufeff", "").strip(), raw.strip(b" \t\r\n\0\x1a")
                )
    lines = []
    for class_id, given in enumerate(names):
        name = name_line(given, class_id)
        if name not in stored and UNREADABLE in name:
            message = f'the class name "{short(name)}" has bytes that are no letters'
            raise DarkcliError(message, hint="fix its file, and save that as UTF-8")
        lines.append(name.encode() if name.isascii() else stored.get(name, name.encode()))
    return b"".join(line + b"\n" for line in lines)


def find_beside(name: str, owner: Path | None) -> Path | None:
    """A file that another names: in the working directory as Darknet has it, else beside `owner`.

    Models are often handed over in one folder, so the bare file name is tried there as well.
    """
    path = Path(name.replace("\\", "/"))
    places = [Path(name), path]
    if owner:
        places += [owner.parent / path, owner.parent / path.name]
    return next((place for place in places if os.path.exists(place)), None)


class Tree(NamedTuple):
    """Classes in a hierarchy. Each run of classes with one parent shares a softmax."""

    parents: tuple[int, ...]  # -1 for a root; always below the class's own index
    group_sizes: tuple[int, ...]


def read_tree(path: PathLike) -> Tree:
    parents: list[int] = []
    sizes: list[int] = []
    for number, line in enumerate(read_lines(path, "a tree file"), start=1):
        if not line:
            continue
        words = [*line.split(), "-1"]  # Darknet takes a name alone for a root
        try:
            parent = max(int(words[1]), -1)
        except ValueError:
            parent = len(parents)
        if parent >= len(parents):
            message = "the parent must be -1 or the number of an earlier class"
            hint = "write each line as `name parent`, counting classes from 0"
            raise DarkcliError(message, hint=hint, file=path, line=number, source=line)
        if parents and parents[-1] == parent:
            sizes[-1] += 1
        else:
            sizes.append(1)
        parents.append(parent)
    return Tree(tuple(parents), tuple(sizes))
