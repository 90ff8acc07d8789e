"""Many inputs: files, folders and lists, with results in their order. A bad one stops nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from io import BufferedIOBase
from itertools import chain
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from darkcli.cli.app import FAILED
from darkcli.cli.options.model import ModelArguments
from darkcli.cli.options.shared import PATH
from darkcli.cli.options.streams import input_source, placeholder, read_once
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import progress
from darkcli.cli.render.remarks import remarks_last, show_error
from darkcli.common.files import File
from darkcli.common.paths import shared_folder
from darkcli.darknet.network.purpose import Signature
from darkcli.errors import DarkcliError, InputError, note
from darkcli.project.lists import Listed, read_list, stream_list
from darkcli.project.pictures import has_pictures_below, pictures_in

if TYPE_CHECKING:
    from darkcli.batch import Result
    from darkcli.batch.workers import Task, Work
    from darkcli.model.base import Model

T = TypeVar("T")
Show = Callable[[Any, T], None]  # takes an input and its result

list_option = click.option(
    "--list",
    "listing",
    type=PATH,
    metavar="FILE",
    help="Read inputs' paths from this file, one a line; - is standard input.",
)

recursive_option = click.option(
    "-r", "--recursive", is_flag=True, help="Also take the inputs in folders inside a folder."
)


class Inputs:
    """The inputs of one command. Paths on standard input are taken as they arrive."""

    takes = "a picture or an .npy array"

    def __init__(
        self,
        given: ModelArguments,
        listing: str | None = None,
        recursive: bool = False,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        read_once(listing, given.cfg, *given.inputs)
        self.streams, self._jobs, self._executor = listing == "-", jobs, executor
        self.known: list[str] = []
        self._subfolders: dict[str, PurePath] = {}
        folders = [name for name in given.inputs if os.path.isdir(name)]
        if recursive and not folders:
            raise click.UsageError("--recursive needs a folder among the inputs.")
        top = shared_folder(folders) if recursive else None
        for name in given.inputs:
            paths = self._inputs_in(name, recursive) if os.path.isdir(name) else [name]
            self.known += paths
            if recursive and os.path.isdir(name):
                start = os.path.relpath(name, top) if top else ""
                for path in paths:
                    self._subfolders[path] = start / PurePath(path).parent.relative_to(name)
        if listing and not self.streams:
            self.known += map(_path, read_list(listing))
        if not (self.known or listing):
            hint = f"name {self.takes}; - is standard input"
            raise DarkcliError("no input was given", hint=hint)
        self.many = bool(listing) or len(self.known) > 1 or self.known != given.inputs

    @property
    def repeats(self) -> bool:
        """Whether the model will run more than once."""
        return self.streams or len(self.known) > 1

    @property
    def reuse(self) -> bool:
        """Whether it will run often enough to repay the slowest preparation."""
        return self.streams or len(self.known) >= 4

    def subfolder(self, name: str) -> PurePath:
        """Where an input's outputs go inside their folder, to mirror what --recursive searched."""
        return self._subfolders.get(name, PurePath())

    def require_single(self, what: str) -> str:
        if self.streams or len(self.known) != 1:
            raise DarkcliError(f"{what} takes a single input", hint="run it once for each")
        return self.known[0]

    def announce_frames(self, network: Signature) -> None:
        if self.repeats and network.recurrent:
            note("this network is recurrent, so each input is a frame that follows the one before")

    def each(
        self,
        model: Model,
        work_for: Callable[[Any], Work[T]],
        show: Show[T],
        form: str,
    ) -> None:
        """Do each input's work, and show the results in order. The status is 2 if any failed."""
        from darkcli.batch import Workers, run_tasks
        from darkcli.media.sources import file_of

        total = self._count_tasks()
        workers = Workers(self._jobs, self._executor)
        batch = run_tasks([model], self._tasks(model, work_for, form), total, workers)
        failures = count = 0
        with closing(batch), progress(self.repeats, total) as advance:
            for result in batch:
                count += 1
                try:
                    self._take(result, batch, show, advance)
                except InputError as error:
                    failures += 1
                    _show_failure(str(file_of(result.source)), error, form)
                advance()
        if not count:
            note("the list of inputs is empty")
        if failures and count > 1:
            note(f"{failures} of {count} inputs failed")
        if failures:
            raise SystemExit(FAILED)

    def _take(
        self,
        result: Result[T],
        later: Iterator[Result[T]],
        show: Show[T],
        advance: Callable[[], None],
    ) -> None:
        """Show one input's result. One that has several takes the others from `later`."""
        with remarks_last():
            show(result.source, result.get())

    def _count_tasks(self) -> int | None:
        return None if self.streams else len(self.known)

    def _tasks(
        self, model: Model, work_for: Callable[[Any], Work[T]], form: str
    ) -> Iterator[Task[T] | None]:
        from darkcli.batch import failing

        for names in chain([self.known], _arriving() if self.streams else []):
            for name in names:
                try:
                    yield from self._tasks_of(name, model, work_for, form)
                except InputError as error:
                    yield failing(placeholder(name), error)
            yield None  # whoever sends the paths may wait for these results first

    def _tasks_of(
        self, name: str, model: Model, work_for: Callable[[Any], Work[T]], form: str
    ) -> Iterator[Task[T] | None]:
        from darkcli.batch.workers import Task

        source = input_source(name)
        yield Task(work_for(source), source)

    def _search(self, folder: str, recursive: bool) -> list[str]:
        return pictures_in(folder, recursive, arrays=True)

    def _inputs_in(self, folder: str, recursive: bool) -> list[str]:
        found = self._search(folder, recursive)
        deeper = not recursive and has_pictures_below(folder)
        if not found:
            hint = "--recursive searches the folders inside it" if deeper else ""
            raise DarkcliError("this folder holds no pictures or arrays", hint=hint, file=folder)
        if deeper:
            note(
                f"the folders inside {folder} were passed over; "
                "--recursive takes their pictures too"
            )
        return found


def _show_failure(name: str, error: InputError, form: str) -> None:
    show_error(error)
    if form == "json":
        echo_json({"input": name, "error": error.message if error.file == name else str(error)})


def single_input(given: ModelArguments, what: str) -> File:
    """The input of a command that takes exactly one."""
    return input_source(Inputs(given).require_single(what))


def _arriving() -> Iterator[list[str]]:
    for batch in stream_list(cast(BufferedIOBase, sys.stdin.buffer), "<stdin>"):
        yield list(map(_path, batch))


def _path(listed: Listed) -> str:
    """In a list, `-` is a name like any other."""
    return os.path.join(".", "-") if listed.path == "-" else listed.path
