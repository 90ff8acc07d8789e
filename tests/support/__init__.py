"""Small models for tests."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from darkcli import read_network
from darkcli.runtime.weights.initial import random_weights

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "conformance"
SHAPES = ROOT / "examples" / "shapes"
HAS_ONNX = all(map(find_spec, ("onnx", "onnxruntime")))
needs_onnx = pytest.mark.skipif(not HAS_ONNX, reason="needs the onnx extra")
RECORDED = sorted((ROOT / "tests" / "data" / "recorded").glob("*/*.cfg"))


def cfg_text(short):
    """A cfg from words: `[net] width=8 ...` with one word on each line."""
    return "\n".join(short.split()) + "\n"


TINY_DETECTOR = """
[net] width=32 height=32 channels=3
[convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=14 size=1 activation=linear
[yolo] mask=2,3 anchors=4,5,6,8,12,10,20,24 classes=2 num=4
[route] layers=1
[upsample] stride=2
[route] layers=-1,0
[convolutional] filters=14 size=1 activation=linear
[yolo] mask=0,1 anchors=4,5,6,8,12,10,20,24 classes=2 num=4
"""
TINY_CLASSIFIER = """
[net] width=16 height=16 channels=3
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[maxpool] size=2 stride=2
[convolutional] filters=6 size=1 activation=linear
[avgpool]
[softmax]
"""


def write_cfg(path, short):
    Path(path).write_text(cfg_text(short))
    return Path(path)


def write_model(stem, short, seed=0):
    """Writes STEM.cfg and seeded STEM.weights, and returns the cfg's path."""
    cfg = write_cfg(f"{stem}.cfg", short)
    with open(f"{stem}.weights", "wb") as file:
        random_weights(read_network(cfg), seed).write(file)
    return cfg
