"""Finding a project's training logs, by what they hold, since they may have any name."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from darkcli.common.files import PathLike
from darkcli.darknet.logs.reading import OUT_OF_MEMORY, TRAINING
from darkcli.darknet.logs.text import open_log
from darkcli.errors import DarkcliError
from darkcli.project.kinds import file_type

_CANDIDATE = re.compile(r".*\.(log|out|txt|ipynb)(\.\d+)?(\.gz)?|(.*[-_])?(log|output)", re.I)
_NAMED_AS_LOG = re.compile(r"(?<![a-z])(log|out(put)?|nohup)(?![a-z])", re.I)
_NOT_THE_PROJECTS = ("site-packages", "node_modules", "__pycache__")
_DEEPEST, _MOST_FOLDERS, _MOST_FILES, _MOST_LINES = 3, 300, 200, 10_000
_MOST_TEXTS = 20  # in a folder; more are label files


def find_logs(folder: PathLike) -> list[str]:
    """The newest first. It looks three folders deep, and at the start of 200 files at most."""
    logs = filter(is_log, islice(_candidates(Path(folder)), _MOST_FILES))
    return sorted(logs, key=os.path.getmtime, reverse=True)


def _candidates(top: Path) -> Iterator[str]:
    """Those nearer the top come first."""
    waiting = deque([(top, 0)])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        _, subfolders, names = next(os.walk(folder), ("", [], []))
        for name in sorted(subfolders) if depth < _DEEPEST else ():
            if not name.startswith(".") and name not in _NOT_THE_PROJECTS:
                waiting.append((folder / name, depth + 1))
        names = [name for name in names if _CANDIDATE.fullmatch(name) and name[0] != "."]
        texts = {name for name in names if file_type(name) == "text"}
        if len(texts) > _MOST_TEXTS:
            names = [name for name in names if name not in texts or _NAMED_AS_LOG.search(name)]
        yield from (str(folder / name) for name in sorted(names))


def is_log(path: str) -> bool:
    if not os.path.isfile(path):  # a pipe would wait for ever
        return False
    try:
        with open_log(path) as text:
            lines = text.lines if text.is_notebook else islice(text.lines, _MOST_LINES)
            return any(map(_shows_training, lines))
    except DarkcliError:
        return False


def _shows_training(line: str) -> bool:
    return bool(TRAINING.search(line) or ("CUDA Error" in line and OUT_OF_MEMORY.search(line)))
