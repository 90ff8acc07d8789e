"""What each fork makes of one line, for warnings about lines on which they disagree."""

from __future__ import annotations

import re
from typing import Any

from darkcli.common.wording import short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.document import entry_of
from darkcli.darknet.cfg.options import Choice, FileName, Floats, ListOption, Option, Options
from darkcli.darknet.dialects import DIALECT_OF, EVERY_FORK, HK, Fork
from darkcli.darknet.findings import ERROR, WARNING, Finding, Findings
from darkcli.darknet.misreadings.entries import read_entries
from darkcli.darknet.misreadings.view import ForkView, fork_titles

_EXPONENT = re.compile(r"[0-9.][eE][-+]?[0-9]")
_REFUSED, _SKIPPED = "refuses the file", "skips the line"


def as_text(value: object) -> str:
    values = value if isinstance(value, tuple) else (value,)
    return ",".join(f"{v:g}" if isinstance(v, float) else str(v) for v in values)


def hank_ai_refuses(option: Option[Any], text: str) -> bool:
    """Whether that fork stops on this value of a key that it knows."""
    if isinstance(option, Choice):
        return HK not in option.choices.get(text, Fork(0))
    if isinstance(option, ListOption | FileName) and not hank_ai.looks_numeric(text):
        return False
    return hank_ai.number(text) is None


def _reading(option: Option[Any], source: str, fork: Fork) -> str:
    dialect = DIALECT_OF[fork]
    if fork is HK and (found := hank_ai.assignment(source)) and hank_ai_refuses(option, found[1]):
        return _REFUSED
    text = entry_of(source, 0, dialect.trims_lines).text
    if not text:
        return _SKIPPED
    if isinstance(option, Choice) and fork not in option.choices.get(text, Fork(0)):
        return f"uses {option.unknown}" if option.unknown else _REFUSED
    return f"reads {as_text(option.parse(text, dialect)) or 'no value'}"


def disagreement(cfg: ForkView, options: Options, key: str, line: int) -> tuple[Fork, str]:
    """The forks that read a line as this one does, and a clause about the others, if any.

    The clause is like "; the hank-ai fork reads leaky".
    """
    option, source = options.declared[key], cfg.document.source(line)
    knowing = option.forks & getattr(options, "forks", EVERY_FORK) | cfg.fork
    groups: dict[str, Fork] = {}
    for fork in DIALECT_OF:
        if fork in knowing:
            reading = _reading(option, source, fork)
            groups[reading] = groups.get(reading, fork) | fork
    alike = groups.pop(_reading(option, source, cfg.fork))
    return alike, "".join(f"; {_said_of(forks, reading)}" for reading, forks in groups.items())


def _said_of(forks: Fork, clause: str) -> str:
    """`clause` starts with a verb in the singular, such as "reads"."""
    verb, _, rest = clause.partition(" ")
    if forks not in DIALECT_OF:
        verb = verb.removesuffix("s")
    return f"{fork_titles(forks)} {verb} {short(rest)}"


def is_unreadable(option: Option[Any], text: str) -> bool:
    """Whether a number or list has a spelling that the hank-ai fork does not have."""
    if isinstance(option, Choice):
        return False
    return hank_ai_refuses(option, text) or bool(
        isinstance(option, Floats) and _EXPONENT.search(text)
    )


def unreadable_number(cfg: ForkView) -> Findings:
    """The hank-ai fork stops on a number that the others take, or cuts one in a list in two."""
    for options, (key, _, line), option, text in read_entries(cfg) if cfg.fork is HK else ():
        if not is_unreadable(option, text):
            continue
        if hank_ai_refuses(option, text):
            severity, effect = ERROR, _REFUSED
            hint = "write one number, of digits with at most a minus sign and a point"
        else:
            severity, effect = WARNING, f"takes it for {short(as_text(options.value(key)))}"
            hint = "write plain digits, without an exponent"
        others = disagreement(cfg, options, key, line)[1]
        message = f"{cfg.title} cannot read {key}={short(text)}, and {effect}{others}"
        yield Finding(line, message, hint, severity, misleads=bool(option.about))
