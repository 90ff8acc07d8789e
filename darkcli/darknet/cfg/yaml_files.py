"""Ultralytics' data.yaml, which many data sets have in place of a names file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from darkcli.common.files import PathLike, read_small
from darkcli.common.text import encoding_of, refuse_non_text, warn_of_guess
from darkcli.errors import DarkcliError

MOST_BYTES = 2**20
YAML_SUFFIXES = (".yaml", ".yml")


def is_yaml(path: PathLike) -> bool:
    return Path(path).suffix.lower() in YAML_SUFFIXES


def yaml_names(path: PathLike) -> tuple[str, ...]:
    """`names` is a list, or gives each number its name. Empty if the file has none."""
    names = read_yaml(path).get("names") or []
    if isinstance(names, dict):
        names = _merged(names)
        numbers = [str(number) for number in range(len(names))]
        if set(names) != set(numbers):
            message = f"its names are not numbered from 0 to {len(names) - 1}"
            raise DarkcliError(message, file=path)
        names = [names[number] for number in numbers]
    if not are_texts(names):
        raise DarkcliError("its names are not a list", hint="write names: [cat, dog]", file=path)
    return tuple(" ".join(name.split()) for name in names)


def are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def read_yaml(path: PathLike) -> dict[str, Any]:
    """With its keys in small letters."""
    import yaml  # which most commands never need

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
    if not _fits_written_out(document):
        message = "with its aliases written out, it is over the limit of 1 MiB for a YAML file"
        raise DarkcliError(message, file=path)
    return {key.lower(): value for key, value in reversed(_merged(document).items())}


def _fits_written_out(document: object) -> bool:
    """An alias repeats what its anchor names, so nine short lines can stand for a billion."""
    waiting, size = [document], 0
    while waiting and size <= MOST_BYTES:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
        size += len(value) if isinstance(value, dict | list | str) else 0
    return size <= MOST_BYTES


def _merged(mapping: object) -> dict[str, Any]:
    """Its own keys, and then those that `<<: *other` or `<<: [*one, *other]` brings in."""
    merged: dict[str, Any] = {}
    waiting = [mapping]
    while waiting:
        source = waiting.pop()
        if isinstance(source, list) and source is not mapping:
            waiting += reversed(source)
        elif isinstance(source, dict):
            for key, value in source.items():
                if key == "<<":
                    waiting.append(value)
                else:
                    merged.setdefault(key, value)
    return merged
