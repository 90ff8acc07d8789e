"""Reading the cfg that a caller names."""

from __future__ import annotations

import os
from pathlib import Path

from darkcli.common.arguments import check_path
from darkcli.common.files import File, is_missing, label, read_limited
from darkcli.common.text import warn_of_guess
from darkcli.darknet.bundled import bundled_cfg, bundled_names
from darkcli.darknet.cfg.document import Document, parse_document, read_document
from darkcli.errors import DarkcliError, note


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
