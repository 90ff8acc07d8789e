"""Whole processes on a folder of pictures, which is what people wait for."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import peers
from bench import DARKCLI, SHARED, Bench, Row, medians, peak_megabytes, process
from distributed import LocalCluster
from evaluation import repeat_pictures

import darkcli

TIMES = 4  # that each picture is taken
VIDEO = SHARED / "video" / "car-detection.mp4"
KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": "64000000", "MALLOC_MMAP_THRESHOLD_": "32000000"}


def throughput(bench: Bench) -> Iterator[Row]:
    if not (listing := _listing(bench, "throughput")):
        return
    yield from _detect(bench, "yolo-fastest", listing, {"numpy": 0.6, "onnxruntime": 0.5})
    yield from _detect(bench, "yolov4-tiny", listing, {"numpy": 1.0, "onnxruntime": None})
    if bench.darknet:
        yield _eval(bench, listing)


def cluster(bench: Bench) -> Iterator[Row]:
    """A cluster on this machine, with a worker for each thread, shows what Dask itself costs."""
    if not (listing := _listing(bench, "cluster")):
        return
    pictures = listing.read_text().splitlines()
    detect = [DARKCLI, "detect", *bench.files("yolo-fastest"), "--json"]
    amounts = {"one picture": pictures[:1], f"{len(pictures)} pictures": ["--list", listing]}
    # As docs/many-pictures.md starts workers. Dask adds variables that must not outlast the start.
    with mock.patch.dict(os.environ, KEEP_FREED_MEMORY):
        local = LocalCluster(
            n_workers=bench.threads, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
    with local:
        for amount, inputs in amounts.items():
            there = [*detect, *inputs, "--cluster", local.scheduler_address]
            here = [*detect, *inputs, "--threads", bench.threads]
            seconds = _seconds(bench, {"there": there, "here": here})
            yield Row(f"`detect --cluster`, {amount}", *seconds.values(), "no cluster", unit="s")


def flat(bench: Bench) -> Iterator[Row]:
    """The memory of the largest process must not grow with the number of pictures or frames."""
    if not (listing := _listing(bench, "flat")):
        return
    pictures = listing.read_text().splitlines()
    detect = [DARKCLI, "detect", *bench.files("yolo-fastest"), "--json", "--jobs", 2]
    peaks = [
        peak_megabytes(sys.executable, [*detect, *some]) for some in (pictures, pictures[::TIMES])
    ]
    yield Row(f"peak memory, `detect`, {len(pictures)} pictures", *peaks, "a quarter", 1.1, "MB")
    if not VIDEO.exists():
        print(f"left out: the memory of a video, since {VIDEO} is missing", file=sys.stderr)
        return
    detect += [VIDEO, "--draw", bench.folder / "drawn.mp4", "--frames"]
    peaks = [peak_megabytes(sys.executable, [*detect, frames]) for frames in (":360", ":90")]
    yield Row("peak memory, `detect --draw`, 360 frames of video", *peaks, "a quarter", 1.1, "MB")


def _listing(bench: Bench, suite: str) -> Path | None:
    if bench.lacks_pictures(suite):
        return None
    count = TIMES * len(darkcli.read_dataset(bench.labelled).splits[0].pictures)
    folder = repeat_pictures(bench.labelled, bench.folder / suite, count)
    listing = bench.folder / f"{suite}.txt"
    listing.write_text("".join(f"{path}\n" for path in sorted(folder.glob("*.jpg"))))
    return listing


def _seconds(bench: Bench, commands: dict[str, list[object]]) -> dict[str, float]:
    jobs = {name: process(command, cwd=bench.folder) for name, command in commands.items()}
    return {name: ms / 1e3 for name, ms in medians(jobs, max(1, bench.rounds // 3)).items()}


def _detect(
    bench: Bench, name: str, listing: Path, targets: dict[str, float | None]
) -> Iterator[Row]:
    model = bench.files(name)
    size = darkcli.read_network(model[0]).input_shape.w
    ours = [DARKCLI, "detect", *model, "--list", listing, "--json", "--threads", bench.threads]
    commands = {engine: [*ours, "--engine", engine] for engine in targets}
    script = [sys.executable, "-c", peers.OPENCV_DETECT, *model, listing, size, bench.threads]
    seconds = _seconds(bench, commands | {"opencv": script})
    for engine, target in targets.items():
        work = f"`detect`{'' if engine == 'numpy' else ' on onnxruntime'}, {name}"
        yield Row(work, seconds[engine], seconds["opencv"], "an OpenCV script", target, "s")


def _eval(bench: Bench, listing: Path) -> Row:
    model = bench.files("yolo-fastest")
    (bench.folder / "peer.names").write_text("".join(f"class{i}\n" for i in range(80)))
    data = bench.folder / "throughput.data"
    data.write_text(f"classes=80\nnames=peer.names\nvalid={listing}\n")
    commands = {
        "ours": [DARKCLI, "eval", data, *model, "--threads", bench.threads],
        "darknet": ["env", f"OMP_NUM_THREADS={bench.threads}", bench.darknet, "detector", "map"],
    }
    commands["darknet"] += [data, *model]
    seconds = _seconds(bench, commands)
    return Row("`eval`, yolo-fastest", *seconds.values(), "Darknet's `detector map`", 0.35, "s")
