"""Naming an option as the caller knows it: as a parameter in Python, and as a flag in the shell."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IN_SHELL = ContextVar("in_shell", default=False)
_FUNCTIONS = {
    "summary": "summarize",
    "weights": "inspect_weights",
    "preprocess": "Model.preprocess",
}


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
