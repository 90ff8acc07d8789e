"""What a rule is, and how rules are found, chosen and run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol, TypeVar

from darkcli.darknet.findings import Finding, Findings, Severity
from darkcli.errors import DarkcliError
from darkcli.tools.check.records import Diagnostic

# The first letter of a code: the module that has its rules, and their heading in the reference.
GROUPS = {
    "T": ("text", "Text of the cfg"),
    "K": ("keys", "Keys and values"),
    "S": ("shapes", "Shapes and references"),
    "H": ("heads", "Detection heads"),
    "L": ("training", "Training settings"),
    "I": ("loaders", "Input to training"),
    "B": ("bugs", "Darknet's bugs"),
    "F": ("forks", "Forks"),
    "W": ("weights", "Weights"),
    "N": ("names", "Names files"),
    "D": ("data", "Data files"),
    "P": ("lists", "Lists and pictures"),
    "A": ("labels", "Label files"),
    "C": ("collection", "The pictures as a whole"),
}


class Rule(NamedTuple):
    """The function's docstring is the rule's documentation."""

    code: str
    severity: Severity
    check: Callable[[Any], Findings]

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def heading(self) -> str:
        return f"{self.code} {self.name} ({self.severity.value})"

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(part.split()) for part in (self.check.__doc__ or "").split("\n\n")]


class Subject(Protocol):
    @property
    def prefixes(self) -> tuple[str, ...]:
        """Of the codes of the rules that take this subject."""


C = TypeVar("C", bound=Callable[[Any], Findings])
_RULES: dict[str, Rule] = {}


def rule(code: str, severity: Severity) -> Callable[[C], C]:
    def register(check: C) -> C:
        if _RULES.setdefault(code, Rule(code, severity, check)).check is not check:
            raise ValueError(f"two rules have the code {code}")
        return check

    return register


@cache
def rules(prefixes: tuple[str, ...] = tuple(GROUPS)) -> tuple[Rule, ...]:
    """The rules whose codes start with one of `prefixes`, in that order."""
    for prefix in prefixes:
        import_module(f"darkcli.tools.check.rules.{GROUPS[prefix[0]][0]}")
    return tuple(_RULES[code] for p in prefixes for code in sorted(_RULES) if code.startswith(p))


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
