"""A cfg as the rules see it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

from darkcli.cfg.document import Document, Entry
from darkcli.cfg.net import NET_NAMES
from darkcli.cfg.options import Options
from darkcli.diagnostics import Severity
from darkcli.dialect import AB, HK, PJ, Fork
from darkcli.errors import DarkcliError
from darkcli.layers import Layer
from darkcli.layers.head import Head
from darkcli.lint.registry import ERROR, Finding, Findings
from darkcli.network import Draft, Network, UnknownLayer, draft_network
from darkcli.network.records import Doubt
from darkcli.wording import listed

L = TypeVar("L", bound=Layer)
_TITLES = {AB: "AlexeyAB's fork", PJ: "pjreddie's fork", HK: "the hank-ai fork"}


def fork_titles(forks: Fork) -> str:
    return listed([title for fork, title in _TITLES.items() if fork in forks])


class Setting(NamedTuple):
    """What is known about a cfg besides its text."""

    dialect: str = "auto"
    target: Fork | None = None  # the fork that must run it; this overrides the dialect
    payloads: tuple[int, ...] = ()  # bytes after the header, in each of its weights files
    unseen_weights: str = ""  # a weights file that lies beside it but was not given
    names: int | None = None  # how many classes its names or .data file has
    training: bool = False  # a .data file says that it is about to be trained


class NotCfg(NamedTuple):
    error: DarkcliError
    prefixes: tuple[str, ...] = ("T0",)


class Cfg:
    prefixes = ("T1", "K", "S", "H", "L", "B", "F")

    def __init__(self, draft: Draft, setting: Setting) -> None:
        self.draft, self.setting = draft, setting
        self.document, self.net, self.layers = draft.document, draft.net, draft.layers
        self.fork = setting.target or draft.dialect.fork  # the one by which it is judged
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
        doubts, sure = self.draft.doubts, Doubt()
        unsized = any(fault.kind == "no-input-size" for fault in self.draft.shape_faults)
        for layer in self.every(kind):
            if all(doubts[i] == sure if i >= 0 else not unsized for i in layer.sources):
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


def examine(document: Document, setting: Setting) -> Cfg | NotCfg:
    dialect = setting.dialect
    if setting.target:
        dialect = "pjreddie" if setting.target is PJ else "alexeyab"
    try:
        return Cfg(draft_network(document, dialect), setting)
    except DarkcliError as error:
        if error.file is None:  # about the arguments, not the file
            raise
        return NotCfg(error)
