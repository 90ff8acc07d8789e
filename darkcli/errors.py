"""The errors, warnings and notes through which the library speaks to its callers."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

LOGGER = logging.getLogger("darkcli")
Remark = Callable[[], None]  # gives a note or a warning that was held back
_COLLECTED: ContextVar[list[Remark] | None] = ContextVar("collected", default=None)


class DarkcliError(Exception):
    """Something that the user gave cannot be used. The message says why, the hint what to do."""

    def __init__(
        self,
        message: str,
        *,
        hint: str = "",
        file: object = None,
        line: int | None = None,
        source: str = "",
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.file = None if file is None else str(file)
        self.line = line
        self.source = source

    @property
    def headline(self) -> str:
        """`file:line: message`, with whichever parts are known."""
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message

    def __str__(self) -> str:
        return f"{self.headline} ({self.hint})" if self.hint else self.headline


class InputError(DarkcliError):
    """One picture or array failed. The model is sound, so others may still be run."""


class ConflictError(DarkcliError):
    """An output would take the place of a file that has to stay. It ends the whole job."""


@contextmanager
def blaming_the_input() -> Iterator[None]:
    """Around the work on one input, once all that is common to every input has been settled."""
    try:
        yield
    except ConflictError:
        raise
    except DarkcliError as error:
        raise InputError(
            error.message, hint=error.hint, file=error.file, line=error.line, source=error.source
        ) from None


class DarkcliWarning(UserWarning):
    """The work goes on, but its result may not be what the user expects."""


def warn(message: str) -> None:
    if (collected := _COLLECTED.get()) is not None:
        collected.append(partial(warn, message))
    else:
        warnings.warn(message, DarkcliWarning, stacklevel=3)


def note(message: str, topic: str = "") -> None:
    """Log what was found or written. A command prints only the first note on a `topic`."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(partial(note, message, topic))
    else:
        LOGGER.info("%s", message, extra={"topic": topic})


@contextmanager
def collecting_remarks() -> Iterator[list[Remark]]:
    """A worker keeps its notes and warnings, for the caller to give at that input's turn."""
    collected: list[Remark] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)
