"""Turning the output of each kind of head into candidate boxes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.detection import Detection
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.layers.region import Region
from darkcli.darknet.layers.yolo import GaussianYolo, Yolo
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Shape
from darkcli.predict.boxes import to_centres
from darkcli.predict.trees import most_specific
from darkcli.runtime.onnx.metadata import BOXES, CONFS, OBJECTNESS
from darkcli.tensor import Array

CORNER_SHIFT = {"center": 0.0, "left_top": 0.5, "right_bottom": -0.5}  # of the size, to the centre


class Candidates(NamedTuple):
    """Boxes before any threshold on their scores and before NMS, one row each."""

    origins: Array  # the head's layer, the anchor's place in that head, row, column
    boxes: Array  # centre and size, as fractions of the network's input
    objectness: Array
    scores: Array  # by class


def decode(
    network: Network, outputs: Mapping[int, Array], trees: Mapping[int, Tree], thresh: float | None
) -> Candidates:
    """Every box that could score above `thresh`; with None, every box."""
    with np.errstate(all="ignore"):
        parts = [
            _decode_head(head, outputs[head.index], network.input_shape, trees, thresh)
            for head in network.heads
        ]
    return Candidates(*map(np.concatenate, zip(*parts)))


def already_decoded(tensors: Mapping[str, Array], thresh: float | None) -> Candidates:
    """The same from an exported file's outputs. They do not tell a box's origin or, as a rule,
    its objectness, so those two have no columns.
    """
    corners, scores = tensors[BOXES][:, 0], tensors[CONFS]
    passing = np.ones(len(scores), bool)
    if thresh is not None:
        passing &= (scores > thresh).any(axis=1)
        if OBJECTNESS in tensors:
            passing &= tensors[OBJECTNESS][:, 0] > thresh
    with np.errstate(all="ignore"):
        boxes = to_centres(corners[passing])
    boxes[:, :2][~np.isfinite(boxes[:, :2])] = 0.5  # a box of infinite size has lost its centre
    unknown = np.empty((len(boxes), 0), np.float32)
    return Candidates(unknown, boxes, unknown, scores[passing])


def decoding_bytes(network: Network, outputs: Mapping[int, Array], thresh: float | None) -> int:
    """The most that `decode` takes: a few copies of each box's scores, and its place and origin.

    Without a `thresh`, the `outputs` are not looked at.
    """
    total = 0
    for head in network.heads:
        boxes = head.grid[0] * head.grid[1] * head.boxes_per_cell
        if isinstance(head, AnchorHead) and thresh is not None:
            objectness = _objectness(head, outputs[head.index].reshape(head.by_anchor))
            boxes = int(np.count_nonzero(_could_pass(head, objectness, thresh)))
        total += boxes * (14 * head.classes + 250)
    return total


def _decode_head(
    head: Head, output: Array, canvas: Shape, trees: Mapping[int, Tree], thresh: float | None
) -> Candidates:
    if isinstance(head, Detection):
        return _decode_flat(head, output.ravel())
    assert isinstance(head, AnchorHead)
    grid = output.reshape(head.by_anchor)
    objectness = _objectness(head, grid)
    anchor, cell = np.nonzero(_could_pass(head, objectness, thresh))
    entries, objectness = grid[anchor, :, cell], objectness[anchor, cell]
    row, col = np.divmod(cell, head.x.w)
    scores = entries[:, head.box_entries :]
    if head.index in trees:
        scores = most_specific(scores, objectness, trees[head.index], head.dialect)
    else:
        scores = scores * objectness[:, None]
    if isinstance(head, GaussianYolo):
        scores *= 1 - entries[:, 1:8:2].mean(axis=1, keepdims=True)
        entries = entries[:, 0:8:2]
    squared = isinstance(head, Yolo) and head.new_coords
    size = 4 * entries[:, 2:4] ** 2 if squared else np.exp(entries[:, 2:4])
    size *= anchor_fractions(head, canvas)[anchor]
    centre = (entries[:, :2] + np.stack([col, row], axis=1)) / (head.x.w, head.x.h)
    if isinstance(head, GaussianYolo) and CORNER_SHIFT[head.yolo_point]:
        centre += CORNER_SHIFT[head.yolo_point] * size
    origins = np.stack([np.full_like(cell, head.index), anchor, row, col], axis=1)
    return Candidates(origins, np.hstack([centre, size], dtype=np.float32), objectness, scores)


def anchor_fractions(head: AnchorHead, canvas: Shape) -> Array:
    """Width and height of the head's anchors, as fractions of the network's input."""
    unit = head.x if head.anchors_in_cells else canvas
    return np.asarray(np.array(head.anchor_sizes()) / (unit.w, unit.h), np.float32)


def _could_pass(head: AnchorHead, objectness: Array, thresh: float | None) -> Array:
    # Raw class scores can exceed 1, and lift a box with a low objectness over the threshold.
    raw = isinstance(head, Region) and not (head.softmax or head.tree)
    if thresh is None or (raw and head.dialect.region_class_activation == "linear"):
        return np.ones(objectness.shape, bool)
    return objectness > thresh


def _objectness(head: AnchorHead, grid: Array) -> Array:
    values = grid[:, head.box_entries - 1]
    if isinstance(head, Region) and head.background:
        return np.ones_like(values)
    if isinstance(head, Region) and head.classfix == -1:
        return np.where(values < 0.5, np.float32(0), values)
    return values


def _decode_flat(head: Detection, values: Array) -> Candidates:
    cells = head.side**2
    classes, confidence, boxes = np.split(values, np.cumsum([head.classes, head.num]) * cells)
    cell, anchor = np.divmod(np.arange(cells * head.num), head.num)
    row, col = np.divmod(cell, head.side)
    boxes = boxes.reshape(-1, 4)
    centre = (boxes[:, :2] + np.stack([col, row], axis=1)) / head.side
    size = boxes[:, 2:] ** 2 if head.sqrt else boxes[:, 2:]
    scores = classes.reshape(cells, -1)[cell] * confidence[:, None]
    origins = np.stack([np.full_like(cell, head.index), anchor, row, col], axis=1)
    return Candidates(origins, np.hstack([centre, size], dtype=np.float32), confidence, scores)
