"""Free memory and cores, on made-up machines."""

import os
from pathlib import Path
from types import SimpleNamespace

import loky
import psutil
import pytest

from darkcli import DarkcliError
from darkcli.common.machine import free_memory, require_memory, usable_cores
from darkcli.runtime.kernels import threads

pytestmark = pytest.mark.lowest
MB = 10**6
V1_UNLIMITED = 9223372036854771712


@pytest.fixture
def machine(here, monkeypatch):
    """Has 8,000 MB free. The function gives it the files of a control group."""
    monkeypatch.setattr("darkcli.common.machine._CGROUP", Path())
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8000 * MB))

    def write(files):
        Path("memory").mkdir()
        for name, text in files.items():
            Path(name).write_text(f"{text}\n")

    return write


def test_without_control_groups_the_system_answers(machine):
    assert free_memory() == 8000 * MB
    with pytest.raises(DarkcliError, match="the machine has free"):
        require_memory(8001 * MB, None, "it")


@pytest.mark.parametrize("limit, free", [(500 * MB, 250), ("max", 8000), (100 * MB, 0)])
def test_v2_counts_what_is_in_use_but_not_cached_files(machine, limit, free):
    stat = f"anon {250 * MB}\ninactive_file {100 * MB}\nactive_file {50 * MB}"
    machine({"memory.max": limit, "memory.current": 400 * MB, "memory.stat": stat})
    assert free_memory() == free * MB


@pytest.mark.parametrize("limit, free", [(700 * MB, 500), (V1_UNLIMITED, 8000)])
def test_v1_does_the_same(machine, limit, free):
    files = {
        "memory/memory.limit_in_bytes": limit,
        "memory/memory.usage_in_bytes": 300 * MB,
        "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MB}",
    }
    machine(files)
    assert free_memory() == free * MB


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="the system has no affinity")
def test_only_the_cores_that_the_process_may_use_count(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    assert usable_cores() == 1


@pytest.mark.parametrize(
    "blas, asked, expected", [([64], "", 16), ([4], "", 4), ([], "", 16), ([], "3", 3)]
)
def test_threads_follow_the_cores_even_with_an_unknown_blas(monkeypatch, blas, asked, expected):
    monkeypatch.setattr(loky, "cpu_count", lambda: 16)
    libraries = SimpleNamespace(info=lambda: [{"num_threads": count} for count in blas])
    monkeypatch.setattr(threads.ThreadpoolController, "select", lambda *_, **__: libraries)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", asked)
    assert threads._Blas().threads == expected
