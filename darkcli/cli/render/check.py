"""How `check` prints its findings: for a reader, for GitHub, or as a patch."""

from __future__ import annotations

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from darkcli.cli.render.output import Styled, echo, echo_patch, say, terminal
from darkcli.cli.render.remarks import COLOURS, quoted
from darkcli.common.text import printable
from darkcli.common.wording import listed, numbered, plural
from darkcli.darknet.findings import Rule, Severity
from darkcli.errors import note
from darkcli.project.data_file import folder_title
from darkcli.tools.check.grouping import Group, group_diagnostics
from darkcli.tools.check.records import Checked, CheckResult, Diagnostic, Place

_MOST_ANNOTATIONS = 10  # of each level, that GitHub shows for a step
_MOST_EXAMPLES = 3


def echo_findings(found: Sequence[Diagnostic]) -> None:
    """Each fault once; then each command that cures some, unless their hints have it."""
    cured: dict[str, dict[str, None]] = {}
    for group in group_diagnostics(found):
        _echo_group(group)
        echo("")
        for command in group.commands[:_MOST_EXAMPLES]:
            if not group.first.fixable and command not in group.first.hint:
                cured.setdefault(command, {})[group.first.code] = None
    for command, codes in cured.items():
        echo(printable(f"to fix {listed(list(codes))}: {command}"))


def _echo_group(group: Group) -> None:
    d = group.first
    label = Styled(f"{d.severity.value} {d.code}:", f"bold {COLOURS[d.severity.value]}")
    say(Styled(f"{Place(d.file, d.line)}: ", "bold"), label, f" {d.message}")
    if parts := quoted(d.line, d.source):
        say(*parts, indent=4)
    if also := _also(group):
        say(f"  {also}", indent=4)
    if d.hint:
        fixable = all(each.fixable for each in group.diagnostics)
        hint = f"{d.hint} (--fix does it)" if fixable else d.hint
        say(Styled("  hint: ", COLOURS["hint"]), hint, indent=4)


def _also(group: Group) -> str:
    """The first of the other places that have the fault."""
    first, *others = group.places
    if not others:
        return ""
    if not group.first.others and all(place.file == first.file for place in others):
        return f"also on {numbered('line', [place.line for place in others])}"
    examples: list[object] = list(others[:_MOST_EXAMPLES])
    if more := group.count - 1 - len(examples):
        examples.append(f"{more:,} more")
    return f"also at {listed(examples)}"


def echo_annotations(found: Sequence[Diagnostic]) -> None:
    """One for each fault of a file, however many lines have it.

    GitHub shows only the first few, so each rule gets its turn before any has a second.
    """
    by_file: dict[str, list[Diagnostic]] = {}
    for d in found:
        by_file.setdefault(d.file, []).append(d)
    groups = [group for own in by_file.values() for group in group_diagnostics(own)]
    seen: Counter[str] = Counter()
    turns = []
    for group in groups:
        turns.append(seen[group.first.code])
        seen[group.first.code] += 1
    for place in sorted(range(len(groups)), key=lambda place: turns[place]):
        echo(_annotation(groups[place]))
    levels = Counter(group.first.severity for group in groups)
    if hidden := sum(max(count - _MOST_ANNOTATIONS, 0) for count in levels.values()):
        note(f"GitHub shows {_MOST_ANNOTATIONS} of each level; {hidden:,} are only in this log")


def _annotation(group: Group) -> str:
    def escaped(text: str, special: str = "%") -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in printable(text))

    d = group.first
    level = "notice" if d.severity is Severity.NOTE else d.severity.value
    line = f",line={d.line}" if d.line else ""
    lines = filter(None, [d.message, _also(group), d.hint and f"hint: {d.hint}"])
    place = f"file={escaped(d.file, '%:,')}{line}"
    return f"::{level} {place},title={d.code}::{'%0A'.join(map(escaped, lines))}"


def coverage(result: CheckResult) -> list[str]:
    """What was checked with what, and what was left without a cfg or left out."""
    alike: dict[tuple[str | None, ...], list[Checked]] = {}
    for model in result.checked:
        if model.cfg and _companions(model):
            alike.setdefault((model.working_directory, *_companions(model)), []).append(model)
    lines = list(map(_pairing, alike.values()))
    bare = [model.cfg for model in result.checked if model.cfg and not _companions(model)]
    if bare and len(bare) < len(result.checked):
        lines.append(f"checked {listed(bare)} with no other files")
    if lines and (alone := result.unpaired):
        them = "it" if len(alone) == 1 else "them"
        lines.append(f"checked {listed(alone, limit=4)} alone, since no cfg goes with {them}")
    if result.skipped:
        lines.append(f"skipped {listed(result.skipped)}: not Darknet's")
    return lines + _fitting(result.checked)


def _fitting(checked: Sequence[Checked]) -> list[str]:
    """The cfgs whose training fits the card. The others have a finding."""
    by_verdict: dict[str, list[str | None]] = {}
    for model in checked:
        if (found := model.training) and found.fits:
            batch = f"(with batch={found.batch}, not 1) " if found.batch_assumed else ""
            by_verdict.setdefault(batch + found.verdict, []).append(model.cfg)
    return [f"training {listed(cfgs)} {verdict}" for verdict, cfgs in by_verdict.items()]


def _companions(model: Checked) -> list[str]:
    return [*model.data, *model.names, *model.weights]


def _pairing(models: Sequence[Checked]) -> str:
    """Of cfgs that have the same other files."""
    model, count = models[0], len(models)
    paths = [Path(path) for path in (*(m.cfg or "" for m in models), *_companions(model))]
    shared = (f for f in paths[0].parents if all(path.is_relative_to(f) for path in paths))
    folder = next(shared, Path())
    paths = [path.relative_to(folder) if folder.parts else path for path in paths]
    text = f"checked {listed(paths[:count])} with {listed(paths[count:])}"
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
