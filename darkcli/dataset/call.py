"""A `dataset` command or call, which a hint repeats with one change."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from darkcli.common.files import path_of
from darkcli.common.records import plain
from darkcli.common.wording import is_in_shell, option
from darkcli.project.kinds import file_type
from darkcli.project.label_paths import PICTURE_FOLDERS
from darkcli.project.new_paths import new_folder
from darkcli.project.splits import split_called

_MOST_PATHS = 6


@dataclass
class Call:
    sources: Sequence[object]
    cfg: str | None
    options: dict[str, Any]

    def _paths(self) -> list[str]:
        return list(filter(None, map(path_of, self.sources)))

    def text(self, **changes: object) -> str:
        """Where the sources are too many to repeat, or no paths, only the changes."""
        paths = self._paths()
        if len(paths) != len(self.sources) or len(paths) > _MOST_PATHS:
            return f"the same with {' '.join(_arguments(changes))}"
        arguments = _arguments({"cfg": self.cfg} | self.options | changes)
        if is_in_shell():
            return f"`{' '.join(['darkcli dataset', shlex.join(paths), *arguments])}`"
        first = repr(paths if len(paths) > 1 else paths[0])
        return f"darkcli.inspect_dataset({', '.join([first, *arguments])})"

    def writing(self) -> str:
        """Into a new folder beside the first source, and outside any split that it lies in."""
        source = Path(next(iter(self._paths()), os.curdir))
        if file_type(source) in ("json", "xml") and _is_part(source.parent):
            source = source.parent
        while _is_part(source) and source.parent.name:
            source = source.parent
        return self.text(output=new_folder(source, "clean"))


def _is_part(folder: Path) -> bool:
    return bool(split_called(folder.name)) or folder.name.lower() in PICTURE_FOLDERS


def _arguments(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name == "rename" and value and is_in_shell():
            yield from (option(name, f"{old}={new}") for old, new in value.items())
        elif value is not None and value is not False:
            yield option(name, plain(value), flag="-o" if name == "output" else "")
