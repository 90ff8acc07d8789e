"""A .data file as Darknet would open it: from which folder, with which cfg, in which fork."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from darkcli.darknet.cfg.document import Document, Entry
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import DataFile
from darkcli.darknet.dialects import AB, Fork
from darkcli.project.project_paths import path_that_works, working_directory
from darkcli.tools.check.rules.names import Count
from darkcli.tools.check.subject import Cfg

NAMES_KEYS = ("names", "labels")
PATH_KEYS = (*NAMES_KEYS, "train", "valid", "test", "backup", "map", "difficult", "leaves")
DATA_KEYS = (*PATH_KEYS, "classes", "top", "results", "eval", "saveweights", "savelast")


class Project(NamedTuple):
    """What the rules about a .data file are given."""

    document: Document
    data: DataFile
    start: Path  # Darknet's working directory, from which paths here and in the lists count
    cfg: Cfg | None = None
    fork: Fork = AB
    expected: Count | None = None  # how many classes the other files say that there are
    prefixes: tuple[str, ...] = ("D1",)

    @property
    def classes(self) -> int | None:
        entry = self.data.entries.get("classes")
        return max(atoi(entry.text or ""), 0) or None if entry else None

    @property
    def names_key(self) -> str:
        """Inference falls back on `labels`, which otherwise serves only training and scoring."""
        return "names" if "names" in self.data.entries else "labels"

    def opened(self, key: str) -> Path | None:
        """What Darknet finds at the path that `key` gives. It searches for nothing."""
        entry = self.data.entries.get(key)
        path = self.start / as_read(entry) if entry else None
        return path if path and os.path.exists(path) else None

    def mended(self, key: str) -> str | None:
        """A path from `start` to what `key` was probably meant to give."""
        entry = self.data.entries.get(key)
        return path_that_works(as_meant(entry), self.start, self.data.path) if entry else None

    def meant(self, key: str) -> Path | None:
        """What Darknet finds, or else would find once the path is mended."""
        if opened := self.opened(key):
            return opened
        mended = self.mended(key)
        return Path(os.path.normpath(self.start / mended)) if mended else None

    def names_path(self) -> Path | None:
        path = self.meant(self.names_key)
        return path if path and os.path.isfile(path) else None


def project_of(document: Document, data: DataFile, cfg: Path | None = None) -> Project:
    paths = [as_meant(entry) for key, entry in data.entries.items() if key in PATH_KEYS]
    paths = [path.replace("\\", "/") for path in paths if path]
    return Project(document, data, working_directory(data.path, paths, cfg))


def as_read(entry: Entry) -> str:
    """Darknet deletes every blank in a line, and keeps the rest."""
    return "".join((entry.text or "").split())


def as_meant(entry: Entry) -> str:
    """Without a comment or quotes."""
    text = entry.text or ""
    return text.replace("\t#", " #").partition(" #")[0].strip().strip("\"'") or text
