"""Which cfg each of the other files in a folder belongs to.

Everything is looked up in tables, so that the time grows only as the number of files does.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import reading
from darkcli.darknet.cfg.document import read_document
from darkcli.darknet.cfg.sidecars import read_names
from darkcli.darknet.misreadings.view import ForkView
from darkcli.darknet.network import draft_network
from darkcli.darknet.weights_file import PUBLISHED, read_header
from darkcli.errors import DarkcliError, warn
from darkcli.project.data_file import read_data
from darkcli.project.kinds import file_type, model_stems

# Folders that hold one part of a project, and are not projects themselves.
_PARTS = frozenset({
    "cfg", "cfgs", "config", "configs", "conf", "data", "model", "models", "backup", "weights",
})  # fmt: skip
Pairs = Iterator[tuple[str, str]]  # a file, and its cfg


class CfgIndex:
    """Cfgs by their names, and by the projects that they are in."""

    def __init__(self, cfgs: Iterable[str]) -> None:
        self.by_project: dict[Path, list[str]] = defaultdict(list)
        self._by_stem: dict[tuple[Path, str], list[str]] = {}  # the least deep under each folder
        depths: dict[tuple[Path, str], int] = {}
        for cfg in cfgs:
            self.by_project[project_folder(cfg)].append(cfg)
            for depth, folder in enumerate(_folders_above(cfg)):
                key = folder, Path(cfg).stem
                if key not in depths or depth < depths[key]:
                    depths[key], self._by_stem[key] = depth, []
                if depth == depths[key]:
                    self._by_stem[key].append(cfg)

    def project_around(self, path: str) -> Path | None:
        return next((f for f in _folders_above(path) if f in self.by_project), None)

    def named_like(self, path: str, within: Path | None = None) -> list[str]:
        """The nearest cfgs with the same stem, looking no higher than the folder `within`."""
        for folder in _folders_above(path):
            for stem in model_stems(Path(path)):
                if cfgs := self._by_stem.get((folder, stem)):
                    return cfgs
            if folder == within:
                break
        return []


def pair_up(cfgs: Sequence[str], files: Sequence[str], dialect: str) -> Pairs:
    """By name where that can be done, and else by what the files hold, within each project."""
    index = CfgIndex(cfgs)
    names_of = {path: names_file_of(path) for path in files if file_type(path) == "data"}
    pointed_to = set(names_of.values())
    loose: dict[tuple[Path, str], list[str]] = defaultdict(list)
    served: set[tuple[str, str]] = set()  # cfgs, and the kinds of file that they have by now

    def serve(pairs: Iterable[tuple[str, str]]) -> Pairs:
        for path, cfg in pairs:
            served.add((cfg, file_type(path)))
            if names_of.get(path):
                served.add((cfg, "names"))
            yield path, cfg

    for path in files:
        project = index.project_around(path)
        named = index.named_like(path, project)
        if len(named) == 1:
            yield from serve([(path, named[0])])
        elif project and os.path.realpath(path) not in pointed_to:
            loose[project, file_type(path)].append(path)
    for folder, members in index.by_project.items():
        models = _Models(members, dialect)
        yield from models.pair_weights(loose[folder, "weights"], served)
        for kind in ("data", "names"):
            # The project's own come before those of a copy inside it, as `dataset -o` writes.
            own = [path for path in loose[folder, kind] if project_folder(path) == folder]
            if own and own != loose[folder, kind]:
                yield from serve(models.pair_by_classes(own, served, kind, surely=True))
            yield from serve(models.pair_by_classes(loose[folder, kind], served, kind))


class _Facts(NamedTuple):
    classes: int | None = None
    ends: Sequence[int] = ()  # of each layer's weights, in bytes after the header


class _Models:
    """The cfgs of one project. They are read only if some file is named like none of them."""

    def __init__(self, cfgs: Sequence[str], dialect: str) -> None:
        self.cfgs, self.dialect = list(cfgs), dialect

    @cached_property
    def facts(self) -> dict[str, _Facts]:
        return {cfg: _facts_of(cfg, self.dialect) for cfg in self.cfgs}

    def pair_weights(self, files: Sequence[str], served: set[tuple[str, str]]) -> Pairs:
        """Each goes with the one cfg that it fits; a backbone with the one that it can start.

        If the only cfg has no weights otherwise, it gets those that fit nothing, as a cut file
        does. Published ones are left out, since they often lie around to start training from.
        """
        if not files:
            return
        whole: dict[int | None, list[str]] = defaultdict(list)
        partial: dict[int | None, list[str]] = defaultdict(list)
        for cfg, facts in self.facts.items():
            for end in facts.ends[-1:]:
                whole[end].append(cfg)
            for end in set(facts.ends):
                partial[end].append(cfg)
        payloads = {path: _payload_of(path) for path in files}
        only = self.cfgs[0] if len(self.cfgs) == 1 else None
        bare = (only, "weights") not in served and not whole.keys() & payloads.values()
        for path, payload in payloads.items():
            ending = Path(path).suffix.lower()
            fitting = partial[payload] if ending[1:].isdigit() else whole[payload]
            if len(fitting) == 1:
                yield path, fitting[0]
            elif only and bare and ending == ".weights" and payload not in PUBLISHED:
                yield path, only

    def pair_by_classes(
        self, files: Sequence[str], served: set[tuple[str, str]], kind: str, surely: bool = False
    ) -> Pairs:
        """A cfg without such a file gets the one that has as many classes.

        The only cfg and the only file go together even if they differ, which is then a fault. So
        do the only .data file and cfgs that all have the same count; but neither if `surely`.
        """
        cfgs = [cfg for cfg in self.cfgs if (cfg, kind) not in served]
        sole = len(files) == 1 and cfgs == self.cfgs and not surely
        if sole and len(cfgs) == 1:
            yield files[0], cfgs[0]
        elif files:
            counts = {facts.classes for facts in self.facts.values() if facts.classes}
            by_count: dict[int | None, list[str]] = {}
            for path in files:
                if count := next((n for n in _class_counts(path) if n in counts), None):
                    by_count.setdefault(count, []).append(path)
            if sole and kind == "data" and not by_count:
                if len(counts) == 1:
                    by_count[counts.pop()] = [files[0]]
                elif counts:
                    warn(f"no cfg has as many classes as {files[0]}; check it with its own cfg")
            for cfg in cfgs:
                if len(agreeing := by_count.get(self.facts[cfg].classes, [])) == 1:
                    yield agreeing[0], cfg


def project_folder(path: str) -> Path:
    """The folder that a file is in; or the one above, if that is called cfg, data or the like."""
    folders = _folders_above(path)
    return next((folder for folder in folders if folder.name.lower() not in _PARTS), folders[0])


def _folders_above(path: str) -> list[Path]:
    return list(Path(os.path.abspath(path)).parents)


def names_file_of(data: str) -> str | None:
    """The real path of the names file that a .data file points to."""
    with suppress(DarkcliError):
        if path := read_data(data).names_path():
            return os.path.realpath(path)
    return None


def class_count(cfg: ForkView) -> int | None:
    """If the heads differ, that of the last one whose input has the right size."""
    if cfg.heads:
        return ([head for head in cfg.heads if head.well_fed] or cfg.heads)[-1].classes
    return cfg.network.classes if cfg.network else None


def classes_of(cfg: str) -> int | None:
    return _facts_of(cfg, "auto").classes


def _facts_of(path: str, dialect: str) -> _Facts:
    with suppress(DarkcliError):
        cfg = ForkView(draft_network(read_document(path), dialect), None)
        slots = cfg.network.slots if cfg.network else ()
        return _Facts(class_count(cfg), list({s.layer: 4 * s.end for s in slots}.values()))
    return _Facts()


def _payload_of(path: str) -> int | None:
    with suppress(DarkcliError), reading(path) as file:
        return read_header(file, path)[1]
    return None


def _class_counts(path: str) -> list[int]:
    """A .data file has two: its own, and failing that the one of its names."""
    counts = []
    with suppress(DarkcliError):
        names: str | Path | None = path
        if file_type(path) == "data":
            data = read_data(path)
            counts.append(data.classes or 0)
            names = data.names_path()
        if names:
            counts.append(sum(map(bool, read_names(names))))
    return counts
