"""Checking the arguments of public functions, so that a wrong one is named at once."""

from __future__ import annotations

import io
import os
import reprlib
from collections.abc import Collection, Iterable
from math import inf
from numbers import Integral, Real
from typing import TypeVar

from darkcli.common.wording import listed
from darkcli.errors import DarkcliError

T = TypeVar("T")


def wrong(name: str, wanted: str, value: object, hint: str = "") -> DarkcliError:
    return DarkcliError(f"{name} must be {wanted}, not {reprlib.repr(value)}", hint=hint)


def check_path(name: str, value: object, *, optional: bool = False, stream: bool = False) -> None:
    """With `stream`, an open binary file will do too."""
    if (optional and value is None) or (stream and is_stream(value)):
        return
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise wrong(name, "a path or a binary file" if stream else "a path", value)


def is_stream(value: object) -> bool:
    is_file = hasattr(value, "read") and hasattr(value, "write")
    return is_file and not isinstance(value, io.TextIOBase)


def check_whole(name: str, value: object, least: float = -inf, *, optional: bool = False) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong(name, "a whole number", value)
    if int(value) < least:
        raise wrong(name, f"at least {least}", value)


def check_number(name: str, value: object, most: float = inf) -> None:
    """A finite one, from 0 up."""
    if not isinstance(value, Real) or not 0 <= float(value) <= most or value == inf:
        raise wrong(name, f"a number from 0 {'up' if most == inf else f'to {most:g}'}", value)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """None stands for the default, and passes."""
    if value is not None and not (isinstance(value, str) and value in choices):
        raise wrong(name, listed([repr(choice) for choice in choices], "or", 30), value)


def as_list(name: str, value: Iterable[T], wanted: str) -> list[T]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise wrong(name, wanted, value)
    return list(value)
