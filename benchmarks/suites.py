"""What is measured. Each suite yields rows whose two figures come from the same run."""

from __future__ import annotations

import json
import sys
import tracemalloc
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import evaluation
import numpy as np
import peers
from bench import DARKCLI, Bench, Row, medians, peak_megabytes, process
from datasets import anchors, duplicates, labels
from logs import logs
from PIL import Image
from precision import precision
from throughput import cluster, engines, flat, throughput
from tiles import tiles

import darkcli
from darkcli.media.feed import read_feed
from darkcli.media.fitting import fit_pixels
from darkcli.model import as_darknet
from darkcli.predict.decoding import decode
from darkcli.predict.nms import suppress
from darkcli.tools.explain.backward import plan, trace

TARGETS = {"yolov3": 0.9, "yolov4": 0.85, "yolov4-tiny": 1.1, "yolo-fastest": 1.6}
ONNXRUNTIME_TARGETS = dict.fromkeys(("yolov3", "yolov4-tiny", "yolo-fastest"), 0.85)


def _input(model: darkcli.Model) -> np.ndarray:
    return np.asarray(darkcli.Tensor.random(model.network.input_shape, seed=0))


def _label(name: str, model: darkcli.Model) -> str:
    return f"{name} {model.network.input_shape.w}"


def _burst(model: darkcli.Model) -> int:
    return 1 if model.network.flops > 2e10 else 9


def warm(bench: Bench) -> Iterator[Row]:
    for name, cfg in bench.cfgs.items():
        model, runtime = (bench.load(name, engine=own) for own in ("numpy", "onnxruntime"))
        x, label = _input(model), _label(name, model)
        exported = bench.folder / "warm.onnx"
        darkcli.export(model, exported, outputs="raw", verify=False)
        with ExitStack() as stack:
            jobs = {
                "numpy": partial(model.forward, x),
                "onnxruntime": partial(runtime.forward, x),
                "opencv": peers.opencv(cfg, x, bench.threads),
                "plain": peers.onnxruntime(exported, x, bench.threads),
            }
            if bench.darknet:
                peer = peers.darknet(bench.darknet, cfg, bench.picture, bench.folder, bench.threads)
                jobs["darknet"] = stack.enter_context(peer)
            ms = medians(jobs, bench.rounds, _burst(model))
        yield Row(f"warm forward, {label}", ms["numpy"], ms["opencv"], "OpenCV", TARGETS[name])
        yield Row(f"warm forward, {label}", ms["numpy"], ms["plain"], "plain onnxruntime")
        if bench.darknet:
            yield Row(f"warm forward, {label}", ms["numpy"], ms["darknet"], "Darknet")
        target = ONNXRUNTIME_TARGETS.get(name)
        yield Row(f"onnxruntime engine, {label}", ms["onnxruntime"], ms["opencv"], "OpenCV", target)


def _forward_command(bench: Bench) -> list[object]:
    np.save(bench.folder / "image.npy", darkcli.Tensor.random((3, 416, 416), seed=0))
    model = bench.files("yolov3")
    return [DARKCLI, "forward", *model, bench.folder / "image.npy", "--threads", bench.threads]


def cold(bench: Bench) -> Iterator[Row]:
    ours = _forward_command(bench)
    theirs = [sys.executable, "-c", peers.OPENCV_SCRIPT, *ours[2:5], bench.threads]
    ms = medians({"ours": process(ours), "opencv": process(theirs)}, bench.rounds)
    yield Row("whole process, `forward` yolov3 416", ms["ours"], ms["opencv"], "OpenCV", 0.3)


def startup(bench: Bench) -> Iterator[Row]:
    names = ("summary", "parse", "check")
    jobs = {name: process([DARKCLI, name, bench.cfgs["yolov3"]]) for name in names}
    jobs["imports"] = process([sys.executable, "-c", "import click, chardet; chardet.detect(b'x')"])
    ms = medians(jobs, bench.rounds, 3)
    for name in names:
        yield Row(f"`{name}` yolov3.cfg", ms[name], ms["imports"], "click and chardet", 1.5)


def memory(bench: Bench) -> Iterator[Row]:
    command = _forward_command(bench)
    allowed = bench.files("yolov3")[1].stat().st_size / 1e6 + 200
    for extra in ([], ["--dump", bench.folder / "dump.npz"]):
        peak = peak_megabytes(sys.executable, [*command, *extra])
        work = f"peak memory, `{' '.join(['forward', *extra[:1]])}` yolov3 416"
        yield Row(work, peak, allowed, "weights + 200 MB", 1, "MB")


def scaling(bench: Bench) -> Iterator[Row]:
    jobs, peaks = {}, {}
    for name, size in (("small", (416, 416)), ("large", (2080, 832))):
        model = bench.load("yolov3", size=size, reuse=False)
        x = _input(model)
        jobs[name] = partial(model.forward, x)
        tracemalloc.start()
        model.forward(x)
        peaks[name] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    ms = medians(jobs, bench.rounds)
    work, against = "yolov3 2080x832", "416x416, a tenth of the pixels"
    yield Row(f"time, {work}", ms["large"], ms["small"], against, 11)
    yield Row(f"activations, {work}", peaks["large"], peaks["small"], against, 11, "MB")


def around(bench: Bench) -> Iterator[Row]:
    """What `detect` does before and after the network."""
    if "yolo-fastest" not in bench.cfgs:
        return
    model, pixels = (
        bench.load("yolo-fastest", engine="numpy"),
        np.asarray(Image.open(bench.picture)),
    )
    network = model.network
    x, _ = fit_pixels(pixels, network.input_shape.area, "stretch")
    outputs = {index: np.asarray(tensor) for index, tensor in model.forward(x).items()}

    def steps(thresh: float) -> None:
        fit_pixels(pixels, network.input_shape.area, "stretch")
        found = decode(network, outputs, {}, thresh)
        suppress(found.boxes, found.scores, thresh, 0.45, network.heads[-1].overlap())

    jobs = {"usual": lambda: steps(0.25), "low": lambda: steps(0.001)}
    ms = medians({**jobs, "forward": lambda: model.forward(x)}, bench.rounds, 5)
    work = "resize, decoding and NMS, yolo-fastest"
    yield Row(work, ms["usual"], ms["forward"], "its forward", 1 / 3)
    yield Row("the same at `--thresh 0.001`", ms["low"], ms["forward"], "its forward")


def nms(bench: Bench) -> Iterator[Row]:
    """Many boxes of one class, against an eighth as many."""
    rng = np.random.default_rng(0)
    for name, side in (("crowded", 0.3), ("sparse", 0.002)):
        centres, sizes = rng.random((65536, 2)), rng.uniform(side, 2 * side, (65536, 2))
        boxes, scores = np.hstack([centres, sizes], dtype="f"), rng.random((65536, 1), "f")
        jobs = {
            str(count): partial(suppress, boxes[:count], scores[:count], 0, 0.45, None)
            for count in (65536, 8192)
        }
        ms = medians(jobs, bench.rounds)
        yield Row(f"NMS, 65,536 {name} boxes", ms["65536"], ms["8192"], "8,192 of them", 16)


def backward(bench: Bench) -> Iterator[Row]:
    for name in bench.cfgs:
        model = bench.load(name, reuse=False)
        network, x = model.network, _input(model)
        _, tape, _ = trace(as_darknet(model), plan(network, None, None), read_feed(x, network))
        walk = partial(tape.backward, network.outputs[-1], np.ones(network.layers[-1].shape, "f"))
        jobs = {
            "forward": partial(model.forward, x),
            "backward": lambda walk=walk: deque(walk(), maxlen=0),
        }
        ms = medians(jobs, bench.rounds, _burst(model))
        work = f"backward pass, {_label(name, model)}"
        yield Row(work, ms["backward"], ms["forward"], "its forward", 3)


def scoring(bench: Bench) -> Iterator[Row]:
    """One run for each metric, in CPU time on one thread, since each takes minutes."""
    if bench.lacks_pictures("scoring"):
        return
    folder = evaluation.repeat_pictures(bench.labelled, bench.folder / "labelled")
    report = bench.folder / "seconds.json"
    for metric in ("darknet", "coco"):
        command = ["eval", *bench.files("yolo-fastest"), folder, "--metric", metric]
        clocked = [sys.executable, evaluation.__file__, report, *command, "--threads", 1]
        peak, seconds = peak_megabytes(sys.executable, clocked), json.loads(report.read_text())
        work = f"`eval --metric {metric}`, {evaluation.PICTURES:,} pictures"
        times = seconds["scoring"], seconds["running"]
        yield Row(f"scoring, {work}", *times, "running yolo-fastest", 0.1, "s")
        yield Row(f"peak memory, {work}", peak, 500, "500 MB", 1, "MB")


_OF_MODELS = (warm, cold, startup, memory, scaling, around, nms, backward)
_OF_DATA = (logs, labels, duplicates, anchors, scoring, tiles, precision)
_OF_FOLDERS = (throughput, engines, cluster, flat)
SUITES = {suite.__name__: suite for suite in (*_OF_FOLDERS, *_OF_MODELS, *_OF_DATA)}
