"""Running one model on many inputs: in this process, in others, or on other machines.

`spread` hands the inputs to a `Crew` and gives the results back in order. Where the work is done
changes nothing for the caller: notes, warnings and errors come with the input that they are about.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from time import perf_counter
from typing import TypeAlias, TypeVar

from darkcli.batch.crews import Crew, hire
from darkcli.batch.planning import Spreading, default_jobs, starting_seconds
from darkcli.batch.tasks import Task, pack
from darkcli.errors import note
from darkcli.runtime.loader import Loader

T = TypeVar("T")
Turn: TypeAlias = tuple[Task[T], Callable[[], T]]  # the call gives its result, or raises its error

_AHEAD = 3  # tasks in flight for each worker, so that a slow picture does not idle the others
_BYTES_IN_FLIGHT = 128 * 2**20


def spread(
    loader: Loader,
    tasks: Iterable[Task[T] | None],
    count: int | None,
    spreading: Spreading,
    last: int | None = None,
) -> Generator[Turn[T], None, None]:
    """Each task in turn. Take its result before the next; closing this stops the workers.

    A None among the tasks says that the next may be long in coming, so no result waits for it.
    `count` is their number, if it is known. The tasks run layers 0 to `last`, by default all.
    """
    remaining = iter(tasks)
    jobs, executor = spreading
    if executor is None and jobs is None:
        jobs, count = yield from _until_it_pays(loader, remaining, count, last)
    elif jobs is not None and count is not None:
        jobs = min(jobs, count)
    wanted = executor is not None or (jobs or 1) > 1
    if wanted and loader.runner(last).recurrent:
        note("a recurrent network takes its inputs in sequence, so one process does the work")
    elif wanted:
        with hire(loader, loader.runner(last), jobs, executor) as crew:
            yield from _through(crew, loader, remaining)
    for task in filter(None, remaining):
        yield task, partial(task.run, loader)


def _until_it_pays(
    loader: Loader, tasks: Iterator[Task[T] | None], count: int | None, last: int | None
) -> Generator[Turn[T], None, tuple[int, int | None]]:
    """Work here until it is clear that processes would repay their start.

    Returns how many to start, and how many tasks are left. Of tasks whose number is not known, as
    many again are expected as have been done.
    """
    seconds: list[float] = []  # of the latest two, since any one may have been held up

    def timed(task: Task[T]) -> T:
        start = perf_counter()
        result = task.run(loader)
        seconds[:] = *seconds[-1:], perf_counter() - start
        return result

    for done, task in enumerate(filter(None, tasks), 1):
        yield task, partial(timed, task)
        left = done if count is None else count - done
        if len(seconds) == 2 and min(seconds) * left > 3 * starting_seconds(loader.runner(last)):
            known = None if count is None else left
            return default_jobs(loader.runner(last), known), known
    return 1, 0


def _through(crew: Crew, loader: Loader, tasks: Iterable[Task[T] | None]) -> Iterator[Turn[T]]:
    waiting: deque[tuple[Turn[T], Callable[[], bool], int]] = deque()

    def must_wait() -> bool:
        heavy = len(waiting) > crew.width and sum(size for *_, size in waiting) > _BYTES_IN_FLIGHT
        return heavy or len(waiting) >= _AHEAD * crew.width

    def flush() -> Iterator[Turn[T]]:
        while waiting:
            yield waiting.popleft()[0]

    try:
        for task in tasks:
            if task and (parcel := pack(task)):
                future = crew.submit(parcel)
                waiting.append(
                    ((task, partial(crew.result, future, parcel)), future.done, len(parcel))
                )
                while waiting and (must_wait() or waiting[0][1]()):
                    yield waiting.popleft()[0]
                continue
            yield from flush()
            if task:
                yield task, partial(task.run, loader)
    except Exception:  # the caller's own source of inputs failed; what it gave before is not lost
        yield from flush()
        raise
    yield from flush()
