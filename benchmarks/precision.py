"""What fp16 and int8 files keep of the mAP, calibrated on one data set and scored on another.

    python benchmarks/precision.py [--keep FOLDER]

As a script it needs no OpenCV. --keep saves the files for scripts/check_opencv5.py.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from bench import SHARED, Bench, Row, peak_megabytes

import darkcli
from darkcli.engines import Settings
from darkcli.runtime.onnx import predictor
from darkcli.runtime.onnx.session import Session

COCO, VOC = SHARED / "labelled" / "coco", SHARED / "labelled" / "voc"
TARGETS = {"fp16": (0.99, 0.55), "int8": (0.96, 0.5)}  # the least mAP and the most size
KEPT_PICTURES = 16


class Case(NamedTuple):
    name: str
    calibrated_on: Path
    scored_on: Path
    labels: Path | None = None


CASES = [
    Case("yolo-fastest", VOC / "JPEGImages", COCO / "images" / "val2017"),
    Case("mobilenet-voc", COCO / "images" / "val2017", VOC / "JPEGImages", VOC / "Annotations"),
]


class AtLeast(Row):
    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target

    def __str__(self) -> str:
        return super().__str__().replace(f"| {self.ratio:.2f} |", f"| {self.ratio:.3f} |")


def map_of(model: Path, case: Case, threads: int, fused: bool = True) -> float:
    """Unfused, onnxruntime runs every operator as it is written, and multiplies in float."""
    opened = mock.Mock(side_effect=partial(Session, optimized=fused))
    with mock.patch.object(predictor, "Session", opened), warnings.catch_warnings():
        warnings.simplefilter("ignore", darkcli.DarkcliWarning)  # of rare classes
        loaded = darkcli.load(model, threads=threads)
        score = darkcli.evaluate(loaded, case.scored_on, labels=case.labels).map
    opened.assert_called()  # or both figures would be of the fused file
    return 100 * score


def measure(case: Case, folder: Path, threads: int) -> Iterator[Row]:
    model = darkcli.load(SHARED / "trained" / case.name / f"{case.name}.weights", threads=threads)
    float_file = folder / f"{case.name}.fp32.onnx"
    darkcli.export(model, float_file)
    float_map = map_of(float_file, case, threads)
    for name, (least_map, most_size) in TARGETS.items():
        file, work = folder / f"{case.name}.{name}.onnx", f"{case.name} in {name}"
        result = darkcli.export(model, file, precision=name, calibrate=case.calibrated_on)
        if result.output is None:
            sys.exit(f"{work} failed its verification")
        for how in ("fused", "unfused"):
            score = map_of(file, case, threads, how == "fused")
            yield AtLeast(f"mAP, {work}, {how}", score, float_map, "fp32, at least", least_map, "%")
        sizes = result.bytes / 1e3, result.reduction.float_bytes / 1e3
        yield Row(f"size, {work}", *sizes, "fp32", most_size, "kB")
        speed = result.reduction.speed
        yield Row(f"one run, {work}", speed.ms, speed.float_ms, "fp32")


def memory(case: Case, folder: Path, threads: int) -> Row:
    """Of a whole process that calibrates, and does not verify."""
    weights, peaks = SHARED / "trained" / case.name / f"{case.name}.weights", []
    for count in (100, 20):
        listing = folder / "pictures.txt"
        pictures = sorted(case.calibrated_on.glob("*.jpg"))[:count]
        listing.write_text("".join(f"{path}\n" for path in pictures))
        command = ["export", weights, "--precision", "int8", "--calibrate", listing, "--no-verify"]
        command += ["--threads", threads, "-o", folder / "memory.onnx"]
        peaks.append(peak_megabytes(sys.executable, [sys.executable, "-m", "darkcli", *command]))
    (folder / "memory.onnx").unlink()
    return Row(f"peak memory, calibrating {case.name}, 100 pictures", *peaks, "20", 1.1, "MB")


def every_row(folder: Path, threads: int) -> Iterator[Row]:
    for case in CASES:
        yield from measure(case, folder, threads)
    yield memory(CASES[0], folder, threads)


def precision(bench: Bench) -> Iterator[Row]:
    if not SHARED.exists():
        print(f"left out: precision, which needs {SHARED}", file=sys.stderr)
        return
    yield from every_row(bench.folder, bench.threads)


def save_outputs(case: Case, folder: Path) -> None:
    """Beside each fp16 or int8 file: inputs, and its scores and the float file's in onnxruntime."""
    float_file = folder / f"{case.name}.fp32.onnx"
    model, pictures = darkcli.load(float_file), sorted(case.scored_on.glob("*.jpg"))
    inputs = np.stack([model.preprocess(path)[None] for path in pictures[:KEPT_PICTURES]])

    def scores(file: Path) -> np.ndarray:
        session = Session(file.read_bytes(), Settings())
        return np.stack([session.run({"input": x})["confs"] for x in inputs])

    for file in (folder / f"{case.name}.{name}.onnx" for name in TARGETS):
        arrays = {"inputs": inputs, "confs": scores(file), "float_confs": scores(float_file)}
        np.savez(file.with_suffix(".npz"), **arrays)
    float_file.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for row in every_row(folder, options.threads):
            print(row, flush=True)
            missed |= row.missed
        if options.keep:
            for case in CASES:
                save_outputs(case, folder)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
