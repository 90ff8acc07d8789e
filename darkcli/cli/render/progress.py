"""A progress bar on the terminal, which gives way whenever something else is printed there."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress


class _Polite:
    """A stream that takes the bar off the screen before it writes.

    rich's own redirection would send results to stderr, and wrap their lines.
    """

    def __init__(self, stream: TextIO, bar: Progress) -> None:
        self._stream, self._bar = stream, bar

    def write(self, text: str) -> int:
        if self._bar.live.is_started:
            self._bar.stop()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _piped() -> bool:
    """Whether another program reads the results. It would print them over a progress bar."""
    mode = os.fstat(sys.stdout.fileno()).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@contextmanager
def progress(wanted: bool, total: int | None) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each input."""
    if not (wanted and sys.stderr.isatty()) or _piped():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(file=sys.stderr),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("", total=total)

    def advance() -> None:
        bar.advance(task)
        bar.start()
        bar.refresh()

    with ExitStack() as stack:
        stack.enter_context(bar)
        stack.enter_context(redirect_stderr(_Polite(sys.stderr, bar)))
        if sys.stdout.isatty():
            stack.enter_context(redirect_stdout(_Polite(sys.stdout, bar)))
        yield advance
