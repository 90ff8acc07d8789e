"""Many inputs: files, folders and lists, taken one at a time. A bad one stops nothing."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from darkcli.cli.app import FAILED
from darkcli.cli.options.model import Request
from darkcli.cli.options.shared import PATH
from darkcli.cli.render.output import echo_json, note, show_error
from darkcli.common.files import failure, reading
from darkcli.common.text import lines_of
from darkcli.darknet.cfg.sidecars import find_beside
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.runtime.inputs.feed import Feed
    from darkcli.runtime.runner import Runner

SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
    ".ppm", ".pgm", ".tga", ".npy",
)  # fmt: skip

list_option = click.option(
    "--list",
    "listing",
    type=PATH,
    metavar="FILE",
    help="Read inputs' paths from this file, one a line; - is standard input.",
)


class Inputs:
    """The inputs of one command. Paths on standard input are taken as they arrive."""

    def __init__(
        self, request: Request, listing: str | None, fit: str | None, layout: str | None
    ) -> None:
        self._request, self._fit, self._layout = request, fit, layout
        if [listing, request.given.get("cfg"), *request.inputs].count("-") > 1:
            raise DarkcliError("standard input can be read only once")
        self._streams = listing == "-"
        self.known = [path for name in request.inputs for path in _expanded(name)]
        if listing and not self._streams:
            self.known += _listed(listing)
        if not (self.known or listing):
            raise DarkcliError("no input was given", hint="name a picture or an .npy array")
        self.many = bool(listing) or len(self.known) > 1 or self.known != request.inputs
        self._said: set[str] = set()

    @property
    def repeats(self) -> bool:
        """Whether the model will run more than once."""
        return self._streams or len(self.known) > 1

    @property
    def reuse(self) -> bool:
        """Whether it will run often enough to repay the slowest preparation."""
        return self._streams or len(self.known) >= 4

    def require_single(self, what: str) -> str:
        if self._streams or len(self.known) != 1:
            raise DarkcliError(f"{what} takes a single input", hint="run it once for each")
        return self.known[0]

    def announce_frames(self, runner: Runner) -> None:
        if runner.program.states and self.repeats:
            note("this network is recurrent, so each input is a frame that follows the one before")

    def read(self, name: str) -> Feed:
        from darkcli.runtime.inputs.feed import read_feed

        source = sys.stdin.buffer.read() if name == "-" else name
        feed = read_feed(
            source, self._request.network, fit=self._fit, layout=self._layout, name=name
        )
        guess = "N" * feed.leading + feed.layout.upper()
        if not self._layout and feed.layout in ("hwc", "hw") and guess not in self._said:
            self._said.add(guess)
            note(f"reading {name} as {guess}")
        return feed

    def each(self, work: Callable[[Feed], None], form: str) -> None:
        """Do the work on every input that can be read. Exits with status 2 if any failed."""
        names: Iterable[str] = chain(self.known, _arriving()) if self._streams else self.known
        failures = count = 0
        with _progress(self.repeats, None if self._streams else len(self.known)) as advance:
            for name in names:
                count += 1
                try:
                    work(self.read(name))
                except DarkcliError as error:
                    failures += 1
                    show_error(error)
                    if form == "json":
                        own = error.file == name
                        echo_json({"input": name, "error": error.message if own else str(error)})
                advance()
        if not count:
            note("the list of inputs is empty")
        if failures and count > 1:
            note(f"{failures} of {count} inputs failed")
        if failures:
            raise SystemExit(FAILED)


def single_feed(request: Request, what: str, fit: str | None, layout: str | None) -> Feed:
    """The input of a command that takes exactly one."""
    inputs = Inputs(request, None, fit, layout)
    return inputs.read(inputs.require_single(what))


def _expanded(name: str) -> list[str]:
    if not os.path.isdir(name):
        return [name]
    try:
        found = [n for n in os.listdir(name) if n.lower().endswith(SUFFIXES) and n[0] != "."]
    except OSError as error:
        raise failure(error, "read", name) from None
    if not found:
        hint = "folders inside it are not searched; use `find ... | darkcli ... --list -`"
        raise DarkcliError("this folder holds no pictures or arrays", hint=hint, file=name)
    return [os.path.join(name, n) for n in sorted(found)]


def _listed(listing: str) -> list[str]:
    """Paths count from the working directory, as in Darknet, or else from the list's folder."""
    with reading(listing) as file:
        data = file.read()
    names = filter(None, (line.strip('"') for line in lines_of(data, "a list of paths", listing)))
    return [n if os.path.lexists(n) else str(find_beside(n, Path(listing)) or n) for n in names]


def _arriving() -> Iterator[str]:
    lines = (os.fsdecode(line).strip("\ufeff").strip() for line in sys.stdin.buffer)
    return filter(None, lines)


def _piped() -> bool:
    """Whether another program reads the results. It would print them over a progress bar."""
    mode = os.fstat(sys.stdout.fileno()).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@contextmanager
def _progress(wanted: bool, total: int | None) -> Iterator[Callable[[], None]]:
    if not (wanted and sys.stderr.isatty()) or _piped():
        yield lambda: None
        return
    from darkcli.cli.render.progress import progress_bar

    with progress_bar(total) as advance:
        yield advance
