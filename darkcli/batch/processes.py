"""An executor of fresh Python processes, each on a pair of pipes of its own.

`ProcessPoolExecutor` would not do. It either forks, which is unsafe beside BLAS's and
onnxruntime's threads, or runs the caller's script again in each worker. It hangs if a worker is
killed while it writes to the queue that all share, and its workers outlive a parent that is killed.
loky's shares that queue. Its resource tracker also imports modules from the working directory,
which may be anyone's data set, and prints a warning when the parent is killed.
Here, the end of a pipe tells either side that the other has gone.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as own; own.answer_calls()"
# A worker runs BLAS on one thread, so BLAS need not start one for each core.
_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Processes(ThreadPoolExecutor):
    """A thread waits for each process. A process calls `setup` before its first task."""

    def __init__(self, count: int, setup: Callable[[], object]) -> None:
        super().__init__(count, "darkcli-worker")
        self._children: list[_Child] = []
        self._idle: SimpleQueue[_Child] = SimpleQueue()
        try:
            for _ in range(count):
                self._children.append(_Child(setup))
                self._idle.put(self._children[-1])
        except BaseException:
            self.stop()
            raise

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._in_a_child, partial(fn, *args, **kwargs))

    def _in_a_child(self, call: Callable[[], Any]) -> Any:
        child = self._idle.get()
        try:
            return child.ask(call)
        finally:
            self._idle.put(child)

    def stop(self) -> None:
        """At once, whatever they are doing. They write no files, so none is left half done."""
        for child in self._children:
            child.process.kill()
        self.shutdown(cancel_futures=True)
        for child in self._children:
            with suppress(OSError), child.process:  # which closes its pipes and waits for it
                pass
            child.process.wait()


class _Child:
    def __init__(self, setup: Callable[[], object]) -> None:
        self._setup: Callable[[], object] | None = setup
        self.process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT,
            # Ctrl-C then reaches only the parent, which stops the others.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def ask(self, call: Callable[[], Any]) -> Any:
        if setup := self._setup:
            self._setup = None
            self.ask(setup)
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(call, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            error, result = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
            self.process.kill()
            status = self.process.wait()
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise BrokenExecutor(f"process {self.process.pid} {how}") from None
        if error:
            raise error
        return result


def answer_calls() -> None:
    """A worker's whole life. It ends when the parent closes the pipe, or dies."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints would garble the answers
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            call = pickle.load(sys.stdin.buffer)
            try:
                answer = None, call()
            except Exception as error:
                answer = error, None  # type: ignore[assignment]
            answers.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
            answers.flush()
    os._exit(0)
