"""`parse` for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, say

if TYPE_CHECKING:
    from darkcli.tools.parse import OptionValue, ParsedCfg, ParsedSection


_INDENT = 11  # of what a terminal wraps


def echo_sections(parsed: ParsedCfg, everything: bool) -> None:
    """`everything` lists the defaults that matter only to training too."""
    for place, section in enumerate(parsed.sections):
        if place:
            echo("")
        layer = "" if section.index is None else f"  layer {section.index}"
        say(Styled(f"{section.line:>5}", "dim"), Styled(f"  [{section.type}]{layer}", "bold"))
        for line, parts in sorted(_written(section, parsed.layer_types)):
            say(Styled(f"{line:>5}    ", "dim"), *parts, indent=_INDENT)
        if defaults := " ".join(_defaults(section, everything)):
            say(f"{'':9}defaults: {defaults}", style="dim", indent=_INDENT)


def _written(section: ParsedSection, types: Sequence[str]) -> Iterator[tuple[int, list[object]]]:
    for key, found in section.options.items():
        if found.line:
            effect = _effect(section, key, found, types)
            parts: list[object] = [f"{key} = {_value(found.value, ', ')}"]
            yield found.line, [*parts, Styled(f"  ({effect})", "cyan")] if effect else parts
    for entry in section.unread:
        text = "" if entry.text is None else f" = {entry.text}"
        yield entry.line, [Styled(f"{entry.key}{text}  (unread)", "yellow")]


def _effect(section: ParsedSection, key: str, found: OptionValue, types: Sequence[str]) -> str:
    """What a value comes to, where that is not what it says."""
    if found.leads_to:
        known = range(len(types))
        layers = (f"layer {i} [{types[i]}]" if i in known else "no layer" for i in found.leads_to)
        return ", ".join(layers)
    if section.padding is None:
        return ""
    if key == "pad" and found.value:
        return f"padding {section.padding} on each side"
    if key == "padding" and found.value != section.padding:
        return f"{section.padding} takes effect"
    return ""


def _defaults(section: ParsedSection, everything: bool) -> Iterator[str]:
    for key, found in section.options.items():
        if not found.line and (everything or found.matters):
            overridden = key == "padding" and section.padding is not None
            yield f"{key}={section.padding if overridden else _value(found.value, ',')}"


def _value(value: object, comma: str) -> str:
    if isinstance(value, tuple):
        return comma.join(str(item).removesuffix(".0") for item in value) or "none"
    return "none" if value is None else str(value)
