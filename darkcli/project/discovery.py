"""Finding the models among files and in folders, each with the files that belong to it.

Other programs have files with the same endings, such as setup.cfg, and those are skipped.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import failure, identify
from darkcli.darknet.cfg.document import Section, read_document
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.layers import REGISTRY
from darkcli.errors import DarkcliError
from darkcli.project.data_file import DATA_KEYS
from darkcli.project.kinds import DARKNET_TYPES, beside, file_type
from darkcli.project.pairing import CfgIndex, names_file_of, pair_up, project_folder

# Other programs have a [network] or a [route] too, but not with these keys.
_TELLING_KEYS = frozenset({
    "batch", "subdivisions", "width", "height", "channels", "inputs", "learning_rate",
    "filters", "stride", "activation", "output", "layers", "anchors", "classes",
})  # fmt: skip


class Bundle(NamedTuple):
    """The files of one model."""

    cfg: str | None
    weights: list[str]
    names: list[str]
    data: list[str]


def bundles_of(
    files: Mapping[str, Sequence[str]], folders: Sequence[str], dialect: str
) -> tuple[list[Bundle], list[str]]:
    """The models, and the files in the folders that were skipped as other programs'.

    `files` are by kind. They go with the only cfg, or else with those named like them, or else by
    what they hold; and so do the files of a folder that has no cfg. Any that no cfg takes get a
    bundle of their own.
    """
    given = [(kind, path) for kind in ("weights", "names", "data") for path in files[kind]]
    bundles = _Bundles(files["cfg"])
    found, skipped = [], []
    for folder in folders:
        cfgs, others = [], []
        for path in _files_under(folder):
            if is_foreign(path):
                skipped.append(path)
            elif file_type(path) == "cfg":
                cfgs.append(path)
            else:
                others.append(path)
        if not cfgs and not others:
            raise DarkcliError("there is no Darknet cfg in this folder", file=folder)
        if not cfgs:
            given += [(file_type(path), path) for path in others]
            continue
        found += [(file_type(path), path) for path in others]
        for cfg in cfgs:
            bundles.of(cfg)
        for path, cfg in pair_up(cfgs, others, dialect):
            bundles.add(bundles.of(cfg), file_type(path), path)
    cfgs = list(filter(None, (bundle.cfg for bundle in bundles.all)))
    if not cfgs:
        if folders:
            bundles.add_strays(given)
        elif given:
            alone = bundles.new(None)
            for kind, path in given:
                bundles.add(alone, kind, path)
        return bundles.all, skipped
    index = CfgIndex(cfgs)
    for kind, path in given:
        for cfg in cfgs if len(cfgs) == 1 else index.named_like(path):
            bundles.add(bundles.of(cfg), kind, path)
    if left := {path for kind, path in given if kind == file_type(path) and not bundles.has(path)}:
        for path, cfg in pair_up(cfgs, [path for _, path in (*given, *found)], dialect):
            if path in left:
                bundles.add(bundles.of(cfg), file_type(path), path)
    bundles.add_strays([*given, *found])
    return bundles.all, skipped


def bundles_in(folder: str, dialect: str) -> list[Bundle]:
    """Those of one folder, which may have none."""
    if all(map(is_foreign, _files_under(folder))):
        return []
    return bundles_of({kind: [] for kind in DARKNET_TYPES}, [folder], dialect)[0]


def cfg_of_data(data: str, dialect: str) -> str | None:
    """The one cfg of its project that goes with a .data file.

    Only one level of subfolders is searched, since the file may lie in a home folder.
    """
    folder = project_folder(data)
    near = [str(path) for level in ("*", "*/*") for path in sorted(folder.glob(level))]
    cfgs, others = (
        [p for p in near if file_type(p) == kind and os.path.isfile(p) and not is_foreign(p)]
        for kind in ("cfg", "data")
    )
    pairs = pair_up(cfgs, others, dialect)
    found = [cfg for path, cfg in pairs if os.path.realpath(path) == os.path.realpath(data)]
    if len(found) != 1:
        return None
    return found[0] if os.path.isabs(data) else os.path.relpath(found[0])


class _Bundles:
    """Bundles being filled. A file counts once, under however many paths it is reached."""

    def __init__(self, cfgs: Sequence[str]) -> None:
        self.all: list[Bundle] = []
        self._by_cfg: dict[str, Bundle] = {}
        self._owners: dict[str, set[str | None]] = {}  # the cfgs of each other file
        for cfg in cfgs:
            self.of(cfg)

    def new(self, cfg: str | None) -> Bundle:
        self.all.append(Bundle(cfg, [], [], []))
        return self.all[-1]

    def of(self, cfg: str) -> Bundle:
        real = os.path.realpath(cfg)
        if real not in self._by_cfg:
            self._by_cfg[real] = self.new(cfg)
        return self._by_cfg[real]

    def has(self, path: str) -> bool:
        return os.path.realpath(path) in self._owners

    def add(self, bundle: Bundle, kind: str, path: str) -> None:
        owners = self._owners.setdefault(os.path.realpath(path), set())
        if bundle.cfg not in owners:
            owners.add(bundle.cfg)
            getattr(bundle, kind).append(path)

    def add_strays(self, files: Sequence[tuple[str, str]]) -> None:
        """Those that are in no bundle yet. Names that a .data file points to are read with it."""
        pointed_to = {names_file_of(path) for kind, path in files if kind == "data"}
        for kind, path in files:
            real = os.path.realpath(path)
            if real not in self._owners and real not in pointed_to:
                self.add(self.new(None), kind, path)


def _files_under(top: str) -> Iterator[str]:
    """Those at any depth that are named as a model's files are. Hidden ones are left out."""

    def refuse(error: OSError) -> None:
        raise failure(error, "read", error.filename)

    for folder, subfolders, names in os.walk(top, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and file_type(name) in DARKNET_TYPES:
                path = str(Path(folder, name))
                if os.path.isfile(path) or not os.path.exists(path):  # a broken link is a fault
                    yield path


def is_foreign(path: str) -> bool:
    """Whether it is another program's, as setup.cfg and iris.data are."""
    kind, file = file_type(path), Path(path)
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
