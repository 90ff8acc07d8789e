"""From the heads' outputs to boxes, as ops. Each head says how in its `decode_` methods.

NumPy decodes a head in two stages, so that it can leave out the boxes that have too little
objectness. An exported file decodes every box of every head.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.head import Head, RawBoxes
from darkcli.darknet.network import Network
from darkcli.darknet.ops import Constant, Fragment, Literal, Value
from darkcli.darknet.shape import Shape


class BoxFragments(NamedTuple):
    boxes: Fragment  # from `RawBoxes` to centres, sizes and scores
    classes: Fragment  # from their entries and objectness to the classes' probabilities
    scores: Fragment  # from the same to the scores


def lower_table(head: Head) -> Fragment:
    """The first stage: from the head's output to its table of entries, and the objectness."""
    g = Builder(head.shape)
    table = head.decode_table(g, g.input)
    return g.fragment([g.input], [table, head.decode_objectness(g, table)])


def lower_boxes(head: Head, tree: Tree | None) -> BoxFragments:
    """The second stage, for any boxes that were picked from the table."""
    trees = {head.index: tree} if tree else {}
    g = Builder(head.shape, lambda _: trees[head.index])
    first, entries, last = head.decode_table(g, g.input).shape
    raw = RawBoxes(*(g.fresh(Shape(c, 1, first * last)) for c in (entries, 1, 2, 2)))
    centres, sizes = head.decode_box(g, raw)
    classes = head.decode_classes(g, raw)
    scores = head.decode_scores(g, raw, classes)
    return BoxFragments(
        boxes=g.fragment(raw, [centres, sizes, scores]),
        classes=g.fragment(raw[:2], [classes]),
        scores=g.fragment(raw[:2], [scores]),
    )


def lower_decoding(network: Network, trees: Mapping[int, Tree]) -> Fragment:
    """From the output of each head to the corners, scores and objectness of all boxes.

    Each is 1 x boxes x values. Corners are x1, y1, x2 and y2, as fractions of the network's input.
    """
    g = Builder(network.input_shape, lambda _: trees[head.index])
    inputs, results = [], []
    for head in network.heads:
        inputs.append(g.fresh(head.shape))
        raw = _every_box(g, head, inputs[-1], network.input_shape)
        scores = head.decode_scores(g, raw, head.decode_classes(g, raw))
        centres, sizes = head.decode_box(g, raw)
        corners = g.concat([g.add(centres, g.affine(sizes, side)) for side in (-0.5, 0.5)])
        results.append([g.transpose(x, 1, 2, 0) for x in (corners, scores, raw.objectness)])
    return g.fragment(inputs, [g.concat(parts, axis=1) for parts in zip(*results)])


def _every_box(g: Builder, head: Head, output: Value, canvas: Shape) -> RawBoxes:
    table = head.decode_table(g, output)
    objectness = head.decode_objectness(g, table)
    count, (rows, cols) = objectness.shape.size, head.grid
    cells = [(col, row) for row, col in product(range(rows), range(cols))]
    anchors = head.anchor_fractions(canvas)
    if head.cells_first:
        boxes = [(cell, anchor) for cell in cells for anchor in anchors]
    else:
        boxes = [(cell, anchor) for anchor in anchors for cell in cells]
    return RawBoxes(
        entries=g.reshape(g.transpose(table, 1, 0, 2), Shape(table.shape.h, 1, count)),
        objectness=g.reshape(objectness, Shape(1, 1, count)),
        cells=_constant(g, [cell for cell, _ in boxes]),
        anchors=_constant(g, [anchor for _, anchor in boxes]),
    )


def _constant(g: Builder, pairs: Sequence[tuple[float, float]]) -> Value:
    shape, (across, down) = Shape(2, 1, len(pairs)), zip(*pairs)
    return g.emit(Constant(Literal(shape, across + down)), shape)
