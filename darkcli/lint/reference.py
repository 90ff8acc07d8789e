"""The rules' documentation: one rule for `--explain`, and all of them for docs/rules.md."""

from __future__ import annotations

from textwrap import fill

from darkcli.lint.registry import GROUPS, Rule, rules

_INTRODUCTION = """\
# Rules of `darkcli check`

<!-- Generated from darkcli/lint/rules by rules_reference() in darkcli/lint/reference.py. -->

An **error** breaks loading or inference. A **warning** breaks only training, or runs but not as
meant. A **note** may well be intended. Each rule is listed with its usual severity; `--target`
raises it to an error for what that fork refuses. `darkcli check --explain CODE` prints one entry,
and [Checking a model](checking.md) shows the command in use."""


def explanation(rule: Rule) -> list[str]:
    """A heading and paragraphs."""
    return [f"{rule.code} {rule.name} ({rule.severity.value})", *rule.paragraphs]


def rules_reference() -> str:
    parts = [_INTRODUCTION]
    for letter, (_, title) in GROUPS.items():
        parts.append(f"## {letter}: {title}")
        for rule in rules((letter,)):
            heading, *paragraphs = explanation(rule)
            parts += [f"### {heading}", *(fill(p, 100, break_on_hyphens=False) for p in paragraphs)]
    return "\n\n".join(parts) + "\n"
