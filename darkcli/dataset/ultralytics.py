"""Ultralytics' data.yaml, which has the names of the classes and the place of each split."""

from __future__ import annotations

import os
from typing import Any

import yaml

from darkcli.common.files import PathLike, read_small
from darkcli.common.text import encoding_of, refuse_non_text, warn_of_guess
from darkcli.common.wording import short
from darkcli.darknet.companions import Names
from darkcli.dataset.classes import one_line
from darkcli.dataset.records import MOST_CLASSES
from darkcli.errors import DarkcliError, note

MOST_BYTES = 2**20
_KEYS = {"train": "train", "valid": "val", "test": "test"}


def is_yaml(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith((".yaml", ".yml"))


def yaml_names(path: PathLike) -> Names:
    """`names` is a list, or gives each number its name. Empty if the file has none."""
    names = _read(path).get("names") or []
    if isinstance(names, dict):
        numbers = [str(number) for number in range(len(names))]
        if set(names) != set(numbers):
            message = f"its names are not numbered from 0 to {len(names) - 1}"
            raise DarkcliError(message, file=path)
        names = [names[number] for number in numbers]
    if not _are_texts(names):
        raise DarkcliError("its names are not a list", hint="write names: [cat, dog]", file=path)
    if len(names) > MOST_CLASSES:
        raise DarkcliError(f"it is over the limit of {MOST_CLASSES:,} classes", file=path)
    return tuple(one_line(name) or None for name in names)


def yaml_places(path: str) -> dict[str, list[str]]:
    """For each split, its folders and lists. One that is not here is left out, if it is `test`."""
    document, found = _read(path), {}
    root = document.get("path", "")
    for split, key in _KEYS.items():
        value = document.get(key) or []
        written = [value] if isinstance(value, str) else value
        if not _are_texts([root]) or not _are_texts(written):
            raise DarkcliError(f"path or {key} is not a path", file=path)
        places = {own: _place(root, own, os.path.dirname(path)) for own in written}
        lost = next((own for own, place in places.items() if not place), None)
        if lost is not None and split != "test":
            message = f"{key}: {short(lost)} is not here"
            raise DarkcliError(message, hint="mend the path, or name the folder", file=path)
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
    endings = [os.path.join(home, *parts[start:]) for start in range(len(parts))]
    if len(parts) > 1 and parts[-1] == "images" and written.strip("./") != "images":
        endings.pop()  # that word alone does not say which split's they are
    stated = os.path.normpath(os.path.join(home, whole))
    places = [*endings[:1], stated, *endings[1:]]
    return next(filter(os.path.exists, places), None)


def _are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def _read(path: PathLike) -> dict[str, Any]:
    data = read_small(path)
    if len(data) > MOST_BYTES:
        raise DarkcliError("it is over the limit of 1 MiB for a YAML file", file=path)
    encoding = encoding_of(data)
    text = encoding.decode(data)
    refuse_non_text(data, text, "YAML", path)
    warn_of_guess(text, encoding, path)
    try:
        # This loader builds no objects, and keeps a class called `no` or `010` as it is written.
        document = yaml.load(text.rstrip("\0\x1a"), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        message = f"this is not sound YAML: {error.problem}"
        raise DarkcliError(message, file=path, line=line) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        message = "it is nested too deeply, or has a character that YAML does not allow"
        raise DarkcliError(message, file=path) from None
    return document if isinstance(document, dict) else {}
