"""What an exported detector's `boxes` and `confs` should be, by NumPy's decoding of its heads."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network import Network
from darkcli.predict.boxes import to_corners
from darkcli.predict.decoding import decode
from darkcli.runtime.onnx.metadata import BOXES as BOXES
from darkcli.runtime.onnx.metadata import CONFS as CONFS
from darkcli.runtime.onnx.metadata import OBJECTNESS
from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array

BOX_RANGE = -1, 2  # a few boxes of e^t are huge, and would hide every error in the others
SCORE_FLOOR = 0.01  # a sigmoid may be off by 1e-7, which is much where nothing is detected


def decoded(
    network: Network, trees: Mapping[int, Tree], layers: Mapping[int, Array]
) -> tuple[dict[str, Array], Array]:
    """From the heads' outputs for N samples: the decoded tensors, and the head of each box."""
    boxes, confs, objectness = [], [], []
    for sample in zip(*(layers[index] for index in network.outputs)):
        found = decode(network, dict(zip(network.outputs, sample)), trees, None)
        boxes.append(to_corners(found.boxes)[:, None])
        confs.append(found.scores)
        objectness.append(found.objectness[:, None])
    tensors = {BOXES: np.stack(boxes), CONFS: np.stack(confs), OBJECTNESS: np.stack(objectness)}
    return tensors, found.origins[:, 0]


def output_error(name: str, found: Array, reference: Array) -> float:
    """Boxes count only as far as one picture's width beyond its edges, and scores have a floor."""
    if name == BOXES:
        return relative_error(np.clip(found, *BOX_RANGE), np.clip(reference, *BOX_RANGE))
    return relative_error(found, reference, SCORE_FLOOR if name in (CONFS, OBJECTNESS) else 0)
