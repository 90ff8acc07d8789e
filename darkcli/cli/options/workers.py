"""Where the work on many inputs is done: --jobs and --cluster."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Executor
from functools import wraps
from typing import Any

import click

from darkcli.cli.options.shared import Command, stacked
from darkcli.common.machine import require_packages

_OPTIONS = [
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

    return stacked(command, _OPTIONS)


def _client(address: str) -> Executor:
    if not address.strip():  # Dask would start a cluster of its own
        raise click.UsageError("--cluster needs an address, such as tcp://HOST:8786.")
    require_packages("dask", "--cluster")
    from darkcli.batch.cluster import connected

    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # tracebacks would bury our message
    client: Executor = click.get_current_context().with_resource(connected(address))
    return client
