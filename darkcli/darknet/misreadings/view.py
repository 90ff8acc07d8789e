"""A cfg as one fork of Darknet sees it: which lines it reads, and how the other forks differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar

from darkcli.common.wording import listed, short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.document import Entry, entry_of
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.cfg.options import Choice, FileName, Floats, ListOption, Option, Options
from darkcli.darknet.dialects import AB, DIALECT_OF, EVERY_FORK, HK, PJ, Fork
from darkcli.darknet.findings import ERROR, Finding, Findings, Severity
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Draft, Network, UnknownLayer
from darkcli.darknet.network.records import Guessed

L = TypeVar("L", bound=Layer)


_TITLES = {AB: "AlexeyAB's fork", PJ: "pjreddie's fork", HK: "the hank-ai fork"}

CONFLICT = re.compile(r"<{7}|>{7}|\|{7}|={7}\s*$")

_EXPONENT = re.compile(r"[0-9.][eE][-+]?[0-9]")
REFUSED, _SKIPPED = "refuses the file", "skips the line"


def fork_titles(forks: Fork) -> str:
    if forks == AB | PJ:
        return "AlexeyAB's and pjreddie's forks"
    return listed([title for fork, title in _TITLES.items() if fork in forks])


class ForkView:
    """`target` is the fork that must run the cfg; by default, that of its dialect."""

    def __init__(self, draft: Draft, target: Fork | None = None) -> None:
        self.draft = draft
        self.document, self.net, self.layers = draft.document, draft.net, draft.layers
        self.fork = target or draft.dialect.fork
        self.title = _TITLES[self.fork]

    @cached_property
    def sections(self) -> list[Options]:
        """`[net]` and the layers whose keys are known."""
        known = [layer for layer in self.layers if not isinstance(layer, UnknownLayer)]
        return [self.net, *known] if self.net.section.name.lower() in NET_NAMES else [*known]

    @cached_property
    def unread(self) -> list[tuple[Options, Entry]]:
        return [(options, entry) for options in self.sections for entry in options.unread()]

    @cached_property
    def heads(self) -> list[Head]:
        return self.every(Head)

    def every(self, kind: type[L]) -> list[L]:
        """The layers of a type whose values and references are in order."""
        broken = self.draft.broken
        return [x for x in self.layers if isinstance(x, kind) and x.index not in broken]

    def sound(self, kind: type[L]) -> Iterator[L]:
        """Those of them whose inputs' shapes are not guesses."""
        guesses, sure = self.draft.guesses, Guessed()
        unsized = any(fault.kind == "no-input-size" for fault in self.draft.shape_faults)
        for layer in self.every(kind):
            if all(guesses[i] == sure if i >= 0 else not unsized for i in layer.sources):
                yield layer

    def faults(self, *kinds: str) -> Findings:
        """What the network builder found."""
        for fault in (*self.draft.shape_faults, *self.draft.run_faults):
            if fault.kind in kinds:
                yield Finding(fault.line, fault.message, fault.hint)

    def strictly(self, finding: Finding) -> Finding:
        """A finding about something that the other forks pass over, and hank-ai's refuses."""
        if self.fork is not HK:
            return finding
        return finding._replace(
            message=f"{finding.message}; {self.title} refuses the file", severity=ERROR
        )

    def unless_hank(self, severity: Severity) -> Severity:
        return ERROR if self.fork is HK else severity

    @cached_property
    def network(self) -> Network | None:
        return None if self.draft.shape_faults else self.draft.network()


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


def as_text(value: object) -> str:
    values = value if isinstance(value, tuple) else (value,)
    return ",".join(f"{v:g}" if isinstance(v, float) else str(v) for v in values)


def hank_ai_refuses(option: Option[Any], text: str) -> bool:
    """Whether that fork stops on this value of a key that it knows."""
    if isinstance(option, Choice):
        return HK not in option.choices.get(text, Fork(0))
    if isinstance(option, ListOption | FileName) and not hank_ai.looks_numeric(text):
        return False
    return hank_ai.number(text) is None


def _reading(option: Option[Any], source: str, fork: Fork) -> str:
    dialect = DIALECT_OF[fork]
    if fork is HK and (found := hank_ai.assignment(source)) and hank_ai_refuses(option, found[1]):
        return REFUSED
    text = entry_of(source, 0, dialect.trims_lines).text
    if not text:
        return _SKIPPED
    if isinstance(option, Choice) and fork not in option.choices.get(text, Fork(0)):
        return f"uses {option.unknown}" if option.unknown else REFUSED
    return f"reads {as_text(option.parse(text, dialect)) or 'no value'}"


def disagreement(cfg: ForkView, options: Options, key: str, line: int) -> tuple[Fork, str]:
    """The forks that read a line as this one does, and a clause about the others, if any.

    The clause is like "; the hank-ai fork reads leaky".
    """
    option, source = options.declared[key], cfg.document.source(line)
    knowing = option.forks & getattr(options, "forks", EVERY_FORK) | cfg.fork
    groups: dict[str, Fork] = {}
    for fork in DIALECT_OF:
        if fork in knowing:
            reading = _reading(option, source, fork)
            groups[reading] = groups.get(reading, fork) | fork
    alike = groups.pop(_reading(option, source, cfg.fork))
    return alike, "".join(f"; {_said_of(forks, reading)}" for reading, forks in groups.items())


def _said_of(forks: Fork, clause: str) -> str:
    """`clause` starts with a verb in the singular, such as "reads"."""
    verb, _, rest = clause.partition(" ")
    if forks not in DIALECT_OF:
        verb = verb.removesuffix("s")
    return f"{fork_titles(forks)} {verb} {short(rest)}"


def is_unreadable(option: Option[Any], text: str) -> bool:
    """Whether a number or list has a spelling that the hank-ai fork does not have."""
    if isinstance(option, Choice):
        return False
    return hank_ai_refuses(option, text) or bool(
        isinstance(option, Floats) and _EXPONENT.search(text)
    )
