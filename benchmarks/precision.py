"""The size, mAP and time of each format in each precision, beside ONNX in onnxruntime.

Files are calibrated on one data set, and scored on another.

    python benchmarks/precision.py [--keep FOLDER]

As a script it needs no OpenCV. --keep saves the ONNX files for scripts/check_opencv5.py.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from bench import SHARED, Bench, Job, Row, medians, peak_megabytes

import darkcli
from darkcli.engines import Settings
from darkcli.runtime.ncnn.predictor import NcnnPredictor
from darkcli.runtime.onnx import reading
from darkcli.runtime.onnx.predictor import OnnxPredictor
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.tflite.predictor import TflitePredictor
from darkcli.tools.export.formats import FORMATS

COCO, VOC = SHARED / "labelled" / "coco", SHARED / "labelled" / "voc"
# The least mAP and the most size, as fractions of the same format's in fp32.
TARGETS = {"fp16": (0.99, 0.55), "int8": (0.96, 0.5), "integer": (0.95, 0.5)}
READERS = {".onnx": OnnxPredictor, ".tflite": TflitePredictor, ".param": NcnnPredictor}
KEPT_PICTURES = 16


class Case(NamedTuple):
    name: str
    calibrated_on: Path
    scored_on: Path
    labels: Path | None = None
    most_time: float | None = None  # in fp32, as a multiple of onnxruntime's


CASES = [
    Case("yolo-fastest", VOC / "JPEGImages", COCO / "images" / "val2017", most_time=1.2),
    Case("mobilenet-voc", COCO / "images" / "val2017", VOC / "JPEGImages", VOC / "Annotations"),
]


class AtLeast(Row):
    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target

    def __str__(self) -> str:
        return super().__str__().replace(f"| {self.ratio:.2f} |", f"| {self.ratio:.3f} |")


def map_of(model: Path, case: Case, threads: int) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", darkcli.DarkcliWarning)  # of rare classes
        loaded = darkcli.load(model, threads=threads)
        return 100 * darkcli.evaluate(loaded, case.scored_on, labels=case.labels).map


def unfused_map_of(model: Path, case: Case, threads: int) -> float:
    """Unfused, onnxruntime runs every operator as it is written, and multiplies in float."""
    opened = mock.Mock(side_effect=partial(Session, optimized=False))
    with mock.patch.object(reading, "Session", opened):
        score = map_of(model, case, threads)
    opened.assert_called()  # or both figures would be of the fused file
    return score


def one_run(file: Path) -> Job:
    """The processor's time for the file in its own runtime, on one thread."""
    *_, stored = READERS[file.suffix].read(str(file), None)
    session, rng = stored.open(stored.data, Settings(threads=1)), np.random.default_rng(0)
    arrays = {name: rng.random(own, np.float32) for name, own in stored.interface.inputs.items()}

    def job() -> float:
        start = time.process_time()
        session.run(arrays)
        return time.process_time() - start

    return job


def measure(case: Case, folder: Path, threads: int) -> Iterator[Row]:
    model = darkcli.load(SHARED / "trained" / case.name / f"{case.name}.weights", threads=threads)
    jobs, limits = {}, {}
    for suffix, format in FORMATS.items():
        for name in format.precisions:  # the first is fp32
            file = folder / f"{case.name}.{name}{suffix}"
            work = f"{case.name}, {format.name} in {name}"
            options = {"calibrate": case.calibrated_on} if name in ("int8", "integer") else {}
            if name == "integer":  # whose cost is to be measured, whatever it is
                options["max_drop"] = 1
            result = darkcli.export(model, file, precision=name, **options)
            if result.output is None:
                sys.exit(f"{work} failed its verification")
            score, size = map_of(file, case, threads), result.bytes / 1e3
            if name == "fp32":
                float_map, float_size = score, size
            least_map, most_size = TARGETS.get(name, (None, None))
            if (suffix, name) == (".tflite", "fp16"):
                most_size = 0.6  # each array needs an operator that widens it
            yield AtLeast(f"mAP, {work}", score, float_map, "fp32, at least", least_map, "%")
            if suffix == ".onnx" and name != "fp32":
                score, what = unfused_map_of(file, case, threads), f"mAP, {work}, unfused"
                yield AtLeast(what, score, float_map, "fp32, at least", least_map, "%")
            yield Row(f"size, {work}", size, float_size, "fp32", most_size, "kB")
            jobs[work], limits[work] = one_run(file), case.most_time if name == "fp32" else None
    times = medians(jobs, rounds=7, burst=15)
    baseline = next(iter(times.values()))
    for work, own in times.items():
        yield Row(f"one run, {work}", own, baseline, "onnxruntime in fp32", limits[work])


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

    for file in (folder / f"{case.name}.{name}.onnx" for name in ("fp16", "int8")):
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
