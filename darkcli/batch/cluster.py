"""Workers on a Dask cluster. Dask gives the tasks of a worker that is lost to the others."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any, cast

import distributed

from darkcli import __version__
from darkcli.batch.workers import Models, Outcome, Pool, drop_models, keep_models, serve
from darkcli.errors import DarkcliError, InputError, note

CONNECTING_SECONDS = 10
PATIENCE_SECONDS = 120  # with a cluster that has no worker, as while one is started again
_FETCHING_SECONDS = 30  # for a result that is ready
_INSTALL = f"install darkcli {__version__} for the scheduler and for every worker"


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        hint = "give the address that `dask scheduler` printed, such as tcp://HOST:8786"
        raise DarkcliError(f"cannot reach a cluster at {address}: {error}", hint=hint) from None
    with client:
        yield client


class _Delivery(distributed.WorkerPlugin):
    """The scheduler passes it to each worker once, also to those that join later."""

    def __init__(self, token: str, models: bytes) -> None:
        self.name, self.token, self.models = f"darkcli-{token}", token, models
        self.version = __version__

    def setup(self, worker: object) -> None:
        if self.version != __version__:
            raise DarkcliError(f"a worker has darkcli {__version__}, and this is {self.version}")
        keep_models(self.token, self.models)
        self.models = b""

    def teardown(self, worker: object) -> None:
        drop_models(self.token)


class _ClusterPool(Pool):
    executor: Any  # a Client
    _counted = 0.0

    def submit(self, parcel: bytes, models: bytes | None = None) -> Future[Outcome | None]:
        with self.explained():
            if monotonic() > self._counted + 1:
                self.count_workers()
            # Not pure, or Dask would hash the picture, and do one that comes twice only once.
            future = self.executor.submit(serve, self.token, parcel, models, pure=False)
            return cast("Future[Outcome | None]", future)

    def count_workers(self) -> bool:
        threads = sum(self.executor.nthreads().values())
        self.width, self._counted = max(1, threads), monotonic()
        return bool(threads)

    def wait(self, future: Future[Outcome | None]) -> Outcome | None:
        last_seen = monotonic()
        while True:
            with suppress(distributed.TimeoutError):
                return future.result(_FETCHING_SECONDS if future.done() else 1)
            if self.count_workers():
                last_seen = monotonic()
            elif monotonic() > last_seen + PATIENCE_SECONDS:
                message = f"the cluster has had no worker for {PATIENCE_SECONDS} seconds"
                raise DarkcliError(message, hint="start some with `dask worker ADDRESS`")
            else:
                note("the cluster has no worker; waiting for one")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            hint = "the workers may have too little memory for it"
            raise InputError("every worker that tried this input died", hint=hint) from None
        except (DarkcliError, MemoryError):
            raise
        except Exception as error:  # Dask has no class for what could not be imported there
            if isinstance(error, OSError | CancelledError) or self.executor.status != "running":
                raise DarkcliError("the connection to the cluster's scheduler was lost") from None
            reason = " ".join(str(error).split())
            raise DarkcliError(f"on the cluster: {reason}", hint=_INSTALL) from error


@contextmanager
def cluster_pool(client: Any, models: Models, token: str) -> Iterator[Pool]:
    pool = _ClusterPool(client, 1, models, token)
    delivery = _Delivery(token, pool.pickled)
    try:
        with pool.explained():
            client.register_plugin(delivery)
        yield pool
    finally:
        with suppress(Exception):  # the scheduler may be gone, or a worker may never have got it
            client.unregister_worker_plugin(delivery.name)
