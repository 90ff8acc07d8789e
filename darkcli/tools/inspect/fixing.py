"""The steps that fix a project's faults. Those that one command cures make one step."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence

from darkcli.common.wording import listed, plural
from darkcli.darknet.findings import ERROR, NOTE
from darkcli.project.new_paths import written_copy
from darkcli.tools.check.grouping import Group
from darkcli.tools.check.records import Place
from darkcli.tools.cures import file_words, shell_command
from darkcli.tools.inspect.parts import Parts
from darkcli.tools.inspect.records import Step

_GRAVEST = "PALHDCN"  # the groups of rules whose warnings spoil training or the scores, in order
_SHORT_LINE = 40  # that is worth quoting
_ACTIONS = {
    "check": "Correct the cfg in place",
    "dataset": "Write a clean copy of the pictures and labels",
    "retarget": "Write a corrected copy of the cfg",
}
# A later clause that says to run `check`, which has just been run.
_USE_CHECK = re.compile(r"; [^;]*(`darkcli check|darkcli\.check)[^;]*")


def fixing_steps(parts: Parts, groups: Sequence[Group]) -> Iterator[Step]:
    faults = [group for group in groups if group.first.severity is not NOTE]
    copies = _copies(parts)
    by_cure: dict[str | int, list[Group]] = {}
    for place, group in enumerate(sorted(faults, key=lambda own: _urgency(own, parts))):
        command = group.first.command
        if command and _tool_of(command) in copies:
            cfg, data = copies.get("retarget", parts.files.cfg), copies.get("dataset")
            command = inspect_command(parts, cfg, data or parts.files.data)
        by_cure.setdefault(command or place, []).append(group)
    for cure, cured in by_cure.items():
        if isinstance(cure, int):
            yield _by_hand(cured[0], parts)
            continue
        action = _ACTIONS.get(_tool_of(cure), "Run this")
        if _tool_of(cure) == "inspect":
            action = f"Go on with the copy in {listed(list(copies.values()))}"
        codes = listed(list(dict.fromkeys(group.first.code for group in cured)))
        why = f"{action}, since {'; and '.join(map(_fault, cured))}."
        yield Step(why, cure, brief=f"{action}, which fixes {codes}.")


def inspect_command(parts: Parts, cfg: str | None, data: str | None, *more: str) -> str:
    files = file_words("data", *filter(None, [parts.choice.folder, cfg, data]))
    gpu = ["--gpu", str(parts.gpu)] if parts.gpu else []
    return shell_command("inspect", *files, *gpu, *more)


def _urgency(group: Group, parts: Parts) -> tuple[int, int]:
    """A sort key. If one checkpoint works, a damaged one or a failed run can wait."""
    code = group.first.code
    if group.first.severity is ERROR:
        return 2 if parts.best and parts.best.score and code[0] in "WR" else 0, 0
    return (1, _GRAVEST.index(code[0])) if code[0] in _GRAVEST else (3, 0)


def _copies(parts: Parts) -> dict[str, str]:
    """The copies that cures have written already, by command. The originals keep their faults."""
    cfg, data = parts.files.cfg, parts.files.data
    found = {
        "retarget": cfg and written_copy(cfg, "fixed"),
        "dataset": data and written_copy(data, "clean", "obj.data"),
    }
    return {tool: path for tool, path in found.items() if path}


def _tool_of(command: str) -> str:
    return shlex.split(command)[1]


def _fault(group: Group) -> str:
    return f"{Place(group.first.file, group.first.line)}: {group.first.message}"


def _by_hand(group: Group, parts: Parts) -> Step:
    found = group.first
    hint, lead = _USE_CHECK.sub("", found.hint), "Fix"
    if found.code.startswith("R") and parts.log_mismatch():
        lead = "If that run still matters, fix"
    elif found.code.startswith("W") and found.severity is ERROR and parts.best:
        hint = "replace it or move it away, since the cfg works with another checkpoint"
    subject = found.code if found.code.isupper() else f"what stops `{found.code}`"
    place, line = Place(found.file, found.line), found.source.strip()
    quoted = f" ({line})" if 0 < len(line) <= _SHORT_LINE and found.code[0] in "DKHLNS" else ""
    more = f" and {plural(group.count - 1, 'more place')}" if group.count > 1 else ""
    brief = f"{lead} {subject} in {place}{quoted}{more}: {hint or found.message}."
    return Step(f"{lead} {_fault(group)}{'; ' if hint else ''}{hint}.", brief=brief)
