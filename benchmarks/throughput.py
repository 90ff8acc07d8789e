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
from darkcli.common.wording import plural

TIMES = 4  # that each picture is taken
VIDEO = SHARED / "video" / "car-detection.mp4"
KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": "64000000", "MALLOC_MMAP_THRESHOLD_": "32000000"}


def throughput(bench: Bench) -> Iterator[Row]:
    if not (listing := _listing(bench, "throughput")):
        return
    yield from _against_opencv(bench, "yolo-fastest", listing, 0.5)
    yield from _against_opencv(bench, "yolov4-tiny", listing, 0.65)
    if bench.darknet:
        yield _eval(bench, listing)


def engines(bench: Bench) -> Iterator[Row]:
    """What `--engine auto` loses to a user who has tried both."""
    if not (listing := _listing(bench, "engines")):
        return
    pictures = listing.read_text().splitlines()
    for name, count in (("yolov3", 40), ("yolov4", 20), ("yolo-fastest", 1)):
        detect = _detect(bench, name, *pictures[:count])
        named = ("numpy", "onnxruntime") if count > 1 else ("numpy",)
        commands = {engine: [*detect, "--engine", engine] for engine in named}
        seconds = _seconds(bench, {"auto": detect} | commands)
        against = "the quicker engine" if count > 1 else "`--engine numpy`"
        work = f"`detect`, {name}, {plural(count, 'picture')}"
        yield Row(work, seconds.pop("auto"), min(seconds.values()), against, 1.1, "s")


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
            here = [*detect, *inputs, "--threads", bench.threads, "--engine", "numpy"]
            seconds = _seconds(bench, {"there": there, "here": here})
            yield Row(f"`detect --cluster`, {amount}", *seconds.values(), "no cluster", unit="s")


def flat(bench: Bench) -> Iterator[Row]:
    """The memory of the largest process must not grow with the number of pictures or frames."""
    if not (listing := _listing(bench, "flat")):
        return
    pictures = listing.read_text().splitlines()
    detect = [DARKCLI, "detect", *bench.files("yolo-fastest"), "--json"]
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


def _detect(bench: Bench, name: str, *inputs: object) -> list[object]:
    return [DARKCLI, "detect", *bench.files(name), *inputs, "--json", "--threads", bench.threads]


def _against_opencv(bench: Bench, name: str, listing: Path, target: float) -> Iterator[Row]:
    model = bench.files(name)
    size = darkcli.read_network(model[0]).input_shape.w
    ours = _detect(bench, name, "--list", listing)
    script = [sys.executable, "-c", peers.OPENCV_DETECT, *model, listing, size, bench.threads]
    commands = {"auto": ours, "numpy": [*ours, "--engine", "numpy"], "opencv": script}
    auto, numpy, opencv = _seconds(bench, commands).values()
    yield Row(f"`detect`, {name}", auto, opencv, "an OpenCV script", target, "s")
    yield Row("the same without the `onnx` extra", numpy, opencv, "an OpenCV script", unit="s")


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
    return Row("`eval`, yolo-fastest", *seconds.values(), "Darknet's `detector map`", 0.2, "s")
