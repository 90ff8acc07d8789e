"""One input's work, as it is sent to a worker and as its outcome comes back."""

from __future__ import annotations

import io
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from darkcli.common.arguments import is_stream
from darkcli.common.files import path_of
from darkcli.common.hints import in_shell, is_in_shell
from darkcli.errors import DarkcliError, Remark, collecting_remarks
from darkcli.media.sources import Source
from darkcli.runtime.loader import Loader

T = TypeVar("T")
Work = Callable[[Loader, Source], T]  # a module's function or a `partial` of one: those pickle
_LARGEST_FILE = 2**30  # bytes; a larger one is not sent, but read where it lies


@dataclass(frozen=True)
class Task(Generic[T]):
    work: Work[T]
    source: Source

    def run(self, loader: Loader) -> T:
        return self.work(loader, self.source)


def failing(source: Source, error: DarkcliError) -> Task[Any]:
    """A task that only reports an error that is known already, at its turn among the others."""

    def fail(loader: Loader, source: Source) -> None:
        raise error

    return Task(fail, source)


class _Contents(io.BytesIO):
    """A file that keeps its name on a machine that does not have it."""

    name: str


def pack(task: Task[Any]) -> bytes | None:
    """All that a worker needs, even without this disk. None for a task that has to be done here.

    An array is copied now, since a camera's loop may fill the same one again.
    """
    if is_stream(task.source):
        return None
    # What is wrong with a file or an object is explained when the task is done here.
    with suppress(Exception):
        if (path := path_of(task.source)) is not None:
            if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
                return None
            with open(path, "rb") as file:
                contents = _Contents(file.read())
            contents.name = path
            task = replace(task, source=contents)
        return pickle.dumps((task, is_in_shell()), pickle.HIGHEST_PROTOCOL)
    return None


@dataclass
class Outcome:
    result: Any = None
    error: DarkcliError | None = None
    remarks: list[Remark] = field(default_factory=list)

    def deliver(self) -> Any:
        """As if the task had been done here and now."""
        for repeat in self.remarks:
            repeat()
        if self.error:
            raise self.error
        return self.result


def perform(loader: Loader, parcel: bytes) -> Outcome:
    """The worker's part."""
    task, shell = pickle.loads(parcel)
    with in_shell(shell), collecting_remarks() as remarks:
        try:
            return Outcome(task.run(loader), None, remarks)
        except DarkcliError as error:
            return Outcome(None, error.with_traceback(None), remarks)
