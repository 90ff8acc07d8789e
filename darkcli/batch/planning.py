"""How many processes to work in."""

from __future__ import annotations

import sys
from concurrent.futures import Executor
from typing import NamedTuple

from darkcli.common.arguments import check_whole, wrong
from darkcli.common.hints import option
from darkcli.common.memory import free_memory, require_memory
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.runner import Runner

_PROCESS_BYTES = 80 * 2**20  # Python, its libraries and a picture


class Spreading(NamedTuple):
    """What the caller asked for. With an `executor`, `jobs` is how many workers it has."""

    jobs: int | None = None
    executor: Executor | None = None

    def checked(self) -> Spreading:
        check_whole("jobs", self.jobs, 1, optional=True)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise wrong("executor", "a concurrent.futures executor or a Dask Client", self.executor)
        return self


def starting_seconds(runner: Runner) -> float:
    """Roughly what a process takes to import its libraries, and to get and prepare the model."""
    return 0.3 + runner.running_bytes / 400e6


def thread_budget(runner: Runner) -> int:
    """The threads of all processes together."""
    return runner.settings.threads or default_threads()


def default_jobs(runner: Runner, count: int | None) -> int:
    """One for each core, as far as they fit the memory limit, or half of what is free."""
    on_cpu = (runner.settings.provider or "CPU").lower().startswith("cpu")
    can_start = bool(sys.executable) and not hasattr(sys, "frozen")
    if runner.recurrent or not (on_cpu and can_start):
        return 1
    jobs = min(thread_budget(runner), count or sys.maxsize)
    limit, free = runner.settings.max_memory, free_memory()
    room = [] if limit is None else [limit - runner.running_bytes]
    room += [] if free is None else [free // 2]
    while jobs > 1 and room and _bytes_of(jobs, runner) > min(room):
        jobs -= 1
    return jobs


def require_room(runner: Runner, jobs: int) -> None:
    limit = runner.settings.max_memory
    own = 0 if limit is None else runner.running_bytes  # what is free leaves that out already
    what, cure = f"running it in {jobs} processes", f"use fewer {option('jobs')}"
    require_memory(own + _bytes_of(jobs, runner), limit, what, cure=cure)


def _bytes_of(jobs: int, runner: Runner) -> int:
    return jobs * (runner.running_bytes + _PROCESS_BYTES)
