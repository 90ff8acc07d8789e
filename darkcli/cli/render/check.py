"""How `check` prints its findings: for a reader, for GitHub, or as a patch."""

from __future__ import annotations

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, echo_patch, say, terminal
from darkcli.cli.render.remarks import COLOURS, quoted
from darkcli.common.text import printable
from darkcli.common.units import plural
from darkcli.common.wording import numbered
from darkcli.darknet.findings import Severity
from darkcli.tools.check.registry import Rule

if TYPE_CHECKING:
    from darkcli.tools.check.records import Diagnostic


def echo_findings(found: Sequence[Diagnostic]) -> None:
    alike: dict[object, list[Diagnostic]] = {}
    for d in found:
        alike.setdefault((d.file, d.code, d.severity, d.message), []).append(d)
    for first, *rest in alike.values():
        _echo_finding(first, [d.line for d in rest])
        echo("")


def _echo_finding(d: Diagnostic, other_lines: Sequence[int | None]) -> None:
    place = f"{d.file}:{d.line}: " if d.line else f"{d.file}: "
    label = Styled(f"{d.severity.value} {d.code}:", f"bold {COLOURS[d.severity.value]}")
    say(Styled(place, "bold"), label, f" {d.message}")
    if parts := quoted(d.line, d.source):
        say(*parts, indent=4)
    if other_lines:
        say(f"  also on {numbered('line', other_lines)}", indent=4)
    if d.hint:
        hint = f"{d.hint} (--fix does it)" if d.fixable else d.hint
        say(Styled("  hint: ", COLOURS["hint"]), hint, indent=4)


def echo_annotations(found: Sequence[Diagnostic]) -> None:
    echo(*map(_annotation, found))


def _annotation(d: Diagnostic) -> str:
    def escaped(text: str, special: str = "%") -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in printable(text))

    level = "notice" if d.severity is Severity.NOTE else d.severity.value
    line = f",line={d.line}" if d.line else ""
    hint = f"%0Ahint: {escaped(d.hint)}" if d.hint else ""
    place = f"file={escaped(d.file, '%:,')}{line}"
    return f"::{level} {place},title={d.code}::{escaped(d.message)}{hint}"


def totals(found: Sequence[Diagnostic]) -> Styled:
    """In the colour of the gravest finding."""
    counts = Counter(d.severity for d in found)
    kinds = [severity for severity in Severity if counts[severity]]
    if not kinds:
        return Styled("no faults found", "bold green")
    text = ", ".join(plural(counts[severity], severity.value) for severity in kinds)
    if fixable := sum(d.fixable for d in found):
        text += f"; --fix mends {fixable:,}"
    return Styled(text, f"bold {COLOURS[kinds[0].value]}")


def echo_fixes(patch: bytes) -> None:
    """Its exact bytes, except on a terminal, where it is shown as safe text."""
    if terminal():
        echo_patch(patch.decode(errors="replace").splitlines())
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()


def echo_rules(rules: Iterable[Rule]) -> None:
    for place, rule in enumerate(rules):
        if place:
            echo("")
        say(rule.heading, style="bold")
        for paragraph in rule.paragraphs:
            echo("", *textwrap.wrap(paragraph, 78, break_on_hyphens=False))
