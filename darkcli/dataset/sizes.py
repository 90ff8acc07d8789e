"""How large the labelled objects are to a network."""

from __future__ import annotations

import numpy as np

from darkcli.common.progress import tracked
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Pair
from darkcli.dataset.records import Split
from darkcli.media.fitting import place
from darkcli.tensor import Array


def network_sizes(split: Split, canvas: Pair, fit: str) -> tuple[Array, Array]:
    """The class of each counted object, and its width and height in pixels of the network's input.

    Only a stretched picture's own size does not matter; any other's is read from its file.
    """
    owners, class_ids, boxes = split.objects()
    scaled = np.tile(canvas[::-1], (len(split.pictures), 1))
    if fit != "stretch":
        for owner in tracked(np.unique(owners).tolist(), "reading sizes"):
            width, height = split.pictures[owner].size
            scaled[owner] = place((height, width), canvas, fit).scaled[::-1]
    return class_ids, boxes[:, 2:] * scaled[owners]


def finest_cell(network: Network) -> tuple[float, float]:
    """Width and height of a cell of the detector's finest grid, in pixels of its input."""
    rows, cols = max(head.grid for head in network.heads)
    return network.input_shape.w / cols, network.input_shape.h / rows
