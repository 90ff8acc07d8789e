"""What several paths have in common, and what a stored file may say of one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath


def file_name(path: object) -> str:
    """Without the folders of any system, which name the user once a file is handed over."""
    return re.split(r"[/\\]", str(path))[-1]


def shared_folder(folders: Iterable[str]) -> str | None:
    """The deepest that holds them all. None if there are none, or they are on different drives."""
    try:
        return os.path.commonpath([os.path.abspath(folder) for folder in folders])
    except ValueError:
        return None


def inner_paths(paths: Sequence[str]) -> list[str]:
    """Each from the deepest folder that holds them all, or else from its drive."""
    whole = [PurePath(os.path.abspath(path)) for path in paths]
    top = shared_folder(str(path.parent) for path in whole)
    return [path.relative_to(top or path.anchor).as_posix() for path in whole]
