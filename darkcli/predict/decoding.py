"""From the heads' outputs to candidate boxes, by the ops of `darkcli.darknet.decoding`.

Also to and from the `boxes` and `confs` of an exported file, and to the gradient of one score.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.decoding import lower_boxes, lower_table
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Shape
from darkcli.predict.boxes import Found, to_centres, to_corners
from darkcli.runtime.numpy.fragments import Function
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS
from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array

_BLOCK = 1 << 17  # entries that are decoded at a time

BOX_RANGE = -1, 2  # a few boxes of e^t are huge, and would hide every error in the others
SCORE_FLOOR = 0.01  # a sigmoid may be off by 1e-7, which is much where nothing is detected


class Candidates(NamedTuple):
    """Boxes before any threshold on their scores and before NMS, one row each."""

    origins: Array  # the head's layer, the anchor's place in that head, row, column
    boxes: Array  # centre and size, as fractions of the network's input
    objectness: Array
    scores: Array  # by class

    def chosen(self, box: Array, class_id: Array) -> Found:
        """These boxes as detections of these classes."""
        return Found.in_one_picture(class_id, self.boxes[box], self.scores[box, class_id])


def decode(
    network: Network, outputs: Mapping[int, Array], trees: Mapping[int, Tree], thresh: float | None
) -> Candidates:
    """Every box that could score above `thresh`; with None, every box."""
    parts: list[Candidates] = []
    with np.errstate(all="ignore"):
        for head in network.heads:
            decoder = _decoder(head, trees.get(head.index))
            parts += decoder.decode(outputs[head.index], network.input_shape, thresh)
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
        if head.needs_objectness and thresh is not None:
            with np.errstate(all="ignore"):
                _, objectness = _table(head)(outputs[head.index].reshape(head.shape))
            boxes = int(np.count_nonzero(objectness > thresh))
        total += boxes * (14 * head.classes + 250)
    return total


def class_probability(
    head: Head, tree: Tree | None, output: Array, origin: Sequence[int], class_id: int
) -> float:
    """For one box of `Candidates`, given that it holds an object."""
    decoder = _decoder(head, tree)
    with np.errstate(all="ignore"):
        (classes,) = decoder.classes(*decoder.one_box(output, origin))
    return float(classes[class_id, 0, 0])


def score_gradient(
    head: Head, tree: Tree | None, output: Array, origin: Sequence[int], class_id: int
) -> tuple[float, Array]:
    """One score of one box of `Candidates`, and its gradient at the head's output."""
    decoder, x = _decoder(head, tree), output.reshape(head.shape)
    with np.errstate(all="ignore"):
        raw = decoder.one_box(x, origin)
        (scores,) = decoder.scores(*raw)
        seed = np.zeros_like(scores)
        seed[class_id] = 1
        deltas = [np.zeros_like(part) for part in decoder.table(x)]
        for delta, own in zip(deltas, decoder.scores.backward(raw, [seed])):
            delta[decoder.place(origin)] = own.ravel()
        (gradient,) = decoder.table.backward([x], deltas)
    return float(scores[class_id, 0, 0]), gradient.reshape(output.shape)


class _Decoder:
    def __init__(self, head: Head, tree: Tree | None) -> None:
        self.head, self.table = head, _table(head)
        self.boxes, self.classes, self.scores = map(Function, lower_boxes(head, tree))

    def decode(self, output: Array, canvas: Shape, thresh: float | None) -> Iterator[Candidates]:
        head = self.head
        table, objectness = self.table(output.reshape(head.shape))
        if thresh is None or not head.needs_objectness:
            chosen = np.arange(objectness.size)
        else:
            chosen = np.flatnonzero(objectness > thresh)
        anchors = np.array(head.anchor_fractions(canvas), np.float32)
        block = max(_BLOCK // table.shape[1], 1)
        for start in range(0, max(len(chosen), 1), block):
            first, last = np.divmod(chosen[start : start + block], table.shape[2])
            anchor, cell = (last, first) if head.cells_first else (first, last)
            origins = np.empty((len(cell), 4), int)
            origins[:, 0], origins[:, 1] = head.index, anchor
            origins[:, 2], origins[:, 3] = np.divmod(cell, head.grid[1])
            own = objectness[first, :, last]
            cells = origins[:, [3, 2]].astype(np.float32)
            raw = (table[first, :, last], own, cells, anchors[anchor])
            centres, sizes, scores = self.boxes(*[rows.T[:, None] for rows in raw])
            boxes = np.empty((len(cell), 4), np.float32)
            boxes[:, :2], boxes[:, 2:] = centres[:, 0].T, sizes[:, 0].T
            yield Candidates(origins, boxes, own[:, 0], scores[:, 0].T)

    def place(self, origin: Sequence[int]) -> tuple[int, slice, int]:
        """Where the table has a box's entries."""
        _, anchor, row, col = origin
        cell = row * self.head.grid[1] + col
        return (cell, slice(None), anchor) if self.head.cells_first else (anchor, slice(None), cell)

    def one_box(self, output: Array, origin: Sequence[int]) -> list[Array]:
        """The entries and the objectness of one box, as inputs of `classes` and `scores`."""
        parts = self.table(output.reshape(self.head.shape))
        return [part[self.place(origin)].reshape(-1, 1, 1) for part in parts]


@lru_cache(maxsize=32)
def _table(head: Head) -> Function:
    return Function(lower_table(head))


_decoder = lru_cache(maxsize=32)(_Decoder)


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
