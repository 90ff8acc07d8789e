"""Lines that Darknet does not split into a key and a value as they were meant."""

from __future__ import annotations

import re

from darkcli.common.wording import short
from darkcli.darknet.cfg.edit import Edit
from darkcli.darknet.findings import ERROR, NOTE, Finding, Findings
from darkcli.darknet.layers import REGISTRY
from darkcli.darknet.misreadings.entries import CONFLICT, affects_output, is_marker
from darkcli.darknet.misreadings.view import ForkView

INVISIBLE = re.compile(r"[^\S \t\r\n]|[\x00\x1a\u200b-\u200d\u2060\ufeff]")


def line_without_value(cfg: ForkView) -> Findings:
    """A line has no `=`, or nothing after it."""
    for options, entry in cfg.unread:
        if entry.text or is_marker(cfg, entry):
            continue
        source = cfg.document.source(entry.line).strip()
        starts = [key for key in options.declared if entry.key.startswith(key)]
        key = max(starts, key=len, default="")
        what = 'has no "="' if entry.text is None else "has no value"
        message, hint = f"the line {what} and is ignored", "start a comment with #"
        if (section := entry.key.strip("[](){}<>").lower()) in REGISTRY and not key:
            message += ", so the keys below it belong to the section above"
            hint, key = f"write [{REGISTRY[section].kind}]", ""
        elif key:
            value = source[len(key) :].strip(" \t:") if entry.text is None else ""
            hint = f"write {key}={short(value) or 'VALUE'}"
            if key == "batch_normalize" and not options.value(key):
                message += ", so this layer has no batch norm"
            elif not options.entry(key) and isinstance(default := options.value(key), int | str):
                message += f", so {key} stays {default}"
        misleads = affects_output(options, key) or section in REGISTRY
        yield Finding(entry.line, message, hint, misleads=misleads)


def invisible_character(cfg: ForkView) -> Findings:
    """A line holds a character that looks like a blank, such as a no-break space."""
    document = cfg.document
    if not INVISIBLE.search(document.text):
        return
    headers = {section.line for section in document.sections}
    used = {e.line: affects_output(o, e.key) for o in cfg.sections for e in o.section.entries}
    for line, text in enumerate(document.lines, start=1):
        found = INVISIBLE.search(re.split("[#;]", text, maxsplit=1)[0])
        if not found or line in headers:
            continue
        message = f"Darknet does not take the invisible U+{ord(found[0]):04X} here for a blank"
        if line in used:
            hint = "type the line again"
            yield Finding(line, f"{message}; darkcli does", hint, misleads=used[line])
        else:
            fix = (Edit(line, (INVISIBLE.sub("", document.source(line)),)),)
            severity = ERROR if line < document.sections[0].line else NOTE
            yield Finding(line, message, "delete it", severity, fix)


def conflict_marker(cfg: ForkView) -> Findings:
    """The cfg holds an unresolved merge conflict."""
    lines = [n for n, text in enumerate(cfg.document.lines, start=1) if CONFLICT.match(text)]
    opening = [n for n in lines if cfg.document.lines[n - 1].startswith("<")]
    for line in opening or [n for n in lines if cfg.document.lines[n - 1][0] != "="]:
        message = "this is a merge conflict marker, and both sides of the conflict are read"
        yield Finding(line, message, "keep one side and delete the markers", misleads=True)
