"""Names for the folders and files that a suggested command writes, so that it replaces nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain, count, filterfalse, takewhile
from pathlib import Path

from darkcli.darknet.bundled import is_bundled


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
