"""The limits that a container or a job scheduler sets on Linux, by control groups v1 or v2."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")
# For v2 and v1: the files of the limit and of what is in use, and the prefix of its statistics.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def memory_left() -> list[int]:
    """Bytes, for each limit. Cached files count as free, since the system drops them at need."""
    left = []
    for folder in _folders("memory"):
        for limit_file, used_file, prefix in _MEMORY_FILES:
            if limit := _numbers(folder / limit_file):
                words = _text(folder / "memory.stat").split()
                stat = dict(zip(words[::2], map(int, words[1::2])))
                cached = sum(stat.get(prefix + key, 0) for key in ("active_file", "inactive_file"))
                used = max(0, sum(_numbers(folder / used_file)) - cached)
                # v1 tells of a limit on a group above those that the container can see.
                most = min(limit[0], stat.get("hierarchical_memory_limit", limit[0]))
                left.append(max(0, most - used))
    return left


def cpu_quotas() -> list[float]:
    """How many cores' worth of time each limit grants."""
    quotas = []
    for folder in _folders("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match [number for name in files for number in _numbers(folder / name)]:
            case [quota, period] if quota and period:
                quotas.append(quota / period)
    return quotas


def _folders(controller: str) -> Iterator[Path]:
    """This process's group and those above it, whose limits all hold."""
    groups = {}  # by controller; v2's has no name
    for line in _text(PROCESS / "cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        groups.update(dict.fromkeys(controllers.split(","), PurePosixPath(path)))
    for line in _text(PROCESS / "mountinfo").splitlines():
        match line.split(" "):
            case [_, _, _, root, mount, *_, "-", "cgroup2", _, _]:
                group = groups.get("")
            case [_, _, _, root, mount, *_, "-", "cgroup", _, has] if controller in has.split(","):
                group = groups.get(controller)
            case _:
                continue
        # A container may have only its own group mounted, under the host's name for it or not.
        inside = group.relative_to(root) if group and group.is_relative_to(root) else Path()
        yield from (Path(mount, part) for part in (inside, *inside.parents))


def _text(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""


def _numbers(path: Path) -> list[int]:
    """Leaves out `max` and -1, which stand for no limit."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]
