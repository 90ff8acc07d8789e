"""Phrases that many messages have: lists, runs of layers, quotations and suggestions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import groupby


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
