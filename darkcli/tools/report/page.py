"""Putting the facts, the styles and the scripts into one file.

Text from the author's files goes in short, printable, and without any folder.
"""

from __future__ import annotations

import json
import os
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from math import isfinite
from string import Template
from typing import Any, TypeVar

from darkcli.common.files import PathLike
from darkcli.common.paths import file_name
from darkcli.common.text import printable
from darkcli.common.wording import short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.project.names import name_of

T = TypeVar("T")
Facts = dict[str, Any]  # JSON for the page's scripts

LONGEST_LINE, _LONGEST_NAME = 300, 60


def render(facts: Facts) -> bytes:
    """Text from files reaches the page only as JSON, and its policy lets no other script run."""
    script = "\n".join(map(_asset, ("parts", "sections", "main.js")))
    return (
        Template(_asset("page.html"))
        .substitute(
            title=escape(facts["cfg"]),
            style=_asset("styles"),
            print_style=_asset("print.css"),
            script=script,
            digest=b64encode(sha256(script.encode()).digest()).decode(),
            facts=_json(facts),
        )
        .encode()
    )


def first_within(items: Iterable[T], room: int) -> list[T]:
    """As many of the first as take `room` bytes of the page."""
    kept = []
    for item in items:
        room -= len(_json(item)) + 1
        if room < 0:
            break
        kept.append(item)
    return kept


def _asset(name: str) -> str:
    """A file's text, or that of all a folder's files in the order of their names."""
    asset = files(__package__) / "assets" / name
    parts = sorted(asset.iterdir(), key=lambda part: part.name) if asset.is_dir() else [asset]
    return "\n".join(
        p.read_text("utf-8") for p in parts if p.name.endswith((".js", ".css", ".html"))
    )


def _json(value: object) -> str:
    return json.dumps(_rounded(value), separators=(",", ":")).replace("<", "\\u003c")


def _rounded(value: object) -> object:
    """Floats to nine digits, and NaN and infinity to null."""
    if isinstance(value, Mapping):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if isfinite(value) else None
    return value


def line_text(text: str, longest: int = LONGEST_LINE) -> str:
    return printable(short(text, longest).expandtabs(4))


def class_text(names: Names, class_id: int) -> str:
    return printable(short(name_of(names, class_id), _LONGEST_NAME)) or f"class {class_id}"


def file_text(path: object) -> str:
    return printable(file_name(path))


class FileTitles:
    """Files of one name are told apart by a number for the folder: `best.weights (folder 2)`."""

    def __init__(self, paths: Iterable[PathLike]) -> None:
        self._folders: dict[str, set[str]] = defaultdict(set)  # that hold a file of each name
        self.numbers: dict[str, int] = {}  # of the folders that a title has stood for
        for path in paths:
            self._folders[file_text(path)].add(_folder(path))

    def __call__(self, path: object) -> str:
        name, folder = file_text(path), _folder(path)
        if self._folders[name] <= {folder}:
            return name
        return f"{name} (folder {self.numbers.setdefault(folder, len(self.numbers) + 1)})"


def _folder(path: object) -> str:
    return os.path.dirname(os.path.abspath(str(path)))
