"""Text from the author's files as the page has it: short, printable, and without any folder."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable

from darkcli.common.paths import file_name
from darkcli.common.text import printable
from darkcli.common.wording import short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.project.names import name_of

LONGEST_LINE, _LONGEST_NAME = 300, 60


def line_text(text: str, longest: int = LONGEST_LINE) -> str:
    return printable(short(text, longest).expandtabs(4))


def class_text(names: Names, class_id: int) -> str:
    return printable(short(name_of(names, class_id), _LONGEST_NAME)) or f"class {class_id}"


def file_text(path: object) -> str:
    return printable(file_name(path))


class FileTitles:
    """Files of one name in several folders are numbered in the order given: `best.weights (2)`."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)  # by name, then by path
        for path in paths:
            namesakes = self._numbers[file_text(path)]
            namesakes.setdefault(os.path.normpath(path), len(namesakes) + 1)

    def __call__(self, path: object) -> str:
        name = file_text(path)
        namesakes = self._numbers[name]
        number = namesakes.get(os.path.normpath(str(path)))
        return f"{name} ({number})" if number and len(namesakes) > 1 else name
