"""Phrases that many messages have: counts, sizes, lists, suggestions, and the names of options.

An option is named as the caller knows it: as a parameter in Python, and as a flag in the shell.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import groupby

_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")

_IN_SHELL = ContextVar("in_shell", default=False)
_FUNCTIONS = {
    "eval": "evaluate",
    "summary": "summarize",
    "weights": "inspect_weights",
    "preprocess": "Model.preprocess",
}


def short(text: str | None, longest: int = 48) -> str:
    """Text from a file, cut to a length that suits a message."""
    text = text or ""
    return text if len(text) <= longest else text[: longest - 3] + "..."


def listed(items: Sequence[object], last: str = "and", limit: int = 6) -> str:
    """`1, 2 and 3`, or `1, 2 and 40 more`."""
    words = [str(item) for item in items[:limit]]
    if len(items) > limit:
        words.append(f"{len(items) - limit:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def numbered(noun: str, numbers: Sequence[object], last: str = "and") -> str:
    """`layer 3`, `layers 3 and 5`."""
    if len(numbers) > 1 and last == "and":
        noun += "s"
    return f"{noun} {listed(numbers, last)}"


def layer_span(first: int, last: int) -> str:
    return f"layer {first}" if first == last else f"layers {first} to {last}"


def closest(word: str, known: Iterable[str], cutoff: float = 0.75) -> list[str]:
    """The known words that `word` may be a misspelling of, the likeliest first."""
    by_lower = {name.lower(): name for name in known}
    return [by_lower[m] for m in get_close_matches(word.lower()[:40], by_lower, 2, cutoff)]


def ranges(numbers: Sequence[int]) -> str:
    """`1-3, 7` for 1, 2, 3 and 7."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def layer_ranges(numbers: Sequence[int]) -> str:
    return f"{'layers' if len(numbers) > 1 else 'layer'} {ranges(numbers)}"


def layer_title(index: int, kind: str, line: int) -> str:
    return f"layer {index} ([{kind}], line {line})"


def bytes_text(count: float) -> str:
    """`248.0 MB`, in powers of 1000."""
    power = 0
    while abs(count) >= 1000 and power < len(_BYTE_UNITS) - 1:
        count, power = count / 1000, power + 1
    return f"{count:,.{1 if power else 0}f} {_BYTE_UNITS[power]}"


def parse_bytes(text: str) -> int:
    """`500M`, `2GB` or `1.5GiB` as a number of bytes."""
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.strip().lower())
    if not found:
        raise ValueError(f"{text!r} is not a size such as 500MB or 2GiB")
    power = " kmgt".index(found[2] or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def plural(count: int, noun: str, many: str = "") -> str:
    """`1 layer`, `1,024 layers`."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


@contextmanager
def in_shell(shell: bool = True) -> Iterator[None]:
    """Within this, messages name flags and commands."""
    token = _IN_SHELL.set(shell)
    try:
        yield
    finally:
        _IN_SHELL.reset(token)


def is_in_shell() -> bool:
    return _IN_SHELL.get()


def either(*, shell: str, python: str) -> str:
    return shell if _IN_SHELL.get() else python


def option(name: str, value: object = None, *, flag: str = "") -> str:
    """`--fit crop` or `fit='crop'`. `flag` is for one that is not named like its parameter."""
    flag = flag or "--" + name.replace("_", "-")
    if value is None:
        return either(shell=flag, python=f"{name}=")
    typed = flag if value is True else f"{flag} {shlex.quote(str(value))}"
    return either(shell=typed, python=f"{name}={value!r}")


def command(name: str) -> str:
    """A command, or the function that does its work."""
    return either(shell=f"`darkcli {name}`", python=f"darkcli.{_FUNCTIONS.get(name, name)}()")
