"""What only the command may change, since it owns its process: standard streams and signals."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # after `2>&-` or the like
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 - it lasts until exit
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # PYTHONUNBUFFERED leaves out the layer that repeats a partial write until it fails.
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(), "w", buffering=1, encoding=sys.stdout.encoding, closefd=False
        )
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write files and pipes in a code page that other programs do not expect.
            to_utf8 = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding="utf-8" if to_utf8 else None, errors="backslashreplace")


def abandon_output() -> None:
    """Drop what could not be written, or Python would try again on exit, and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError, ValueError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Stop:
    """Turns a signal into an exit that unwinds the stack, so that temporary files are removed."""

    def __init__(self) -> None:
        self.number = 0
        self._show_unraisable = sys.unraisablehook

    def handle(self, number: int, frame: object) -> None:
        self.number = number
        raise SystemExit(128 + number)

    def unraisable(self, report: Any) -> None:
        """Python drops what is raised in a finalizer, as imports run them, so the signal recurs."""
        if self.number and report.exc_type is SystemExit:
            again = threading.Timer(0.01, signal.raise_signal, [self.number])
            again.daemon = True
            again.start()
        else:
            self._show_unraisable(report)


_STOP = _Stop()


def stopping() -> bool:
    """Whether a signal has come. An error is then only its effect: NumPy's import, for one, turns
    any exception into an ImportError, and a terminal that has hung up refuses to be written to.
    """
    return bool(_STOP.number)


@contextmanager
def tidy_termination() -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP end in silence, with 128 plus their number as the status."""
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread may set handlers
            for number in _SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    stack.callback(signal.signal, number, signal.signal(number, _STOP.handle))
        stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = _STOP.unraisable
        try:
            yield
        finally:
            if number := _STOP.number:
                _STOP.number = 0
                abandon_output()
                raise SystemExit(128 + number) from None
