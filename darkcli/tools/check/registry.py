"""How rules are found, chosen and run.

Those that every command applies are in `darkcli.darknet.misreadings`, and the others in `rules`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol

from darkcli.darknet.findings import RULES, Finding, Rule
from darkcli.errors import DarkcliError
from darkcli.tools.check.records import Diagnostic

# The first letter of a code: the module that has its rules, and their heading in the reference.
GROUPS = {
    "T": ("text", "Text of the cfg"),
    "K": ("text", "Keys and values"),
    "S": ("shapes", "Shapes and references"),
    "H": ("heads", "Detection heads"),
    "L": ("training", "Training settings"),
    "I": ("training", "Input to training"),
    "B": ("forks", "Darknet's bugs"),
    "F": ("forks", "Forks"),
    "W": ("weights", "Weights"),
    "N": ("data", "Names files"),
    "D": ("data", "Data files"),
    "P": ("lists", "Lists and pictures"),
    "A": ("labels", "Label files"),
    "C": ("collection", "The pictures as a whole"),
}


class Subject(Protocol):
    @property
    def prefixes(self) -> tuple[str, ...]:
        """Of the codes of the rules that take this subject."""


class Unreadable(NamedTuple):
    """A file that is not what its name says, for the first rules of its group."""

    error: DarkcliError
    group: str

    @property
    def prefixes(self) -> tuple[str, ...]:
        return (f"{self.group}0",)

    @property
    def finding(self) -> Finding:
        return Finding(self.error.line, self.error.message, self.error.hint)


@cache
def rules(prefixes: tuple[str, ...] = tuple(GROUPS)) -> tuple[Rule, ...]:
    """The rules whose codes start with one of `prefixes`, in that order."""
    import_module("darkcli.darknet.misreadings")
    for prefix in prefixes:
        import_module(f"darkcli.tools.check.rules.{GROUPS[prefix[0]][0]}")
    return tuple(RULES[code] for p in prefixes for code in sorted(RULES) if code.startswith(p))


def find(subject: Subject) -> list[tuple[Rule, Finding]]:
    return [(each, found) for each in rules(subject.prefixes) for found in each.check(subject)]


def diagnose(
    found: Iterable[tuple[Rule, Finding]],
    file: str,
    source: Callable[[int | None], str] = lambda line: "",
) -> list[Diagnostic]:
    diagnostics = (
        Diagnostic(
            file,
            f.line,
            f.severity or by.severity,
            by.code,
            f.message,
            f.hint,
            source(f.line),
            bool(f.fix),
            f.command,
            f.copy or by.copy,
        )
        for by, f in found
    )
    return sorted(dict.fromkeys(diagnostics), key=lambda d: d.line or 0)


def codes_of(prefixes: Iterable[str]) -> list[str]:
    """The codes that start with any of `prefixes`, each of which must match some."""
    codes: list[str] = []
    for prefix in prefixes:
        matches = [each.code for each in rules() if each.code.startswith(prefix.upper())]
        if not matches:
            hint = f"give a code such as H001, or the letter of a group: {', '.join(GROUPS)}"
            raise DarkcliError(f"no rule has the code {prefix}", hint=hint)
        codes += matches
    return codes


def chosen_codes(select: Sequence[str], ignore: Sequence[str]) -> frozenset[str]:
    return frozenset(codes_of(select or GROUPS)) - frozenset(codes_of(ignore))
