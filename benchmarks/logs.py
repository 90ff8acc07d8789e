"""`log` on a large training log. Run as a script, it measures one of so many megabytes."""

from __future__ import annotations

import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import DARKCLI, Bench, Row, peak_megabytes

_HEAD = (
    "v3 (iou loss, Normalizer: (iou: 0.07, obj: 1.00, cls: 1.00) Region 139 Avg (IOU: 0.741619), "
    "count: 8, class_loss = 1.764118, iou_loss = 9.141224, total_loss = 10.905342 \n"
)
_SUBDIVISION = 3 * _HEAD + " total_bbox = 75123, rewritten_bbox = 0.000000 % \n"


def write_log(path: Path, megabytes: int) -> None:
    """As AlexeyAB's fork prints it for YOLOv4 with 16 subdivisions."""
    with path.open("w") as file:
        iteration = 0
        while file.tell() < megabytes * 1e6:
            iteration += 1
            file.write(
                f"{16 * _SUBDIVISION}Loaded: 0.000042 seconds\n\n"
                f"\x1b[H\x1b[J{iteration}/500500: loss=2.5 hours left=9.0\a\n"
                f" {iteration}: 2.500000, 2.600000 avg loss, 0.001000 rate, 0.500000 seconds, "
                f"{64 * iteration} images, 9.000000 hours left\n"
            )


def _measure(path: Path, megabytes: int) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    write_log(path, megabytes)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = peak_megabytes(sys.executable, [DARKCLI, "log", path])
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    path.unlink()
    return seconds, peak


def rows(folder: Path, megabytes: int) -> Iterator[Row]:
    path, work = folder / "train.log", f"`log`, {megabytes:,} MB"
    (seconds, peak), small = _measure(path, megabytes), _measure(path, megabytes // 10)
    yield Row(work, seconds, small[0], "a tenth of it", 11, "s")
    yield Row(f"peak memory, {work}", peak, small[1], "a tenth of it", 2, "MB")


def logs(bench: Bench) -> Iterator[Row]:
    return rows(bench.folder, 1000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*rows(Path(scratch), int(sys.argv[1])), sep="\n")
