"""Where Ultralytics' data.yaml says that each split is."""

from __future__ import annotations

import os

from darkcli.common.paths import LONGEST_PATH, endings
from darkcli.common.wording import short
from darkcli.darknet.cfg.yaml_files import are_texts, read_yaml
from darkcli.errors import DarkcliError, note

_KEYS = {"train": "train", "valid": "val", "test": "test"}


def yaml_places(path: str) -> dict[str, list[str]]:
    """For each split, its folders and lists. One that is not here is left out, if it is `test`."""
    document, found = read_yaml(path), {}
    root = document.get("path", "")
    for split, key in _KEYS.items():
        value = document.get(key) or []
        written = [value] if isinstance(value, str) else value
        if not are_texts([root]) or not are_texts(written):
            raise DarkcliError(f"path or {key} is not a path", file=path)
        if any(len(root) + len(own) > LONGEST_PATH for own in written):
            message = f"path with {key} is over the limit of {LONGEST_PATH:,} letters"
            raise DarkcliError(message, file=path)
        places = {own: _place(root, own, os.path.dirname(path)) for own in written}
        lost = next((own for own, place in places.items() if not place), None)
        if lost is not None and split != "test":
            message = f"{key}: {short(lost)} is not here"
            raise DarkcliError(message, hint="fix the path, or name the folder", file=path)
        if lost is not None:  # Roboflow writes this line even if there is no such split
            note(f"{path}: {short(lost)} is not here, so there is no test split")
        elif places:
            found[split] = list(filter(None, places.values()))
    if not found:
        raise DarkcliError("it names no pictures", hint="add train: or val:", file=path)
    return found


def _place(root: str, written: str, home: str) -> str | None:
    """As much of the path's end as lies beside the file; for Roboflow's ../train, that is train."""
    whole = os.path.join(root, written).replace("\\", "/")
    parts = [part for part in whole.split("/") if part not in ("", ".", "..")]
    beside = [os.path.join(home, *ending) for ending in endings(parts)]
    if len(parts) > 1 and parts[-1] == "images" and written.strip("./") != "images":
        beside.pop()  # that word alone does not say which split's they are
    stated = os.path.normpath(os.path.join(home, whole))
    places = [*beside[:1], stated, *beside[1:]]
    return next(filter(os.path.exists, places), None)
