"""An executor whose workers have the model: our own processes, a Dask cluster, or the caller's."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

from darkcli.batch.guests import admit, dismiss, serve
from darkcli.batch.planning import require_room, thread_budget
from darkcli.batch.processes import Processes
from darkcli.batch.tasks import Outcome
from darkcli.common.cores import usable_cores
from darkcli.common.hints import option
from darkcli.errors import DarkcliError
from darkcli.runtime.loader import Loader
from darkcli.runtime.runner import Runner


class Crew:
    """`width` is how many tasks it does at once."""

    def __init__(self, executor: Executor, width: int, model: Loader, token: str) -> None:
        self.executor, self.width, self.model, self.token = executor, width, model, token

    @cached_property
    def pickled(self) -> bytes:
        return pickle.dumps(self.model, pickle.HIGHEST_PROTOCOL)

    def submit(self, parcel: bytes, model: bytes | None = None) -> Future[Outcome | None]:
        with self.explained():
            return self.executor.submit(serve, self.token, parcel, model)

    def result(self, future: Future[Outcome | None], parcel: bytes) -> Any:
        """A worker that lacks the model says so, and then the task goes out again with it."""
        with self.explained():
            outcome = self.wait(future) or self.wait(self.submit(parcel, self.pickled))
        assert outcome is not None
        return outcome.deliver()

    def wait(self, future: Future[Outcome | None]) -> Outcome | None:
        return future.result()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenExecutor as error:
            hint = f"if memory ran out, use fewer {option('jobs')}"
            raise DarkcliError(f"a worker was lost: {error}", hint=hint) from None


@contextmanager
def hire(
    loader: Loader, runner: Runner, jobs: int | None, executor: Executor | None
) -> Iterator[Crew]:
    token = uuid4().hex
    if executor is None:
        assert jobs is not None
        require_room(runner, jobs)
        model = loader.for_worker(max(1, thread_budget(runner) // jobs))
        processes = Processes(jobs, partial(admit, token, model))
        try:
            yield Crew(processes, jobs, model, token)
        finally:
            processes.stop()
        return

    model = loader.for_worker(loader.settings.threads or 1)
    if "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client):
        from darkcli.batch.cluster import cluster_crew

        with cluster_crew(executor, model, token) as crew:
            yield crew
        return
    admit(token, model)  # for an executor of threads
    try:
        width = jobs or getattr(executor, "_max_workers", None) or usable_cores()
        yield Crew(executor, width, model, token)
    finally:
        dismiss(token)
