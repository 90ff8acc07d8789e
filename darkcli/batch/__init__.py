"""The batch loop: many inputs through a model, in this process, in others, or on other machines.

Results come back in the order of the inputs. Where the work is done changes nothing for the
caller: notes, warnings and errors come with the input that they are about.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Generic, Protocol, TypeAlias, TypeVar, cast
from uuid import uuid4

from darkcli.batch.processes import Processes
from darkcli.batch.workers import Models, Pool, Work, drop_models, keep_models, pack
from darkcli.common.arguments import check_whole, wrong
from darkcli.common.machine import free_memory, require_memory, usable_cores
from darkcli.common.wording import option
from darkcli.engines import Settings
from darkcli.errors import InputError, note
from darkcli.media.sources import Source
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.predictor import Predictor

T = TypeVar("T")

_AHEAD = 3  # tasks in flight for each worker, so that a slow picture does not idle the others
_BYTES_IN_FLIGHT = 128 * 2**20
_MOST_THREADS = 4  # more would wait for Python, which has a fifth of a light network's work
_PROCESS_BYTES = 80 * 2**20  # Python, its libraries and a picture


class Runnable(Protocol):
    """A `Model` or a `Predictor`."""

    def predictor(self) -> Predictor: ...

    def for_worker(self, threads: int) -> Runnable: ...


@dataclass(frozen=True)
class Workers:
    """What the caller asked for. With an `executor`, `jobs` is how many workers it has."""

    jobs: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        check_whole("jobs", self.jobs, 1, optional=True)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise wrong("executor", "a concurrent.futures executor or a Dask Client", self.executor)


class Pause:
    """Among the sources, it says that the next may be long in coming, so no result waits for it.

    It is no work, and its own result is None.
    """


@dataclass(frozen=True)
class Result(Generic[T]):
    source: Source | Pause
    get: Callable[[], T]  # gives what the work returned, or raises its error


Batch: TypeAlias = Generator[Result[T], None, None]


def run_batch(
    models: Sequence[Runnable],
    work: Work[T],
    sources: Iterable[Source | Pause],
    workers: Workers,
    count: int | None = None,
) -> Batch[T]:
    """`work(*models, source)` for each of the sources, lazily and in order.

    Call a result's `get` before taking the next. Closing the batch stops the workers.
    `count` is the number of sources, if it is known and they have no length.
    """
    count = len(sources) if isinstance(sources, Sized) else count
    models, remaining = tuple(models), iter(sources)
    jobs, executor = workers.jobs, workers.executor
    if executor is None and jobs is None:
        if _suits_threads(models) and 1 < (threads := default_jobs(models, count)) <= _MOST_THREADS:
            with _thread_pool(models, threads) as pool:
                yield from _through(pool, models, work, remaining)
            return
        jobs = yield from _until_it_pays(models, work, remaining, count)
    elif jobs is not None and count is not None:
        jobs = min(jobs, count)
    wanted = executor is not None or (jobs or 1) > 1
    if wanted and _is_recurrent(models):
        note("a recurrent network takes its inputs in sequence, so one process does the work")
    elif wanted:
        with _pool(models, jobs, executor) as pool:
            yield from _through(pool, models, work, remaining)
    for source in remaining:
        yield _here(models, work, source)


def _here(models: Models, work: Work[T], source: Source | Pause) -> Result[T]:
    if isinstance(source, Pause):
        return Result(source, lambda: cast(T, None))
    return Result(source, partial(work, *models, source))


class Values(Iterator[T | InputError]):
    """A batch as users get it. Unlike a generator, it goes on after raising an input's error."""

    def __init__(self, batch: Batch[T], return_errors: bool) -> None:
        self._batch, self._return_errors = batch, return_errors

    def __next__(self) -> T | InputError:
        result = next(self._batch)
        try:
            return result.get()
        except InputError as error:
            if self._return_errors:
                return error.with_traceback(None)  # which would hold on to the picture
            raise
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Stop the workers before the last result has been taken."""
        self._batch.close()


def _through(
    pool: Pool, models: Models, work: Work[T], sources: Iterable[Source | Pause]
) -> Iterator[Result[T]]:
    waiting: deque[tuple[Result[T], Callable[[], bool], int]] = deque()

    def must_wait() -> bool:
        heavy = len(waiting) > pool.width and sum(size for *_, size in waiting) > _BYTES_IN_FLIGHT
        return heavy or len(waiting) >= _AHEAD * pool.width

    def flush() -> Iterator[Result[T]]:
        while waiting:
            yield waiting.popleft()[0]

    try:
        for source in sources:
            if not isinstance(source, Pause) and (parcel := pack(work, source)):
                future = pool.submit(parcel)
                result = Result(source, partial(pool.result, future, parcel))
                waiting.append((result, future.done, len(parcel)))
                while waiting and (must_wait() or waiting[0][1]()):
                    yield waiting.popleft()[0]
                continue
            yield from flush()
            yield _here(models, work, source)
    except Exception:  # the caller's own source of inputs failed; what it gave before is not lost
        yield from flush()
        raise
    yield from flush()


@contextmanager
def _thread_pool(models: Models, threads: int) -> Iterator[Pool]:
    """Threads cost nothing to start, and share one copy of the models."""
    models = tuple(own.for_worker(max(1, _thread_budget(models) // threads)) for own in models)
    executor = ThreadPoolExecutor(threads, "darkcli-worker")
    with _executor_pool(executor, threads, models) as pool:
        try:
            yield pool
        finally:
            executor.shutdown(cancel_futures=True)


@contextmanager
def _executor_pool(executor: Executor, width: int, models: Models) -> Iterator[Pool]:
    token = uuid4().hex
    keep_models(token, models)  # for an executor of threads
    try:
        yield Pool(executor, width, models, token)
    finally:
        drop_models(token)


@contextmanager
def _pool(models: Models, jobs: int | None, executor: Executor | None) -> Iterator[Pool]:
    """Our own processes, a Dask cluster, or the caller's executor."""
    token = uuid4().hex
    if executor is None:
        assert jobs is not None
        _require_room(models, jobs)
        models = tuple(own.for_worker(max(1, _thread_budget(models) // jobs)) for own in models)
        processes = Processes(jobs, partial(keep_models, token, models))
        try:
            yield Pool(processes, jobs, models, token)
        finally:
            processes.stop()
        return

    models = tuple(own.for_worker(_settings(models).threads or 1) for own in models)
    if "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client):
        from darkcli.batch.cluster import cluster_pool

        with cluster_pool(executor, models, token) as pool:
            yield pool
        return
    width = jobs or getattr(executor, "_max_workers", None) or usable_cores()
    with _executor_pool(executor, width, models) as pool:
        yield pool


def _until_it_pays(
    models: Models, work: Work[T], sources: Iterator[Source | Pause], count: int | None
) -> Generator[Result[T], None, int]:
    """Work here until it is clear that processes would repay their start, and say how many.

    Of sources whose number is not known, as many again are expected as have been done.
    """
    seconds: list[float] = []  # of the latest two, since any one may have been held up

    def timed(*arguments: object) -> T:
        start = perf_counter()
        result = work(*arguments)
        seconds[:] = *seconds[-1:], perf_counter() - start
        return result

    done = 0
    for source in sources:
        yield _here(models, timed, source)
        done += not isinstance(source, Pause)
        left = done if count is None else count - done
        if len(seconds) == 2 and min(seconds) * left > 3 * _starting_seconds(models):
            return default_jobs(models, None if count is None else left)
    return 1


def default_jobs(models: Models, count: int | None) -> int:
    """One for each core, as far as they fit the memory limit, or half of what is free."""
    settings, running = _settings(models), _running_bytes(models)
    can_start = bool(sys.executable) and not hasattr(sys, "frozen")
    if _is_recurrent(models) or not (settings.on_cpu and can_start):
        return 1
    jobs = min(_thread_budget(models), count or sys.maxsize)
    if settings.max_memory is not None:
        jobs = int(min(jobs, (settings.max_memory - running) / (running + _PROCESS_BYTES)))
    if (free := free_memory()) is not None:
        jobs = min(jobs, free // 2 // (running + _PROCESS_BYTES))
    return max(jobs, 1)


def _require_room(models: Models, jobs: int) -> None:
    limit, running = _settings(models).max_memory, _running_bytes(models)
    own = 0 if limit is None else running  # what is free leaves that out already
    what, cure = f"running it in {jobs} processes", f"use fewer {option('jobs')}"
    require_memory(own + jobs * (running + _PROCESS_BYTES), limit, what, cure=cure)


def _starting_seconds(models: Models) -> float:
    """Roughly what a process takes to import its libraries, and to get and prepare the models."""
    return 0.3 + _running_bytes(models) / 400e6


def _thread_budget(models: Models) -> int:
    """The threads of all processes together."""
    return _settings(models).threads or default_threads()


def _settings(models: Sequence[Runnable]) -> Settings:
    """The first model's hold for the whole batch."""
    return models[0].predictor().settings


def _running_bytes(models: Sequence[Runnable]) -> int:
    return sum(model.predictor().running_bytes for model in models)


def _suits_threads(models: Sequence[Runnable]) -> bool:
    return all(model.predictor().runs_outside_python for model in models)


def _is_recurrent(models: Sequence[Runnable]) -> bool:
    return any(model.predictor().recurrent for model in models)
