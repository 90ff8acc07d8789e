"""Notes, warnings and errors, which go to stderr."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from darkcli.cli.render.output import Styled, say
from darkcli.common.wording import short
from darkcli.errors import LOGGER, DarkcliError, DarkcliWarning

COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "hint": "green"}
_LONGEST = 1500  # letters of a message, which may quote a whole file that lacks line breaks


def _remark(label: str, text: str) -> None:
    if len(text) > _LONGEST and label != "hint":  # which may be a command to paste
        text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
    say(Styled(f"{label}:", f"bold {COLOURS[label]}"), f" {text}", stream=sys.stderr)


def quoted(line: int | None, source: str) -> list[object]:
    """The parts of a file's line under its number; none if it is blank."""
    source = source.expandtabs(4).strip()
    return [Styled(f"  {line} | ", "dim"), short(source, 200)] if source else []


def show_error(error: DarkcliError) -> None:
    _remark("error", error.headline)
    if parts := quoted(error.line, error.source):
        say(*parts, indent=4, stream=sys.stderr)
    if error.hint:
        _remark("hint", error.hint)


class _Remarks(logging.Handler):
    """Shows each of the library's notes and warnings once."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()
        self.waiting: list[tuple[str, str]] | None = None
        self.folder = ""  # as it was typed

    def emit(self, record: logging.LogRecord) -> None:
        self.add("note", record.getMessage(), getattr(record, "topic", ""))

    def add(self, label: str, text: str, topic: str = "") -> None:
        if self.folder:
            whole, typed = os.path.abspath(self.folder), os.path.normpath(self.folder)
            text = text.replace(whole + os.sep, "" if typed == os.curdir else typed + os.sep)
        if (topic or text) in self.said:
            return
        self.said.add(topic or text)
        if self.waiting is None:
            _remark(label, text)
        else:
            self.waiting.append((label, text))


_REMARKS = _Remarks()


@contextmanager
def showing_remarks() -> Iterator[None]:
    """For as long as a command runs."""
    _REMARKS.said.clear()
    _REMARKS.folder = ""
    level = LOGGER.level
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(_REMARKS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DarkcliWarning)
            warnings.showwarning = lambda message, *_, **__: _REMARKS.add("warning", str(message))
            yield
    finally:
        LOGGER.removeHandler(_REMARKS)
        LOGGER.setLevel(level)


def name_as_typed(folder: str) -> None:
    """For a command that works with the folder's absolute path."""
    _REMARKS.folder = folder


@contextmanager
def remarks_last() -> Iterator[None]:
    """Hold remarks back until a result is printed, since a long table would push them from view."""
    waiting = _REMARKS.waiting = []
    try:
        yield
    finally:
        _REMARKS.waiting = None
        for label, text in waiting:
            _remark(label, text)
