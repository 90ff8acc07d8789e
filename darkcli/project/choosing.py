"""Which project a folder stands for: its only one, or the likeliest of several.

Both are chosen from the same candidates, so that all commands take the same files.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from darkcli.common.wording import listed
from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import DataFile, folder_title, is_inside, read_data
from darkcli.project.discovery import Bundle, bundles_in
from darkcli.project.kinds import file_type, is_checkpoint, model_stems
from darkcli.project.label_paths import any_label_file
from darkcli.project.locate import cfg_named_like
from darkcli.project.pairing import classes_of, names_file_of, project_folder
from darkcli.project.pictures import files_in
from darkcli.project.splits import split_called

# The .data files that come with every clone of Darknet.
_STOCK = ("coco", "voc", "combine9k", "openimages", "imagenet1k", "imagenet22k", "imagenet9k")


class Candidate(NamedTuple):
    """A cfg and a .data file that may go together. Either may be lacking."""

    cfg: str | None
    data: str | None
    weights: list[str]
    names: list[str]
    has_lists: bool = False  # whether the .data file leads to a list of pictures
    is_paired: bool = True  # by `check`, and not just by the number of classes

    @property
    def names_source(self) -> str | None:
        """The file that gives the model its names."""
        if self.data and names_file_of(self.data):
            return self.data
        return self.names[0] if len(self.names) == 1 else None

    def bundle(self) -> Bundle:
        return Bundle(self.cfg, self.weights, self.names, [self.data] if self.data else [])


class Choice(NamedTuple):
    folder: str
    home: str  # the folder; or if it has several projects, the part that is this one's
    files: Candidate
    others: list[Candidate]


def only_project(folder: str, cfg: str | None, dialect: str) -> tuple[str | None, list[Candidate]]:
    """The .data file that a folder stands for, if any, and the models that go with the pictures.

    Of several .data files, `cfg` must choose one.
    """
    bundles = bundles_in(folder, dialect)
    cfg = cfg and _spelt_as(cfg, [bundle.cfg for bundle in bundles if bundle.cfg])
    lists = _with_lists(bundles)
    models = [own for own in _candidates(bundles, lists) if own.cfg and own.is_paired]
    named = [own for own in models if own.cfg == cfg]
    found = _listing_data(models)
    if found and _has_other_labelled_pictures(folder, [lists[path] for path in found]):
        return None, named
    found = _listing_data(named) or found
    if not found and lists and not any(_pictures_below(folder)):
        found = list(lists)
    if not found:
        return None, named or models
    if len(found) > 1:
        hint = "add the cfg of one, or give its files instead"
        raise DarkcliError(f"it holds several projects: {listed(found)}", hint=hint, file=folder)
    note(f"using {found[0]}, the project in {folder_title(Path(folder))}")
    chosen = [own for own in models if own.data == found[0] and cfg in (None, own.cfg)]
    return found[0], chosen or named


def choose_project(folder: str, cfg: str | None = None, data: str | None = None) -> Choice:
    """The one with lists of pictures and the newest checkpoints, unless `cfg` or `data` says."""
    bundles = bundles_in(folder, "auto")
    cfg = cfg and _spelt_as(cfg, [bundle.cfg for bundle in bundles if bundle.cfg])
    data = data and _spelt_as(data, [path for bundle in bundles for path in bundle.data])
    if cfg and all(bundle.cfg != cfg for bundle in bundles):
        bundles.append(Bundle(cfg, [], [], []))
    if data and all(data not in bundle.data for bundle in bundles):
        bundles.append(Bundle(None, [], [], [data]))
    lists = _with_lists(bundles)
    found = sorted(_candidates(bundles, lists), key=_merit, reverse=True)
    wanted = [own for own in found if cfg in (None, own.cfg) and data in (None, own.data)]
    if cfg and (data or not any(own.data for own in wanted)):
        data = data or _only_fitting(cfg, lists)
        wanted = [_joined(next(b for b in bundles if b.cfg == cfg), data, lists)]
    if not wanted:
        return Choice(folder, folder, _without_cfg(bundles), [])
    best = wanted[0]
    others = [own for own in found if own[:2] != best[:2] and _is_rival(own, best)]
    return Choice(folder, _home(folder, best, lists) if others else folder, best, others)


def _with_lists(bundles: Iterable[Bundle]) -> dict[str, DataFile]:
    """Their .data files that lead to a list of pictures, as Darknet's own coco.data does not."""
    found = {}
    for path in dict.fromkeys(path for bundle in bundles for path in bundle.data):
        with suppress(DarkcliError):
            data = read_data(path)
            if any(split_called(key) and data.locate(entry) for key, entry in data.entries.items()):
                found[path] = data
    # Darknet's voc.data names /home/pjreddie/data/voc/train.txt, which is not the user's train.txt.
    own = {path: data for path, data in found.items() if _is_own(path) or data.opened("train")}
    return own or found


def _listing_data(candidates: Iterable[Candidate]) -> list[str]:
    return list(dict.fromkeys(own.data for own in candidates if own.data and own.has_lists))


def _has_other_labelled_pictures(folder: str, found: Sequence[DataFile]) -> bool:
    """Then it is a folder of pictures, somewhere in which a project happens to lie."""
    homes = {home for data in found for home in (project_folder(str(data.path)), data.start)}
    if any(is_inside(folder, home) for home in homes):
        return False
    outside = (p for p in _pictures_below(folder) if not any(is_inside(p, home) for home in homes))
    return any(map(any_label_file, outside))


def _pictures_below(folder: str) -> Iterator[str]:
    return (path for path in files_in(folder, recursive=True) if file_type(path) == "picture")


def _spelt_as(path: str, known: Sequence[str]) -> str:
    return next((own for own in known if os.path.realpath(own) == os.path.realpath(path)), path)


def _candidates(bundles: Sequence[Bundle], lists: dict[str, DataFile]) -> Iterator[Candidate]:
    models = [bundle for bundle in bundles if bundle.cfg]
    for model in models:
        yield from (_joined(model, data, lists) for data in model.data)
        if not model.data:
            yield _joined(model, None, lists)
    for data in (path for bundle in bundles if not bundle.cfg for path in bundle.data):
        fitting = models if len(models) == 1 else []
        if data in lists and not fitting:
            fitting = [own for own in models if classes_of(own.cfg or "") == lists[data].classes]
        joined = (_joined(model, data, lists) for model in fitting)
        yield max(joined, key=_merit, default=Candidate(None, data, [], [], data in lists))


def _only_fitting(cfg: str, lists: dict[str, DataFile]) -> str | None:
    classes = classes_of(cfg)
    fitting = [path for path, data in lists.items() if data.classes == classes]
    return fitting[0] if len(fitting) == 1 else None


def _joined(model: Bundle, data: str | None, lists: dict[str, DataFile]) -> Candidate:
    """What lies in another .data file's backup folder was trained on other pictures."""
    backups = {path: folder for path, own in lists.items() if (folder := _backup_of(own))}
    ours = backups.get(data or "")
    theirs = {os.path.realpath(folder) for folder in backups.values()} if data else set()
    weights = [own for own in model.weights if os.path.realpath(Path(own).parent) not in theirs]
    if ours:
        stem = Path(model.cfg or "").stem
        saved = [str(own) for own in sorted(ours.iterdir()) if file_type(own) == "weights"]
        paired = set(map(os.path.realpath, model.weights))
        saved = [p for p in saved if stem in model_stems(Path(p)) or os.path.realpath(p) in paired]
        weights += [_spelt_as(path, model.weights) for path in saved]
    is_paired = data is None or data in model.data
    names = model.names if is_paired else []
    return Candidate(model.cfg, data, weights, names, data in lists, is_paired)


def _backup_of(data: DataFile) -> Path | None:
    found = data.locate(entry) if (entry := data.entries.get("backup")) else None
    return found if found and found.is_dir() and os.access(found, os.R_OK) else None


def _is_own(data: str | None) -> bool:
    return data is not None and Path(data).stem not in _STOCK


def _merit(own: Candidate) -> tuple[float, ...]:
    """The greatest is the likeliest."""
    saved = [_changed(path) for path in own.weights if is_checkpoint(path)]
    file = own.cfg or own.data or ""
    return (
        own.has_lists,
        max(saved, default=0),
        _is_own(own.data),
        bool(own.weights),
        bool(own.cfg),
        own.is_paired,
        bool(own.data),
        -len(project_folder(file).parts),
        _changed(file),
    )


def _changed(path: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(path)
    return 0


def _is_rival(own: Candidate, best: Candidate) -> bool:
    """A cfg that just lies there, as Darknet's own do, is one only if the best has no more."""
    if own.data is None and own.cfg == best.cfg:
        return False
    if own.has_lists or own.weights or (own.cfg and _is_own(own.data)):
        return True
    return bool(own.cfg) and not (best.has_lists or best.weights or _is_own(best.data))


def _home(folder: str, best: Candidate, lists: dict[str, DataFile]) -> str:
    """Where Darknet is started, which is where it leaves its log."""
    data = lists.get(best.data or "")
    home = data.start if data else project_folder(best.cfg or best.data or folder)
    if not is_inside(home, folder):
        return folder
    return os.path.normpath(os.path.join(folder, os.path.relpath(home, folder)))


def _without_cfg(bundles: Sequence[Bundle]) -> Candidate:
    """Published weights may still have their cfg among the bundled ones."""
    weights = [path for bundle in bundles for path in bundle.weights]
    for path in weights:
        with suppress(DarkcliError):
            if cfg := cfg_named_like(Path(path)):
                own = [p for p in weights if cfg.stem in model_stems(Path(p))]
                return Candidate(str(cfg), None, own, [])
    return Candidate(None, None, weights, [])
