"""Measures darkcli beside OpenCV 4 and Darknet, and prints the figures of docs/performance.md.

The bundled networks get seeded random weights, which take as long as trained ones. The exit
status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import compileall
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from bench import SHARED, Bench, medians
from PIL import Image
from suites import SUITES
from threadpoolctl import threadpool_limits

import darkcli
from darkcli.darknet.bundled import find_cfg
from darkcli.runtime.weights.initial import random_weights

OBJECTNESS = -3.3  # before the sigmoid


def sparse_weights(name: str) -> darkcli.Weights:
    """Random, but like trained ones they see an object in few places, which matters to NMS."""
    network = darkcli.read_network(name)
    weights = random_weights(network)
    for head in network.heads:
        weights[head.index - 1]["biases"][4 :: 5 + head.classes] = OBJECTNESS
    return weights


def prepare(folder: Path, options: argparse.Namespace) -> Bench:
    compileall.compile_dir(Path(darkcli.__file__).parent, quiet=1)  # as pip does on install
    cfgs = {}
    for name in ("yolov3", "yolov4", "yolov4-tiny"):
        cfgs[name] = Path(shutil.copy(find_cfg(name), folder))
        sparse_weights(name).save(cfgs[name].with_suffix(".weights"))
    if options.yolo_fastest.exists():
        cfgs["yolo-fastest"] = options.yolo_fastest.resolve()
    else:
        print(f"left out: yolo-fastest, since {options.yolo_fastest} is missing", file=sys.stderr)
    picture = options.picture.resolve()
    if not picture.exists():
        print(f"using noise, since {picture} is missing", file=sys.stderr)
        picture = folder / "noise.jpg"
        Image.effect_noise((768, 576), 50).convert("RGB").save(picture)
    darknet = options.darknet and options.darknet.resolve()
    return Bench(folder, cfgs, picture, options.threads, options.rounds, darknet, options.labelled)


def matmul_rate(threads: int) -> float:
    """GFLOP/s of one large float32 product: no convolution by im2col can do better."""
    a = np.ones((2048, 2048), np.float32)
    with threadpool_limits(threads):
        return 2 * 2048**3 / medians({"matmul": lambda: a @ a}, 3, 3)["matmul"] / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--darknet", type=Path, help="AlexeyAB's binary, with AVX and OpenMP")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=9)
    fastest = SHARED / "trained" / "yolo-fastest" / "yolo-fastest.cfg"
    parser.add_argument("--yolo-fastest", type=Path, default=fastest, metavar="CFG")
    parser.add_argument("--picture", type=Path, default=SHARED / "pictures" / "dog.jpg")
    coco = SHARED / "labelled" / "coco" / "images" / "val2017"
    parser.add_argument("--labelled", type=Path, default=coco, help="with .txt labels of COCO")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")

    print(f"Python {platform.python_version()}, NumPy {np.__version__}, OpenCV {cv2.__version__}")
    print(f"{options.threads} threads, float32 matmul {matmul_rate(options.threads):.0f} GFLOP/s\n")
    print("| Work | Against | darkcli | The other | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = prepare(Path(folder), options)
        for name in options.suites or SUITES:
            for row in SUITES[name](bench):
                print(row, flush=True)
                missed |= row.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
