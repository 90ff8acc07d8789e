"""The cfgs that come with darkcli, and opening a cfg that may be one of them."""

from __future__ import annotations

import os
from pathlib import Path

from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike, is_missing, label, read_limited
from darkcli.common.text import warn_of_guess
from darkcli.darknet.cfg.document import Document, parse_document, read_document
from darkcli.errors import DarkcliError, note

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


def open_cfg(cfg: File) -> Document:
    """From a path, the name of a bundled cfg, or a stream."""
    check_path("cfg", cfg, stream=True)
    if not isinstance(cfg, str | os.PathLike):
        document = parse_document(read_limited(cfg, label(cfg)), label(cfg))
    elif path := bundled_cfg(cfg):
        note(f"using the bundled {path.name}", topic=path.name)
        document = parse_document(path.read_bytes(), path.name, path)
    elif is_missing(cfg):
        bare = not os.path.dirname(cfg)
        hint = f"the bundled ones are {', '.join(bundled_names())}" if bare else ""
        raise DarkcliError("there is no such file", hint=hint, file=cfg)
    else:
        document = read_document(Path(cfg))
    if document.sections:
        warn_of_guess(document.text, document.encoding, document.file)
    return document
