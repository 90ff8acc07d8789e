"""The lines of a cfg, sorted by what Darknet makes of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from darkcli.darknet.cfg.document import Entry
from darkcli.darknet.cfg.options import Option, Options
from darkcli.darknet.layers import Layer
from darkcli.darknet.misreadings.view import ForkView

CONFLICT = re.compile(r"<{7}|>{7}|\|{7}|={7}\s*$")


def header_of(options: Options) -> str:
    return f"[{options.kind}]" if isinstance(options, Layer) else "[net]"


def affects_output(options: Options, key: str | None) -> bool:
    return key in options.declared and bool(options.declared[key].about)


def is_marker(cfg: ForkView, entry: Entry) -> bool:
    return bool(CONFLICT.match(cfg.document.source(entry.line)))


def unread_values(cfg: ForkView) -> Iterator[tuple[Options, Entry]]:
    """The entries that have a value, but no effect."""
    return ((o, entry) for o, entry in cfg.unread if entry.text and not is_marker(cfg, entry))


def read_entries(cfg: ForkView) -> Iterator[tuple[Options, Entry, Option[Any], str]]:
    """The entries that give a value, each with its option and its text."""
    for options in cfg.sections:
        for entry in options.section.entries:
            if options.entry(entry.key) is entry:
                yield options, entry, options.declared[entry.key], entry.text or ""
