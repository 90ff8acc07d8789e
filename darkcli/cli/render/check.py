"""How `check` prints its findings: for a reader, for GitHub, or as a patch."""

from __future__ import annotations

import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from darkcli.cli.render.output import Styled, echo, echo_patch, say, terminal
from darkcli.cli.render.remarks import COLOURS, quoted
from darkcli.common.text import printable
from darkcli.common.wording import listed, numbered, plural
from darkcli.darknet.findings import Rule, Severity
from darkcli.errors import note
from darkcli.project.data_file import folder_title
from darkcli.tools.check.records import Checked, CheckResult, Diagnostic

_MOST_ANNOTATIONS = 10  # of each level, that GitHub shows for a step
_MOST_EXAMPLES = 3


def echo_findings(found: Sequence[Diagnostic]) -> None:
    for first, *rest in _grouped(found, lambda d: (d.file, d.code, d.severity, d.message)):
        _echo_finding(first, [d.line for d in rest])
        echo("")


def _grouped(
    found: Sequence[Diagnostic], key: Callable[[Diagnostic], object]
) -> list[list[Diagnostic]]:
    alike: dict[object, list[Diagnostic]] = {}
    for d in found:
        alike.setdefault(key(d), []).append(d)
    return list(alike.values())


def _echo_finding(d: Diagnostic, other_lines: Sequence[int | None]) -> None:
    place = f"{d.file}:{d.line}: " if d.line else f"{d.file}: "
    label = Styled(f"{d.severity.value} {d.code}:", f"bold {COLOURS[d.severity.value]}")
    say(Styled(place, "bold"), label, f" {d.message}")
    if parts := quoted(d.line, d.source):
        say(*parts, indent=4)
    if other_lines:
        say(f"  also on {numbered('line', other_lines)}", indent=4)
    if d.others:
        say(f"  {_also_at(d)}", indent=4)
    if d.hint:
        hint = f"{d.hint} (--fix does it)" if d.fixable else d.hint
        say(Styled("  hint: ", COLOURS["hint"]), hint, indent=4)


def _also_at(d: Diagnostic) -> str:
    """Examples of the other places in a data set that have the fault."""
    examples: list[object] = list((d.others or ())[:_MOST_EXAMPLES])
    if more := (d.count or 1) - 1 - len(examples):
        examples.append(f"{more:,} more")
    return f"also at {listed(examples)}"


def echo_annotations(found: Sequence[Diagnostic]) -> None:
    """One for each fault, however many lines have it.

    GitHub shows only the first few, so each rule gets its turn before any has a second.
    """
    groups = _grouped(found, lambda d: (d.file, d.code, d.severity, d.message))
    seen: Counter[str] = Counter()
    turns = []
    for group in groups:
        turns.append(seen[group[0].code])
        seen[group[0].code] += 1
    for place in sorted(range(len(groups)), key=lambda place: turns[place]):
        first, *rest = groups[place]
        echo(_annotation(first, [d.line for d in rest]))
    levels = Counter(group[0].severity for group in groups)
    if hidden := sum(max(count - _MOST_ANNOTATIONS, 0) for count in levels.values()):
        note(f"GitHub shows {_MOST_ANNOTATIONS} of each level; {hidden:,} are only in this log")


def _annotation(d: Diagnostic, other_lines: Sequence[int | None]) -> str:
    def escaped(text: str, special: str = "%") -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in printable(text))

    level = "notice" if d.severity is Severity.NOTE else d.severity.value
    line = f",line={d.line}" if d.line else ""
    hint = f"%0Ahint: {escaped(d.hint)}" if d.hint else ""
    also = f"%0Aalso on {numbered('line', other_lines)}" if other_lines else ""
    also += f"%0A{escaped(_also_at(d))}" if d.others else ""
    place = f"file={escaped(d.file, '%:,')}{line}"
    return f"::{level} {place},title={d.code}::{escaped(d.message)}{also}{hint}"


def coverage(result: CheckResult) -> list[str]:
    """What was checked with what, and what was left without a cfg or left out."""
    lines = [_pairing(model) for model in result.checked if model.cfg and _companions(model)]
    bare = [model.cfg for model in result.checked if model.cfg and not _companions(model)]
    if bare and len(bare) < len(result.checked):
        lines.append(f"checked {listed(bare)} with no other files")
    if lines:
        lines += [f"checked {path} alone, since no cfg goes with it" for path in result.unpaired]
    if result.skipped:
        lines.append(f"skipped {listed(result.skipped)}: not Darknet's")
    return lines


def _companions(model: Checked) -> list[str]:
    return [*model.data, *model.names, *model.weights]


def _pairing(model: Checked) -> str:
    paths = [Path(path) for path in (model.cfg or "", *_companions(model))]
    shared = (f for f in paths[0].parents if all(path.is_relative_to(f) for path in paths))
    folder = next(shared, Path())
    cfg, *others = (path.relative_to(folder) if folder.parts else path for path in paths)
    text = f"checked {cfg} with {listed(others)}"
    if folder.parts:
        text += f" in {folder}"
    if model.working_directory and (start := Path(model.working_directory)) != folder:
        text += f", for a Darknet started in {folder_title(start)}"
    return text


def _looked_at(checked: Sequence[Checked]) -> str:
    """The files' names if they are few, or else how many there are of each kind."""
    kinds = {
        "cfg": {model.cfg: None for model in checked if model.cfg},
        ".data file": {path: None for model in checked for path in model.data},
        "names file": {path: None for model in checked for path in model.names},
        "weights file": {path: None for model in checked for path in model.weights},
    }
    paths = [path for files in kinds.values() for path in files]
    if len(paths) <= 3:
        return listed(paths)
    return listed([plural(len(files), kind) for kind, files in kinds.items() if files])


def totals(result: CheckResult, every_rule: bool) -> Styled:
    """In the colour of the gravest finding."""
    found = result.diagnostics
    counts = Counter(d.severity for d in found)
    kinds = [severity for severity in Severity if counts[severity]]
    if not result.checked:
        return Styled("nothing was checked", "bold")
    if not kinds:
        text = f"no faults found in {_looked_at(result.checked)}"
        if pictures := sum({tuple(m.data): m.pictures for m in result.checked}.values()):
            text += f", nor in {plural(pictures, 'listed picture')}"
        if not every_rule:
            text += ", by the chosen rules"
        if any(model.weights and not model.cfg for model in result.checked):
            text += "; of weights with no cfg, only the header was read"
        return Styled(text, "bold green")
    text = ", ".join(plural(counts[severity], severity.value) for severity in kinds)
    if fixable := sum(d.fixable for d in found):
        text += f"; --fix corrects {fixable:,}"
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
