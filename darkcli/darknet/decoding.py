"""From the heads' outputs to boxes, as ops. Each head says how in its `decode_` methods.

NumPy decodes a head in two stages, so that it can leave out the boxes that have too little
objectness. An exported file decodes every box of every head.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.builder import Builder, per_channel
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
    g, heads = _decoded_heads(network, trees)
    results = []
    for _, centres, sizes, scores, objectness in heads:
        corners = g.concat([g.add(centres, g.affine(sizes, side)) for side in (-0.5, 0.5)])
        results.append([g.transpose(x, 1, 2, 0) for x in (corners, scores, objectness)])
    outputs = [g.concat(parts, axis=1) for parts in zip(*results)]
    return g.fragment([head.output for head in heads], outputs)


def lower_ultralytics(network: Network, trees: Mapping[int, Tree], in_pixels: bool) -> Fragment:
    """The same to one (4 + classes) x 1 x boxes: the centre, the size, and then the scores."""
    g, heads = _decoded_heads(network, trees)
    boxes = g.concat([g.concat([head.centres, head.sizes]) for head in heads], axis=2)
    if in_pixels:
        boxes = g.affine(boxes, per_channel([network.input_shape.w, network.input_shape.h] * 2))
    table = g.concat([boxes, g.concat([head.scores for head in heads], axis=2)])
    return g.fragment([head.output for head in heads], [table])


class _Decoded(NamedTuple):
    output: Value  # the head's own; the others are values x 1 x boxes
    centres: Value
    sizes: Value
    scores: Value
    objectness: Value


def _decoded_heads(network: Network, trees: Mapping[int, Tree]) -> tuple[Builder, list[_Decoded]]:
    g, heads = Builder(network.input_shape, lambda _: trees[head.index]), []
    for head in network.heads:
        output = g.fresh(head.shape)
        raw = _every_box(g, head, output, network.input_shape)
        scores = head.decode_scores(g, raw, head.decode_classes(g, raw))
        heads.append(_Decoded(output, *head.decode_box(g, raw), scores, raw.objectness))
    return g, heads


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
