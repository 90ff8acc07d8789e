"""Finding Darknet's files in a folder, among other programs' files with the same endings."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from darkcli.common.files import failure, identify
from darkcli.darknet.cfg.document import Section, read_document
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.layers import REGISTRY
from darkcli.errors import DarkcliError
from darkcli.project.companions import beside, kind_of
from darkcli.tools.check.project import DATA_KEYS

# Other programs have a [network] or a [route] too, but not with these keys.
_TELLING_KEYS = frozenset({
    "batch", "subdivisions", "width", "height", "channels", "inputs", "learning_rate",
    "filters", "stride", "activation", "output", "layers", "anchors", "classes",
})  # fmt: skip


def files_under(top: str) -> Iterator[str]:
    """Those at any depth that are named as a model's files are. Hidden ones are left out."""

    def refuse(error: OSError) -> None:
        raise failure(error, "read", error.filename)

    for folder, subfolders, names in os.walk(top, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and kind_of(name) != "input":
                path = str(Path(folder, name))
                if os.path.isfile(path) or not os.path.exists(path):  # a broken link is a fault
                    yield path


def is_foreign(path: str) -> bool:
    """Whether it is another program's, as setup.cfg and iris.data are."""
    kind, file = kind_of(path), Path(path)
    if kind == "cfg":
        return not beside(file, ".weights") and _is_foreign_cfg(path)
    if beside(file, ".cfg"):
        return False
    if kind == "names":
        data = beside(file, ".data")
        return data is not None and _is_foreign_data(str(data))
    return kind == "data" and _is_foreign_data(path)


def _is_foreign_cfg(path: str) -> bool:
    try:
        document = read_document(path)
    except DarkcliError:
        return False
    if identify(bytes(document)[:512]) or not bytes(document).strip():  # a download that failed
        return False
    return not any(map(_is_darknets, document.sections))


def _is_darknets(section: Section) -> bool:
    name, keys = section.name.lower(), {entry.key for entry in section.entries}
    if name in ("convolutional", "maxpool", "yolo"):
        return True
    return (name in NET_NAMES or name in REGISTRY) and bool(not keys or keys & _TELLING_KEYS)


def _is_foreign_data(path: str) -> bool:
    try:
        document = read_document(path)
    except DarkcliError:
        return os.access(path, os.R_OK)  # too large, like the .data file of an ONNX model
    entries = [*document.preamble, *(e for section in document.sections for e in section.entries)]
    return not any(entry.key in DATA_KEYS and entry.text for entry in entries)
