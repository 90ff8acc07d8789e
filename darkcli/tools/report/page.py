"""Putting the facts, the style and the scripts into one file."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from math import isfinite
from string import Template
from typing import Any

_SCRIPTS = ("elements.js", "graph.js", "layers.js", "charts.js", "picture.js", "cfg.js", "main.js")


def render(facts: Mapping[str, Any]) -> bytes:
    """Text from files reaches the page only as JSON, and its policy lets no other script run."""
    folder = files(__package__) / "assets"
    page, style, *scripts = (
        (folder / name).read_text("utf-8") for name in ("page.html", "style.css", *_SCRIPTS)
    )
    script = "\n".join(scripts)
    return (
        Template(page)
        .substitute(
            title=escape(facts["cfg"]),
            style=style,
            script=script,
            digest=b64encode(sha256(script.encode()).digest()).decode(),
            facts=json.dumps(_rounded(facts), separators=(",", ":")).replace("<", "\\u003c"),
        )
        .encode()
    )


def _rounded(value: object) -> object:
    """Floats to five digits, and NaN and infinity to null."""
    if isinstance(value, Mapping):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.5g}") if isfinite(value) else None
    return value
