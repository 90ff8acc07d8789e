"""Long work as it goes on: a progress bar, and the results of many inputs as they come."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    redirect_stderr,
    redirect_stdout,
)
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from darkcli.cli.app import FAILED
from darkcli.cli.render.output import echo_json, terminal
from darkcli.cli.render.remarks import remarks_last, show_error
from darkcli.common.progress import watched_by
from darkcli.common.text import printable
from darkcli.errors import InputError, note

if TYPE_CHECKING:
    from rich.progress import Progress

    from darkcli.batch import Result
    from darkcli.batch.inputs import Input, Inputs

T = TypeVar("T")
_FEW = 20  # items, which are done before a bar could be read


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


@contextmanager
def progress_bar(wanted: bool, total: int | None, what: str = "") -> Iterator[Callable[[], None]]:
    """Yields the function to call after each item."""
    if not (wanted and (console := terminal(sys.stderr))):
        yield lambda: None
        return
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn,
    )

    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    task = bar.add_task(printable(what), total=total)

    def advance() -> None:
        bar.advance(task)
        bar.start()

    with bar, ExitStack() as stack:
        stack.enter_context(redirect_stderr(_Polite(sys.stderr, bar)))
        if sys.stdout.isatty():
            stack.enter_context(redirect_stdout(_Polite(sys.stdout, bar)))
        yield advance


@contextmanager
def progress_bars() -> Iterator[None]:
    """A bar for each long loop of the library. One that is left early goes when the block ends."""
    with ExitStack() as stack:

        def watch(items: Sequence[Any], what: str) -> Iterable[Any]:
            with stack.enter_context(ExitStack()) as showing:
                advance = showing.enter_context(progress_bar(len(items) > _FEW, len(items), what))
                for item in items:
                    yield item
                    advance()

        with watched_by(watch):
            yield


def show_each(
    inputs: Inputs,
    batch: Generator[tuple[Input, Iterable[Result[T]]], None, None],
    show: Callable[[Any], None],
    form: str,
    saving: Callable[[Input], AbstractContextManager[Callable[[Result[T]], Any]]] | None = None,
) -> None:
    """Show the results of `inputs.run` as they come. The status is 2 if any input failed.

    `saving` is entered for each input, and yields what to do with a result before it is shown.
    """
    from darkcli.media.sources import file_of

    wanted = inputs.count != 1 and sys.stderr.isatty() and not _piped()
    failures = count = 0
    with closing(batch), progress_bar(wanted, inputs.count) as advance:
        for source, results in batch:
            count += 1
            try:
                with saving(source) if saving else nullcontext(None) as save:
                    for result in results:
                        with remarks_last():
                            show(save(result) if save else result.get())
                        advance()
            except InputError as error:
                failures += 1
                _show_failure(str(file_of(source)), error, form)
                advance()
    if not count:
        note("the list of inputs is empty")
    if failures and count > 1:
        note(f"{failures} of {count} inputs failed")
    if failures:
        raise SystemExit(FAILED)


def _show_failure(name: str, error: InputError, form: str) -> None:
    show_error(error)
    if form == "json":
        echo_json({"input": name, "error": error.message if error.file == name else str(error)})


def _piped() -> bool:
    """Whether another program reads the results. It would print them over a progress bar."""
    mode = os.fstat(sys.stdout.fileno()).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
