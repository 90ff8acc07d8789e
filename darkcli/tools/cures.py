"""Shell commands that cure a fault, and that run as they are pasted."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, count, filterfalse, takewhile
from pathlib import Path

from darkcli.darknet.bundled import is_bundled
from darkcli.darknet.cfg.document import Document
from darkcli.project.kinds import file_type


def shell_command(*words: str) -> str:
    return shlex.join(["darkcli", *words])


def file_words(kind: str, *paths: str) -> list[str]:
    """Files as arguments. A cfg, weights or names file that is not named as one gets its flag."""
    words = []
    for path in paths:
        safe = os.path.join(os.curdir, path) if path.startswith("-") else path
        words += [safe] if file_type(path) == kind or kind == "data" else [f"--{kind}", safe]
    return words


def new_folder(source: str | Path, purpose: str) -> str:
    """Such as `my-fixed` for my.cfg: one that does not exist, beside it if that can be."""
    return next(filterfalse(os.path.lexists, _folders_for(source, purpose)))


def written_copy(source: str, purpose: str, name: str = "") -> str | None:
    """The file in the last `new_folder` that was written, unless the source has changed since."""
    folders = takewhile(os.path.lexists, _folders_for(source, purpose))
    paths = [os.path.join(folder, name or os.path.basename(source)) for folder in folders]
    copy = next(filter(os.path.isfile, reversed(paths)), None)
    return copy if copy and os.path.getmtime(copy) >= os.path.getmtime(source) else None


def new_file(folder: str, name: str) -> str:
    """One that does not exist; in the current folder, if that one cannot be written to."""
    first = Path(folder if os.access(folder, os.W_OK) else os.curdir, name)
    return next(filterfalse(os.path.lexists, _numbered(first.with_suffix(""), first.suffix)))


def _folders_for(source: str | Path, purpose: str) -> Iterator[str]:
    source = Path(source)
    if source.name in ("", os.pardir):
        source = Path(source, os.pardir, source.resolve().name)
    beside = os.access(source.parent, os.W_OK) and not is_bundled(source)
    name = source.name if source.is_dir() else source.stem
    return _numbered(Path(source.parent if beside else os.curdir, f"{name.lstrip('-')}-{purpose}"))


def _numbered(first: Path, suffix: str = "") -> Iterator[str]:
    return chain([f"{first}{suffix}"], (f"{first}-{number}{suffix}" for number in count(2)))


def retarget_command(
    cfg: Document, dialect: str, settings: Iterable[str], *more: str, purpose: str = "fixed"
) -> str | None:
    """Of two `settings` of a key, the later wins. None for a cfg that is not a file."""
    if cfg.path is None:
        return None
    words = ["retarget", *file_words("cfg", cfg.file), *more]
    for key, value in dict(setting.split("=") for setting in settings).items():
        words += ["--set", f"{key}={value}"]
    if dialect != "auto":
        words += ["--dialect", dialect]
    if "--complete" not in more:
        words.append("--no-weights")
    return shell_command(*words, "-o", new_folder(cfg.path, purpose))
