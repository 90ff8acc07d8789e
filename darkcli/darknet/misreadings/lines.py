"""Lines that Darknet does not split into a key and a value as they were meant."""

from __future__ import annotations

import re

from darkcli.common.wording import short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.document import Entry, entry_of
from darkcli.darknet.cfg.edit import Edit
from darkcli.darknet.cfg.options import Options
from darkcli.darknet.dialects import HK
from darkcli.darknet.findings import ERROR, NOTE, Finding, Findings
from darkcli.darknet.layers import REGISTRY
from darkcli.darknet.misreadings.view import (
    CONFLICT,
    ForkView,
    affects_output,
    disagreement,
    hank_ai_refuses,
    is_marker,
)

INVISIBLE = re.compile(r"[^\S \t\r\n]|[\x00\x1a\u200b-\u200d\u2060\ufeff]")


def line_without_value(cfg: ForkView) -> Findings:
    """A line has no `=`, or nothing after it."""
    for options, entry in cfg.unread:
        if entry.text or is_marker(cfg, entry):
            continue
        source = cfg.document.source(entry.line).strip()
        if cfg.fork is HK and (finding := _in_hank_ai(cfg, options, entry)):
            yield finding
            continue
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


def _in_hank_ai(cfg: ForkView, options: Options, entry: Entry) -> Finding | None:
    """For a line that has an `=`, and from which that fork gets no value."""
    source = cfg.document.source(entry.line)
    key, text, line = entry_of(source, entry.line, trimmed=False)
    if entry.text == "" and hank_ai.assignment(source):
        option = options.declared.get(key)
        taken = option and option.is_read(options) and not hank_ai_refuses(option, "")
        if not taken or options.entry(key):
            message = f"{short(key)} has only a comment, so {cfg.title} refuses the file"
            hint = "give it a value, or start the line with #"
            return Finding(line, message, hint, ERROR, misleads=affects_output(options, key))
    elif entry.text is None and text:
        message = f"{cfg.title} skips this line, because it does not start with one word and ="
        if key not in options.declared:
            return Finding(line, message, "start a comment with #")
        message += disagreement(cfg, options, key, line)[1]
        hint = f"write {key}={short(text.partition('#')[0])}"
        return Finding(line, message, hint, misleads=affects_output(options, key))
    return None


def _stops_hank_ai(options: Options, source: str) -> bool:
    """Whether that fork refuses a line as it stands, with its invisible characters."""
    if not (found := hank_ai.assignment(source)):
        return False
    option = options.declared.get(found[0])
    return not option or hank_ai_refuses(option, found[1])


def invisible_character(cfg: ForkView) -> Findings:
    """A line holds a character that looks like a blank, such as a no-break space."""
    document = cfg.document
    if not INVISIBLE.search(document.text):
        return
    headers = {section.line for section in document.sections}
    used = {e.line: (o, e.key) for o in cfg.sections for e in o.section.entries}
    for line, text in enumerate(document.lines, start=1):
        found = INVISIBLE.search(re.split("[#;]", text, maxsplit=1)[0])
        if not found or line in headers:
            continue
        message = f"Darknet does not take the invisible U+{ord(found[0]):04X} here for a blank"
        if line in used:
            hint, misleads = "type the line again", affects_output(*used[line])
            finding = Finding(line, f"{message}; darkcli does", hint, misleads=misleads)
            yield cfg.strictly(finding) if _stops_hank_ai(used[line][0], text) else finding
        else:
            fix = (Edit(line, (INVISIBLE.sub("", document.source(line)),)),)
            crashes = line < document.sections[0].line and cfg.fork is not HK
            severity = ERROR if crashes else NOTE
            yield Finding(line, message, "delete it", severity, fix)


def conflict_marker(cfg: ForkView) -> Findings:
    """The cfg holds an unresolved merge conflict."""
    lines = [n for n, text in enumerate(cfg.document.lines, start=1) if CONFLICT.match(text)]
    opening = [n for n in lines if cfg.document.lines[n - 1].startswith("<")]
    for line in opening or [n for n in lines if cfg.document.lines[n - 1][0] != "="]:
        message = "this is a merge conflict marker, and both sides of the conflict are read"
        yield Finding(line, message, "keep one side and delete the markers", misleads=True)
