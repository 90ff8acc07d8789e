"""Which of the files given to `check` belong together."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from darkcli.common.files import is_missing
from darkcli.common.hints import command, option
from darkcli.common.wording import listed
from darkcli.darknet.network.exported import needs_cfg
from darkcli.errors import DarkcliError
from darkcli.project.companions import is_exported, kind_of
from darkcli.tools.check.folders import files_under, is_foreign
from darkcli.tools.check.pairing import CfgIndex, names_file_of, pair_up
from darkcli.tools.check.subject import Setting

COMPANIONS = ("weights", "names", "data")


class Bundle(NamedTuple):
    """The files of one model."""

    cfg: str | None
    weights: list[str]
    names: list[str]
    data: list[str]

    def of_kind(self, kind: str) -> list[str]:
        return {"weights": self.weights, "names": self.names, "data": self.data}[kind]


def sort_paths(
    paths: Sequence[str], named: Mapping[str, str | None]
) -> tuple[dict[str, list[str]], list[str]]:
    """The files by kind, among them those that are `named` as one, and the folders."""
    files = {kind: [*filter(None, [named.get(kind)])] for kind in ("cfg", *COMPANIONS)}
    folders = []
    for given in filter(is_exported, [*paths, *named.values()]):
        raise needs_cfg(given, command("check"))
    for path in paths:
        if is_missing(path):
            raise DarkcliError("there is no such file", file=path)
        if os.path.isdir(path):
            folders.append(path)
        elif kind_of(path) in files:
            files[kind_of(path)].append(path)
        else:
            ways = listed([option("cfg", path), option("weights"), option("names")], "or")
            hint = f"say what it is with {ways}"
            raise DarkcliError("its name does not say what it is", hint=hint, file=path)
    if not folders and not any(files.values()):
        raise DarkcliError("there is nothing to check", hint="name a cfg, other files or a folder")
    return files, folders


def bundles_of(
    files: Mapping[str, Sequence[str]], folders: Sequence[str], setting: Setting
) -> tuple[list[Bundle], list[str]]:
    """The models, and the files in the folders that were skipped as other programs'.

    `files` are by kind. They go with the only cfg, or else with those named like them, or else by
    what they hold; and so do the files of a folder that has no cfg. Any that no cfg takes get a
    bundle of their own.
    """
    given = [(kind, path) for kind in COMPANIONS for path in files[kind]]
    bundles = _Bundles(files["cfg"])
    found, skipped = [], []
    for folder in folders:
        cfgs, others, foreign = _contents(folder)
        skipped += foreign
        if not cfgs:
            given += [(kind_of(path), path) for path in others]
            continue
        found += [(kind_of(path), path) for path in others]
        for cfg in cfgs:
            bundles.of(cfg)
        for path, cfg in pair_up(cfgs, others, setting):
            bundles.add(bundles.of(cfg), kind_of(path), path)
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
    if left := {path for kind, path in given if kind == kind_of(path) and not bundles.has(path)}:
        for path, cfg in pair_up(cfgs, [path for _, path in (*given, *found)], setting):
            if path in left:
                bundles.add(bundles.of(cfg), kind_of(path), path)
    bundles.add_strays([*given, *found])
    return bundles.all, skipped


def _contents(folder: str) -> tuple[list[str], list[str], list[str]]:
    """Its cfgs, Darknet's other files, and other programs' files."""
    cfgs: list[str] = []
    others: list[str] = []
    foreign: list[str] = []
    for path in files_under(folder):
        if is_foreign(path):
            foreign.append(path)
        else:
            (cfgs if kind_of(path) == "cfg" else others).append(path)
    if not cfgs and not others:
        raise DarkcliError("there is no Darknet cfg in this folder", file=folder)
    return cfgs, others, foreign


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
            bundle.of_kind(kind).append(path)

    def add_strays(self, files: Sequence[tuple[str, str]]) -> None:
        """Those that are in no bundle yet. Names that a .data file points to are read with it."""
        pointed_to = {names_file_of(path) for kind, path in files if kind == "data"}
        for kind, path in files:
            real = os.path.realpath(path)
            if real not in self._owners and real not in pointed_to:
                self.add(self.new(None), kind, path)
