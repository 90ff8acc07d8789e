"""The cfgs that come with darkcli."""

from __future__ import annotations

import os
from pathlib import Path

from darkcli.common.files import PathLike

_PACKAGE = Path(__file__).resolve().parent.parent
# A checkout keeps them beside the package. An editable install also copies them into
# site-packages, but imports the package from the checkout, and so finds these.
FOLDER = _PACKAGE / "cfgs" if (_PACKAGE / "cfgs").is_dir() else _PACKAGE.parent / "cfgs"
DEFAULT_CFG = FOLDER / "yolov3.cfg"
COCO_NAMES = FOLDER / "coco.names"


def bundled_names() -> list[str]:
    return sorted(path.name for path in FOLDER.glob("*.cfg"))


def bundled_cfg(name: PathLike) -> Path | None:
    """The bundled cfg that a bare name such as `yolov3` means, unless a file here has that name."""
    text = os.fspath(name)
    wanted = text.removesuffix(".cfg") + ".cfg"
    return FOLDER / wanted if wanted in bundled_names() and not os.path.isfile(text) else None


def find_cfg(name: PathLike) -> Path:
    return bundled_cfg(name) or Path(name)


def is_bundled(path: PathLike | None) -> bool:
    return path is not None and Path(path).resolve().parent == FOLDER
