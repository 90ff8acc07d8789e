"""The pictures and arrays that a folder or a list stands for."""

from __future__ import annotations

import os
from pathlib import Path

from darkcli.common.files import failure, reading
from darkcli.common.text import lines_of
from darkcli.darknet.cfg.sidecars import find_beside
from darkcli.errors import DarkcliError

SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
    ".ppm", ".pgm", ".tga", ".npy",
)  # fmt: skip


def expanded(name: str) -> list[str]:
    """The inputs in a folder, by name. Any other path stands for itself."""
    if not os.path.isdir(name):
        return [name]
    try:
        found = [n for n in os.listdir(name) if n.lower().endswith(SUFFIXES) and n[0] != "."]
    except OSError as error:
        raise failure(error, "read", name) from None
    if not found:
        hint = "folders inside it are not searched; use `find ... | darkcli ... --list -`"
        raise DarkcliError("this folder holds no pictures or arrays", hint=hint, file=name)
    return [os.path.join(name, n) for n in sorted(found)]


def read_list(listing: str) -> list[str]:
    """Paths count from the working directory, as in Darknet, or else from the list's folder."""
    with reading(listing) as file:
        data = file.read()
    names = filter(None, (line.strip('"') for line in lines_of(data, "a list of paths", listing)))
    return [n if os.path.lexists(n) else str(find_beside(n, Path(listing)) or n) for n in names]
