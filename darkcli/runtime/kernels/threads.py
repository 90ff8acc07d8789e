"""Spreading work over threads.

NumPy copies and computes element-wise on one core, and its BLAS threads spin between products,
which would starve any others. So BLAS is held to one thread, and ours each take whole blocks.
"""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from math import prod
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from darkcli.common.machine import usable_cores
from darkcli.tensor import Array

T = TypeVar("T")
_SCRATCH, _SCRATCH_BYTES = threading.local(), 1 << 21


class _Blas:
    """The limit is the whole process's, so it lasts until the last of its users is done."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas")
        counts = [library["num_threads"] for library in self._libraries.info()]
        self.threads: int = min(max(counts, default=_threads_asked_for()), usable_cores())
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def serial(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit.enter_context(self._libraries.limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


def _threads_asked_for() -> int:
    """Of a BLAS that cannot be asked, such as Apple's Accelerate."""
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        if (text := os.environ.get(name, "")).isdecimal() and int(text):
            return int(text)
    return sys.maxsize


@cache
def _blas(process: int) -> _Blas:
    """`process` is the key because a forked child may inherit a lock that is held."""
    return _Blas()


def default_threads() -> int:
    """As many as BLAS has, which heeds OMP_NUM_THREADS and its like, up to the usable cores."""
    return _blas(os.getpid()).threads


def serial_blas() -> Any:
    """A context in which a matrix product uses only the thread that calls it."""
    return _blas(os.getpid()).serial()


class _Job:
    """Tasks that several threads take from. An executor's futures would cost a small layer more."""

    def __init__(self, work: Callable[[Any], object], tasks: Sequence[Any]) -> None:
        self.work, self.tasks = work, iter(tasks)
        self.failure: BaseException | None = None

    def drain(self) -> None:
        with np.errstate(all="ignore"):  # NaN and infinity are results; the setting is per thread
            for task in self.tasks:
                self.work(task)

    def assist(self, busy: threading.Lock) -> None:
        with busy:
            try:
                self.drain()
            except BaseException as error:
                self.failure = error


class _Pool:
    """Helper threads, as many as the widest job so far has needed."""

    def __init__(self) -> None:
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def grow(self, count: int) -> None:
        while len(self._threads) < count:
            thread = threading.Thread(target=self._serve, name="darkcli", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _serve(self) -> None:
        while True:
            self.inbox.get()()


@cache
def _pool(process: int) -> _Pool:
    """`process` is the key because a forked child inherits the pool but not its threads."""
    return _Pool()


def run_parallel(work: Callable[[T], object], tasks: Sequence[T], threads: int) -> None:
    """Do every task, on up to `threads` threads of which the caller's is one."""
    job = _Job(work, tasks)
    if threads == 1 or len(tasks) == 1:
        return job.drain()
    locks = [threading.Lock() for _ in range(min(threads, len(tasks)) - 1)]
    pool = _pool(os.getpid())
    pool.grow(len(locks))
    for busy in locks:
        pool.inbox.put(partial(job.assist, busy))
    try:
        job.drain()
    finally:
        deque(job.tasks, maxlen=0)  # after a failure or Ctrl-C, no more tasks are begun
        for busy in locks:
            with busy:  # a helper that comes later finds nothing left
                pass
    if job.failure:
        raise job.failure
    return None


def scratch(slot: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An array in one of this thread's buffers, which all layers share so that they stay cached."""
    buffers, size = vars(_SCRATCH), prod(shape) * dtype.itemsize
    if len(buffers.setdefault(str(slot), np.empty(_SCRATCH_BYTES, np.uint8))) < size:
        buffers[str(slot)] = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, buffers[str(slot)])


def split(count: int, parts: int) -> list[slice]:
    """`range(count)` in at most `parts` runs of nearly equal length."""
    parts = max(1, min(parts, count))
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]
