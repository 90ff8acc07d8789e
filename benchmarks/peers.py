"""The programs that darkcli is measured against."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from bench import Job

OPENCV_SCRIPT = """
import sys, cv2, numpy
cfg, weights, image, threads = sys.argv[1:]
cv2.setNumThreads(int(threads))
net = cv2.dnn.readNetFromDarknet(cfg, weights)
net.setInput(numpy.load(image)[None])
net.forward(net.getUnconnectedOutLayersNames())
"""

OPENCV_DETECT = """
import sys, cv2, numpy
cfg, weights, listing, size, threads = sys.argv[1:]
cv2.setNumThreads(int(threads))
net = cv2.dnn.readNetFromDarknet(cfg, weights)
for path in open(listing).read().splitlines():
    picture = cv2.imread(path)
    net.setInput(cv2.dnn.blobFromImage(picture, 1 / 255, (int(size), int(size)), swapRB=True))
    rows = numpy.vstack(net.forward(net.getUnconnectedOutLayersNames()))
    box, cls = numpy.nonzero(rows[:, 5:] > 0.25)
    boxes = numpy.hstack([rows[box, :2] - rows[box, 2:4] / 2, rows[box, 2:4]])
    scores = rows[box, 5 + cls]
    kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), cls.tolist(), 0.25, 0.45)
    print(path, [(cls[i], scores[i], boxes[i].tolist()) for i in kept])
"""


def opencv(cfg: Path, x: np.ndarray, threads: int) -> Job:
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromDarknet(str(cfg), str(cfg.with_suffix(".weights")))
    outputs = net.getUnconnectedOutLayersNames()

    def run() -> None:
        net.setInput(x[None])
        net.forward(outputs)

    return run


def onnxruntime(file: Path, x: np.ndarray, threads: int) -> Job:
    """An exported file in a session of its own, with nothing of darkcli around it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x[None]}
    return lambda: session.run(None, feed)


@contextmanager
def darknet(binary: Path, cfg: Path, picture: Path, folder: Path, threads: int) -> Iterator[Job]:
    """One `detector test` that stays loaded, and reports the time of each forward pass itself."""
    (folder / "peer.names").write_text("class\n" * 80)
    (folder / "peer.data").write_text("classes=80\nnames=peer.names\n")
    model = [cfg, cfg.with_suffix(".weights")]
    with subprocess.Popen(
        [binary, "detector", "test", "peer.data", *model, "-dont_show", "-thresh", "1"],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": str(threads)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as child:

        def run() -> float:
            print(picture, file=child.stdin, flush=True)
            for line in child.stdout:
                if found := re.search(r"Predicted in ([0-9.]+) milli", line):
                    return float(found[1]) / 1e3
            raise RuntimeError(f"{binary} stopped before it predicted anything")

        try:
            yield run
        finally:
            child.kill()
