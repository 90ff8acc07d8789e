"""A cfg as one fork of Darknet sees it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

from darkcli.common.wording import listed
from darkcli.darknet.cfg.document import Entry
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.cfg.options import Options
from darkcli.darknet.dialects import AB, HK, PJ, Fork
from darkcli.darknet.findings import ERROR, Finding, Findings, Severity
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Draft, Network, UnknownLayer
from darkcli.darknet.network.records import Guessed

L = TypeVar("L", bound=Layer)


_TITLES = {AB: "AlexeyAB's fork", PJ: "pjreddie's fork", HK: "the hank-ai fork"}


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
