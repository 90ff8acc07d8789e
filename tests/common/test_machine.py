"""Free memory and cores, on made-up machines."""

from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from darkcli import DarkcliError
from darkcli.common import cgroups
from darkcli.common.cores import usable_cores
from darkcli.common.memory import free_memory, require_memory
from darkcli.runtime.kernels import threads

pytestmark = pytest.mark.lowest
MB = 10**6
V1_UNLIMITED = 9223372036854771712


@pytest.fixture
def machine(here, monkeypatch):
    """Has 8,000 MB free and may use 16 of 64 cores. The function gives it control groups."""
    monkeypatch.setattr(cgroups, "PROCESS", Path("proc"))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8000 * MB))
    monkeypatch.setattr(psutil, "Process", lambda: SimpleNamespace(cpu_affinity=lambda: range(16)))
    monkeypatch.setattr(psutil, "cpu_count", lambda: 64)

    def write(groups, mounts, files):
        lines = ["20 1 8:1 / / rw - ext4 /dev/sda rw"]
        for root, point, controllers in mounts:
            kind = f"cgroup cgroup rw,{controllers}" if controllers else "cgroup2 cgroup2 rw"
            lines.append(f"30 20 0:26 {root} {point} rw,nosuid shared:4 - {kind}")
        for name, text in {
            "proc/cgroup": groups,
            "proc/mountinfo": "\n".join(lines),
            **files,
        }.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(f"{text}\n")

    return write


def test_without_control_groups_the_system_answers(machine, monkeypatch):
    assert (free_memory(), usable_cores()) == (8000 * MB, 16)
    with pytest.raises(DarkcliError, match="the machine has free"):
        require_memory(8001 * MB, None, "it")
    monkeypatch.setattr(psutil, "Process", object)  # as on macOS
    assert usable_cores() == 64


def test_v2_counts_what_is_in_use_but_not_cached_files(machine):
    files = {
        "cg/memory.max": 500 * MB,
        "cg/memory.current": 400 * MB,
        "cg/memory.stat": f"anon {250 * MB}\ninactive_file {100 * MB}\nactive_file {50 * MB}",
        "cg/cpu.max": "150000 100000",
    }
    machine("0::/", [("/", "cg", "")], files)
    assert (free_memory(), usable_cores()) == (250 * MB, 2)


def test_v2_takes_the_tightest_of_nested_groups(machine):
    files = {
        "cg/pod/job:1/memory.max": "max",
        "cg/pod/job:1/memory.current": 10 * MB,
        "cg/pod/job:1/cpu.max": "800000 100000",
        "cg/pod/memory.max": 900 * MB,
        "cg/pod/memory.current": 600 * MB,
        "cg/pod/cpu.max": "150000 50000",
        "cg/other/memory.max": MB,
        "cg/cpu.max": "max 100000",
    }
    machine("0::/pod/job:1", [("/", "cg", "")], files)
    assert (free_memory(), usable_cores()) == (300 * MB, 3)


@pytest.mark.parametrize(
    "root, inside", [("/", "docker/a/"), ("/docker", "a/"), ("/docker/a", ""), ("/moved", "")]
)
def test_v1_wherever_the_group_is_mounted(machine, root, inside):
    files = {
        f"m/{inside}memory.limit_in_bytes": 700 * MB,
        f"m/{inside}memory.usage_in_bytes": 300 * MB,
        f"m/{inside}memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MB}",
        f"c/{inside}cpu.cfs_quota_us": 20000,
        f"c/{inside}cpu.cfs_period_us": 100000,
    }
    mounts = [(root, "m", "memory"), (root, "c", "cpu,cpuacct"), ("/", "unified", "")]
    machine("5:cpuset:/x\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/", mounts, files)
    assert (free_memory(), usable_cores()) == (500 * MB, 1)


@pytest.mark.parametrize("above, free", [(V1_UNLIMITED, 8000), (300 * MB, 200), (50 * MB, 0)])
def test_v1_without_a_limit_of_its_own(machine, above, free):
    files = {
        "m/memory.limit_in_bytes": V1_UNLIMITED,
        "m/memory.usage_in_bytes": 100 * MB,
        "m/memory.stat": f"hierarchical_memory_limit {above}",
        "c/cpu.cfs_quota_us": -1,
        "c/cpu.cfs_period_us": 100000,
    }
    machine("4:memory:/\n3:cpu:/", [("/", "m", "memory"), ("/", "c", "cpu")], files)
    assert (free_memory(), usable_cores()) == (free * MB, 16)


@pytest.mark.parametrize(
    "blas, asked, expected", [([64], "", 16), ([4], "", 4), ([], "", 16), ([], "3", 3)]
)
def test_threads_follow_the_cores_even_with_an_unknown_blas(
    machine, monkeypatch, blas, asked, expected
):
    libraries = SimpleNamespace(info=lambda: [{"num_threads": count} for count in blas])
    monkeypatch.setattr(threads.ThreadpoolController, "select", lambda *_, **__: libraries)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", asked)
    assert threads._Blas().threads == expected
