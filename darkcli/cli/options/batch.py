"""Many inputs on the command line: the options that name them, and where they are worked on."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from functools import wraps
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import click

from darkcli.cli.options.model import ModelArguments
from darkcli.cli.options.shared import PATH, Command, stacked
from darkcli.cli.options.streams import input_source, read_once
from darkcli.common.files import File, Peeked
from darkcli.common.machine import require_packages
from darkcli.errors import DarkcliError
from darkcli.media.frames import picked_frames

if TYPE_CHECKING:
    from darkcli.batch.inputs import Inputs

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

frames_option = click.option(
    "--frames",
    metavar="START:STOP:STEP",
    callback=lambda _, __, text: None if text is None else picked_frames(text),
    help="Only these frames, from 0, such as 100:200 or ::5. "
    "It also reads animated pictures and TIFF pages; : is all.",
)


def named_inputs(
    given: ModelArguments,
    listing: str | None = None,
    recursive: bool = False,
    frames: range | None = None,
    takes_video: bool = False,
) -> Inputs:
    from darkcli.batch.inputs import find_inputs

    read_once(listing, given.cfg, *given.inputs)
    if not (given.inputs or listing):
        takes = "a picture, a folder, a video" if takes_video else "a picture"
        hint = f"name {takes} or an .npy array; - is standard input"
        raise DarkcliError("no input was given", hint=hint)
    if recursive and not any(map(os.path.isdir, given.inputs)):
        raise click.UsageError("--recursive needs a folder among the inputs.")
    named = list(map(input_source, given.inputs))
    if takes_video and len(named) == 1 and _is_named_pipe(given.inputs[0]):
        # Whether it holds a video has to be known before anything is printed.
        pipe = click.get_current_context().with_resource(open(given.inputs[0], "rb"))  # noqa: SIM115
        named = [cast(BinaryIO, Peeked(pipe))]
    paths = cast(BufferedIOBase, sys.stdin.buffer) if listing == "-" else listing
    return find_inputs(named, paths, recursive, frames, takes_video)


def _is_named_pipe(name: str) -> bool:
    return name != "-" and os.access(name, os.R_OK) and Path(name).is_fifo()


def require_single(inputs: Inputs, what: str) -> File:
    if inputs.arriving is not None or len(inputs.known) != 1:
        raise DarkcliError(f"{what} takes a single input", hint="run it once for each")
    return cast(File, inputs.known[0])


def single_input(given: ModelArguments, what: str) -> File:
    """The input of a command that takes exactly one."""
    return require_single(named_inputs(given), what)


_WORKER_OPTIONS = [
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Work in N processes. Default: one for each core, where that pays and fits in memory.",
    ),
    click.option(
        "--cluster", metavar="ADDRESS", help="Work on this Dask cluster. It needs the dask extra."
    ),
]


def worker_options(function: Callable[..., Any]) -> Command:
    """The command gets `jobs` and `executor`, as the library takes them."""

    @wraps(function)
    def command(jobs: int | None, cluster: str | None, **options: Any) -> Any:
        if jobs and cluster is not None:
            raise click.UsageError("--jobs is for this machine; --cluster uses all its workers.")
        executor = None if cluster is None else _client(cluster)
        return function(jobs=jobs, executor=executor, **options)

    return stacked(command, _WORKER_OPTIONS)


def _client(address: str) -> Executor:
    if not address.strip():  # Dask would start a cluster of its own
        raise click.UsageError("--cluster needs an address, such as tcp://HOST:8786.")
    require_packages("dask", "--cluster")
    from darkcli.batch.cluster import connected

    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # tracebacks would bury our message
    client: Executor = click.get_current_context().with_resource(connected(address))
    return client
