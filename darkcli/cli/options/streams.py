"""`-` for a file: standard input and standard output, as the library takes them."""

from __future__ import annotations

import io
import sys
from typing import cast

import click

from darkcli.common.files import File, Peeked, read_limited
from darkcli.errors import DarkcliError


class _Received(io.BytesIO):
    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(data)
        self.name = name


def text_source(name: str) -> File:
    return _Received(read_limited(sys.stdin.buffer, "<stdin>"), "<stdin>") if name == "-" else name


def binary_source(name: str, called: str = "-") -> File:
    return _Received(sys.stdin.buffer.read(), called) if name == "-" else name


def input_source(name: File | bytes) -> File:
    """Only the start of standard input is read, since the library knows how much has room."""
    return cast(File, Peeked(sys.stdin.buffer, "-") if name == "-" else name)


def read_once(*names: str | None) -> None:
    if names.count("-") > 1:
        raise DarkcliError("standard input can be read only once")


def destination(name: str, form: str = "") -> File:
    """Where binary data goes. `form` is that of what the command prints besides."""
    if name != "-":
        return name
    if form == "json":
        raise click.UsageError("-o - and --json both want standard output; give one.")
    if sys.stdout.isatty():
        hint = "pipe it, or use -o FILE"
        raise DarkcliError("binary data is not written to a terminal", hint=hint)
    return sys.stdout.buffer
