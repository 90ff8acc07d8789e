"""Which fork a cfg was written for, as far as its sections, keys and words show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from darkcli.darknet.cfg.options import Choice, Options
from darkcli.darknet.dialects import AB, EVERY_FORK, LEFT_OVER_KEYS, PJ, PJREDDIE_KEYS, Fork
from darkcli.darknet.layers.yolo import MaskedHead
from darkcli.darknet.network.records import Draft, Evidence


class _Sign(NamedTuple):
    """Something in a cfg that only some forks know."""

    forks: Fork
    what: str
    line: int
    key: str = ""


def _signs(draft: Draft) -> Iterator[_Sign]:
    yield from _key_signs(draft.net)
    for layer in draft.layers:
        if layer.forks and layer.forks != EVERY_FORK:
            yield _Sign(layer.forks, f"[{layer.kind}]", layer.line)
        if layer.forks:
            yield from _key_signs(layer)


def _key_signs(options: Options) -> Iterator[_Sign]:
    for key, text, line in options.section.entries:
        option = options.declared.get(key)
        if option and option.forks != EVERY_FORK:
            yield _Sign(option.forks, f"{key}=", line, key)
        if isinstance(option, Choice) and option.choices.get(text or "", EVERY_FORK) != EVERY_FORK:
            yield _Sign(option.choices[text or ""], f"{key}={text}", line, key)


def pjreddie_evidence(draft: Draft) -> Evidence | None:
    """Why a cfg, drafted in AlexeyAB's dialect, is pjreddie's after all; None if it is not."""
    found = None
    for sign in _signs(draft):
        if AB in sign.forks and PJ not in sign.forks and sign.key not in LEFT_OVER_KEYS:
            return None
        if sign.forks is PJ and (not sign.key or sign.key in PJREDDIE_KEYS):
            found = found or Evidence(sign.what, sign.line)
    if found or any(isinstance(layer, MaskedHead) for layer in draft.layers):
        return found
    clashes = {fault.line for fault in draft.shape_faults if fault.kind == "sizes-differ"}
    for layer in draft.layers:
        if layer.kind == "shortcut" and layer.line_of("from") in clashes:
            return Evidence("a shortcut of unequal sizes", layer.line_of("from"))
    return None
