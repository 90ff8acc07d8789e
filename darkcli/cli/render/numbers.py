"""Values as the cells of a table show them."""

from __future__ import annotations

from math import isfinite

from darkcli.cli.render.output import Styled


def number(value: float) -> str:
    """Four significant digits, in at most ten columns."""
    return f"{value:.4g}" if isfinite(value) else "-"


def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def error_text(error: float) -> str:
    return f"{error:.1e}" if error else "0"


def short_type(kind: str) -> str:
    return kind.replace("convolutional", "conv")


def count_of_bad(count: int) -> Styled:
    """Of values that are NaN or infinite."""
    return Styled(f"{count:,}", "red" if count else "dim")
