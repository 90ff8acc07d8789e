"""What all suites share: the models, a row of the table, and fair clocks."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import darkcli

# Where maintainers keep the trained models, pictures and videos that belong to others.
SHARED = Path(__file__).resolve().parents[2] / "shared" / "conformance"
DARKCLI = Path(sys.executable).with_name("darkcli")

Job = Callable[[], object]  # one that returns a float has timed itself


class Bench(NamedTuple):
    folder: Path
    cfgs: dict[str, Path]  # each with its weights beside it
    picture: Path
    threads: int
    rounds: int
    darknet: Path | None
    labelled: Path  # pictures with labels of COCO's 80 classes

    def load(self, name: str, **options: object) -> darkcli.Model:
        return darkcli.load(self.cfgs[name], threads=self.threads, **options)

    def files(self, name: str) -> tuple[Path, Path]:
        return self.cfgs[name], self.cfgs[name].with_suffix(".weights")

    def lacks_pictures(self, suite: str) -> bool:
        """For the suites that run a trained model on labelled pictures. It says what is missing."""
        if lacks := "yolo-fastest" not in self.cfgs or not self.labelled.exists():
            print(f"left out: {suite}, which needs yolo-fastest and --labelled", file=sys.stderr)
        return lacks


class Row(NamedTuple):
    work: str
    ours: float
    theirs: float
    against: str
    target: float | None = None
    unit: str = "ms"

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio > self.target

    def __str__(self) -> str:
        target = "" if self.target is None else f"{self.target:.3g}"
        if self.missed:
            target += " MISSED"
        figures = f"{self.ours:,.1f} {self.unit} | {self.theirs:,.1f} {self.unit}"
        return f"| {self.work} | {self.against} | {figures} | {self.ratio:.2f} | {target} |"


def medians(jobs: Mapping[str, Job], rounds: int, burst: int = 1) -> dict[str, float]:
    """Milliseconds for each job, which runs `burst` times in each of its turns.

    They take turns, so that a busy moment of the machine slows them all.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values():
        job()
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(0.15)  # until the last job's threads have stopped spinning
            for _ in range(burst):
                start = time.perf_counter()
                own = job()
                times[name].append(own if isinstance(own, float) else time.perf_counter() - start)
    return {name: 1e3 * statistics.median(values) for name, values in times.items()}


def process(command: Sequence[object], **options: object) -> Job:
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return lambda: subprocess.run(list(map(str, command)), check=True, **quiet, **options)


_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_megabytes(python: str, command: Sequence[object]) -> float:
    """A child starts with its parent's peak, so this gives the command a small parent."""
    peak = int(subprocess.check_output([python, "-c", _MEASURE, *map(str, command)]))
    return peak * (1 if os.uname().sysname == "Darwin" else 1024) / 1e6
