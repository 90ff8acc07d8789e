"""The way of a task, which is the work on one input, to a worker and back through any executor.

The models go to each worker once, and tasks name them by a token.
"""

from __future__ import annotations

import io
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from darkcli.common.arguments import is_stream
from darkcli.common.files import path_of
from darkcli.common.wording import in_shell, is_in_shell, option
from darkcli.errors import DarkcliError, Remark, collecting_remarks
from darkcli.media.sources import Source

T = TypeVar("T")
# It is called with the models, and then an input. A module's function pickles, as does its partial.
Work = Callable[..., T]
Models = tuple[Any, ...]

_LARGEST_FILE = 2**30  # bytes; a larger one is not sent, but read where it lies


class Pool:
    """An executor whose workers get the models. `width` is how many tasks it does at once."""

    def __init__(self, executor: Executor, width: int, models: Models, token: str) -> None:
        self.executor, self.width, self.models = executor, width, models
        self.token = token

    @cached_property
    def pickled(self) -> bytes:
        return pickle.dumps(self.models, pickle.HIGHEST_PROTOCOL)

    def submit(self, parcel: bytes, models: bytes | None = None) -> Future[Outcome | None]:
        with self.explained():
            return self.executor.submit(serve, self.token, parcel, models)

    def result(self, future: Future[Outcome | None], parcel: bytes) -> Any:
        """A worker that lacks the models says so, and then the task goes out again with them."""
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


class _Contents(io.BytesIO):
    """A file that keeps its name on a machine that does not have it."""

    name: str


def pack(work: Work[Any], source: Source) -> bytes | None:
    """All that a worker needs, even without this disk. None for a task that has to be done here.

    An array is copied now, since a camera's loop may fill the same one again.
    """
    if is_stream(source):
        return None
    # What is wrong with a file or an object is explained when the task is done here.
    with suppress(Exception):
        if (path := path_of(source)) is not None:
            if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
                return None
            with open(path, "rb") as file:
                contents = _Contents(file.read())
            contents.name = path
            source = contents
        return pickle.dumps((work, source, is_in_shell()), pickle.HIGHEST_PROTOCOL)
    return None


@dataclass
class Outcome:
    result: Any
    error: DarkcliError | None
    remarks: list[Remark]

    def deliver(self) -> Any:
        """As if the task had been done here and now."""
        for repeat in self.remarks:
            repeat()
        if self.error:
            raise self.error
        return self.result


# What follows runs in the workers.

_MODELS: dict[tuple[int, str], Models | bytes] = {}  # by process too: a fork has no use of threads
_UNPICKLING = threading.Lock()
_came_with_tasks: list[str] = []  # the tokens of models that nobody will come to drop


def keep_models(token: str, models: Models | bytes) -> None:
    """Pickled models are opened by their first task."""
    _MODELS.setdefault((os.getpid(), token), models)


def drop_models(token: str) -> None:
    _MODELS.pop((os.getpid(), token), None)


def serve(token: str, parcel: bytes, pickled: bytes | None = None) -> Outcome | None:
    """Do a packed task. None if this worker lacks the models, and they did not come along."""
    key = os.getpid(), token
    with _UNPICKLING:
        if pickled and key not in _MODELS:
            keep_models(token, pickled)
            _came_with_tasks.append(token)
            while len(_came_with_tasks) > 2:
                drop_models(_came_with_tasks.pop(0))
        if isinstance(models := _MODELS.get(key), bytes):
            models = _MODELS[key] = pickle.loads(models)
    if not isinstance(models, tuple):
        return None
    work, source, shell = pickle.loads(parcel)
    with in_shell(shell), collecting_remarks() as remarks:
        try:
            return Outcome(work(*models, source), None, remarks)
        except DarkcliError as error:
            return Outcome(None, error.with_traceback(None), remarks)
