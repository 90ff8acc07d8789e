"""What a worker process starts with."""

import os

from darkcli.batch.processes import Processes


def test_a_worker_asks_every_blas_for_one_thread(monkeypatch):
    names = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
    for name in names:
        monkeypatch.setenv(name, "7")
    workers = Processes(1, os.getpid)
    try:
        assert [workers.submit(os.getenv, name).result() for name in names] == ["1"] * 4
    finally:
        workers.stop()
