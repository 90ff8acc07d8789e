"""Progress bars for the library's long loops."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from darkcli.cli.render.output import terminal
from darkcli.common.progress import watched_by

_FEW = 20  # items, which are done before a bar could be read


@contextmanager
def progress_bars() -> Iterator[None]:
    """Around a call that prints nothing until it returns. Its bars go when it ends or fails."""
    with ExitStack() as stack:

        def watch(items: Sequence[Any], what: str) -> Iterable[Any]:
            if len(items) <= _FEW or not (console := terminal(sys.stderr)):
                yield from items
                return
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

            columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
            bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            with stack.enter_context(ExitStack()) as showing:
                yield from showing.enter_context(bar).track(items, description=what)

        with watched_by(watch):
            yield
