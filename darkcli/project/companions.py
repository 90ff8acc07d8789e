"""Telling a model's files apart by name, and finding those that go with a cfg."""

from __future__ import annotations

import os
import re
from pathlib import Path

from darkcli.common.files import PathLike, path_of
from darkcli.common.units import plural
from darkcli.darknet.bundled import COCO_NAMES, bundled_cfg, is_bundled
from darkcli.darknet.cfg.sidecars import Names, read_data, read_names
from darkcli.darknet.network import Network
from darkcli.errors import warn

MOST_CLASSES = 100_000  # of a data set

_WEIGHTS = re.compile(r"\.(weights|backup|conv\.\d+)$", re.IGNORECASE)
_CHECKPOINT = re.compile(r"_(last|best|final|\d+)$")


def is_archive(name: PathLike) -> bool:
    """Whether weights of this name are the named arrays of an .npz."""
    return os.fspath(name).lower().endswith(".npz")


def is_exported(file: object) -> bool:
    """Whether this is the path of an ONNX file, which stands for a cfg and its weights."""
    return (path_of(file) or "").lower().endswith(".onnx")


def kind_of(name: PathLike) -> str:
    """cfg, weights, names, data or input."""
    text = os.fspath(name).lower()
    if _WEIGHTS.search(text):
        return "weights"
    return next((kind for kind in ("cfg", "names", "data") if text.endswith(f".{kind}")), "input")


def model_stems(path: Path) -> tuple[str, str]:
    """A file's name without its ending, and also without `_last`, `_1000` or the like."""
    stem = _WEIGHTS.sub("", path.name) if kind_of(path) == "weights" else path.stem
    return stem, _CHECKPOINT.sub("", stem)


def cfg_named_like(weights: Path) -> Path | None:
    """Beside the weights, in the working directory, beside their backup folder, or bundled."""
    names = [f"{stem}.cfg" for stem in model_stems(weights)]
    places = [folder / name for name in names for folder in (weights.parent, Path())]
    if weights.parent.name == "backup":
        places += [weights.parent.parent / name for name in names]
    return (
        next(filter(os.path.isfile, places), None) or bundled_cfg(names[0]) or bundled_cfg(names[1])
    )


def cfg_in_its_folder(weights: Path) -> Path | None:
    """Named like the weights, in a folder called cfg, as Darknet's own layout has it."""
    homes = (weights.parent, weights.parent.parent, Path())
    places = (home / "cfg" / f"{stem}.cfg" for stem in model_stems(weights) for home in homes)
    return next(filter(os.path.isfile, places), None)


def beside(cfg: Path | None, suffix: str) -> Path | None:
    """The file named like the cfg; for a bundled cfg, in the working directory."""
    if cfg is None:
        return None
    path = (Path() if is_bundled(cfg) else cfg.parent) / (cfg.stem + suffix)
    return path if os.path.isfile(path) else None


def given_names_file(given: PathLike | None) -> Path | None:
    """`given` is a names file, or a .data file that may point to one."""
    if given is None:
        return None
    return read_data(Path(given)).names_path() if kind_of(given) == "data" else Path(given)


def names_file(network: Network, given: PathLike | None = None) -> Path | None:
    path = given_names_file(given)
    cfg = network.document.path
    coco = COCO_NAMES if is_bundled(cfg) and network.heads else None
    return path or beside(cfg, ".names") or coco


def class_names(network: Network, path: Path | None) -> Names:
    if path is None:
        return ()
    names = read_names(path)
    if network.classes is not None and len(names) != network.classes:
        classes = plural(network.classes, "class", "classes")
        warn(f"{path} has {plural(len(names), 'name')}, but the network has {classes}")
    return tuple(name or None for name in names)


def name_of(names: Names, class_id: int) -> str | None:
    return names[class_id] if class_id < len(names) else None
