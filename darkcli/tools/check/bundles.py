"""Which of the files given to `check` belong together."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import failure, is_missing
from darkcli.common.hints import option
from darkcli.common.wording import listed
from darkcli.darknet.cfg.document import read_document
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.companions import kind_of, model_stems
from darkcli.darknet.layers import REGISTRY
from darkcli.errors import DarkcliError, note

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


def bundles_of(files: Mapping[str, Sequence[str]], folders: Sequence[str]) -> list[Bundle]:
    """`files` are by kind. They go with the only cfg, or else with those named like them."""
    bundles = {os.path.realpath(cfg): Bundle(cfg, [], [], []) for cfg in files["cfg"]}
    for folder in folders:
        found = list(_in_folder(folder))
        if not found:
            raise DarkcliError("there is no Darknet cfg in this folder", file=folder)
        for bundle in found:
            bundles[os.path.realpath(bundle.cfg or "")] = bundle
    models, alone = list(bundles.values()), Bundle(None, [], [], [])
    strays: list[Bundle] = []
    for kind in COMPANIONS:
        for path in files[kind]:
            owners = models if len(models) == 1 else _named_like(path, models)
            if models and not owners:
                strays.append(alone := Bundle(None, [], [], []))
                if kind != "weights":
                    note(f"{path} is named like none of the cfgs, so it is checked alone")
            for owner in owners or [alone]:
                if os.path.realpath(path) not in map(os.path.realpath, owner.of_kind(kind)):
                    owner.of_kind(kind).append(path)
    return models + strays or [alone]


def _named_like(path: str, models: Sequence[Bundle]) -> list[Bundle]:
    """The cfgs with the same stem; if one of them is in the same folder, only that."""
    for stem in model_stems(Path(path)):
        named = [model for model in models if Path(model.cfg or "").stem == stem]
        if named:
            return [m for m in named if Path(m.cfg or "").parent == Path(path).parent] or named
    return []


def _in_folder(top: str) -> Iterator[Bundle]:
    """Each cfg at any depth, with the files beside it that are named like it."""

    def refuse(error: OSError) -> None:
        raise failure(error, "read", error.filename)

    for folder, subfolders, names in os.walk(top, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = [str(Path(folder, name)) for name in sorted(names) if not name.startswith(".")]
        paths = [path for path in paths if os.path.isfile(path)]
        cfgs = [path for path in paths if kind_of(path) == "cfg" and not _is_foreign(path)]
        models = [Bundle(cfg, [], [], []) for cfg in cfgs]
        for path in paths:
            for owner in _named_like(path, models) if kind_of(path) in COMPANIONS else ():
                owner.of_kind(kind_of(path)).append(path)
        yield from models


def _is_foreign(path: str) -> bool:
    """Whether it is another program's settings, such as Python's setup.cfg."""
    with suppress(DarkcliError):
        document = read_document(path)
        names = {section.name.lower() for section in document.sections}
        if names:
            return not names & {*NET_NAMES, *REGISTRY} and not document.preamble
        return bool(document.preamble) and all(e.text is not None for e in document.preamble)
    return False
