"""How `check` prints its findings: for a reader, as JSON, for GitHub, or as a patch."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence

from darkcli.cli.render.output import echo, echo_json, folded, note, quoted, say, styled
from darkcli.common.text import printable, split_lines
from darkcli.common.units import plural
from darkcli.common.wording import numbered
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.findings import Severity
from darkcli.tools.check.records import Diagnostic

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "cyan"}


def echo_diagnostics(found: Sequence[Diagnostic], form: str) -> None:
    if form == "json":
        fields = ("file", "line", "severity", "code", "message", "hint", "fixable")
        echo_json({"diagnostics": [{key: getattr(d, key) for key in fields} for d in found]})
    elif form == "github":
        echo(*map(_annotation, found))
    else:
        alike: dict[object, list[Diagnostic]] = {}
        for d in found:
            alike.setdefault((d.file, d.code, d.severity, d.message), []).append(d)
        for first, *rest in alike.values():
            echo(*_block(first, [d.line for d in rest]), "")


def _block(d: Diagnostic, other_lines: Sequence[int | None]) -> list[str]:
    place = printable(f"{d.file}:{d.line}: " if d.line else f"{d.file}: ")
    label = f"{d.severity.value} {d.code}:"
    lines = folded(f"{place}{label} {printable(d.message)}")
    if lines[0].startswith(place + label):
        rest = lines[0][len(place + label) :]
        lines[0] = (
            styled(place, bold=True) + styled(label, fg=_COLOURS[d.severity], bold=True) + rest
        )
    lines += quoted(d.line, d.source)
    if other_lines:
        lines += folded(f"  also on {numbered('line', other_lines)}", "    ")
    if d.hint:
        lines += folded(f"  hint: {printable(d.hint)}{' (--fix does it)' * d.fixable}", "    ")
    return lines


def _annotation(d: Diagnostic) -> str:
    def escaped(text: str, special: str = "%") -> str:
        return "".join(f"%{ord(c):02X}" if c in special else c for c in printable(text))

    level = "notice" if d.severity is Severity.NOTE else d.severity.value
    place = f"file={escaped(d.file, '%:,')}" + f",line={d.line}" * bool(d.line)
    hint = f"%0Ahint: {escaped(d.hint)}" * bool(d.hint)
    return f"::{level} {place},title={d.code}::{escaped(d.message)}{hint}"


def say_totals(found: Sequence[Diagnostic], aside: bool) -> None:
    """`aside` keeps them off stdout."""
    counts = Counter(d.severity for d in found)
    text = ", ".join(plural(counts[s], s.value) for s in Severity if counts[s]) or "no faults found"
    if fixable := sum(d.fixable for d in found):
        text += f"; --fix mends {fixable:,}"
    if aside:
        note(text)
    else:
        say(text, bold=True)


def echo_diff(before: Document, after: Document) -> None:
    """A patch of the files' bytes, except on a terminal, where it is shown as safe text."""
    from difflib import unified_diff

    old, new = (split_lines(bytes(d).decode("latin-1")) for d in (before, after))
    if before.encoding.codec != after.encoding.codec or not old[0].endswith("\n"):
        note(f"{before.file} would be saved as UTF-8 with LF endings, which no patch can show")
        old, new = ([f"{line.rstrip()}\n" for line in _as_latin(d)] for d in (before, after))
    name = printable(before.file).encode().decode("latin-1")
    for line in unified_diff(old, new, name, name):
        data = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n").encode(
            "latin-1"
        )
        if sys.stdout.isatty():
            colour = {"+": "green", "-": "red"}.get(line[0], "reset")
            echo(*(styled(part, fg=colour) for part in data.decode(errors="replace").splitlines()))
        else:
            sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _as_latin(document: Document) -> list[str]:
    """Its lines in UTF-8, with one character standing for each byte."""
    return [line.encode().decode("latin-1") for line in document.lines]
