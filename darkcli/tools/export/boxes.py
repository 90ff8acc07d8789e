"""The graph from a detector's heads to `boxes` and `confs`: `darkcli.predict.decoding` in ONNX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from onnx import TensorProto

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.detection import Detection
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.layers.region import Region
from darkcli.darknet.layers.yolo import GaussianYolo, Yolo
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Pair, Shape
from darkcli.predict.decoding import CORNER_SHIFT, anchor_fractions
from darkcli.predict.trees import TREE_THRESH
from darkcli.runtime.arrays.dump import layer_key
from darkcli.runtime.onnx.graph import Graph
from darkcli.runtime.onnx.metadata import BOXES, CONFS, OBJECTNESS
from darkcli.tensor import Array

Decoded = tuple[
    str, str, str, str
]  # centres, sizes, objectness and scores, with a row for each box


def add_decoding(g: Graph, network: Network, trees: Mapping[int, Tree]) -> dict[str, Sequence[int]]:
    """Returns the names and shapes of the outputs."""
    boxes, objectness, confs, total = [], [], [], 0
    for head in network.heads:
        g.scope = f"decode_{head.index:03}"
        if isinstance(head, Detection):
            centre, size, sure, scores = _flat(g, head)
        else:
            assert isinstance(head, AnchorHead)
            tree = trees.get(head.index)
            centre, size, sure, scores = _anchored(g, head, network.input_shape, tree)
        half = g.op("Mul", size, 0.5)
        boxes.append(g.concat([g.op("Sub", centre, half), g.op("Add", centre, half)], 1))
        objectness.append(sure)
        confs.append(scores)
        total += head.boxes_per_cell * head.grid[0] * head.grid[1]
    g.scope = "decode"
    g.named(g.reshape(g.concat(boxes, 0), total, 1, 4), BOXES)
    g.named(g.concat(confs, 0), CONFS)
    outputs: dict[str, Sequence[int]] = {BOXES: (total, 1, 4), CONFS: (total, network.classes or 0)}
    if any(head.index in trees and not head.dialect.walks_tree_down for head in network.heads):
        # These scores leave the objectness out, yet Darknet holds it against the threshold too.
        outputs[g.named(g.concat(objectness, 0), OBJECTNESS)] = (total, 1)
    return outputs


def _centres(g: Graph, offsets: str, cells: Array, grid: Pair) -> str:
    """`cells` has the number of each box's cell."""
    corners = np.stack(np.divmod(cells, grid[1])[::-1], axis=1)[None].astype(np.float32)
    return g.op("Div", g.op("Add", offsets, corners), np.array([[grid[::-1]]], np.float32))


def _anchored(g: Graph, head: AnchorHead, canvas: Shape, tree: Tree | None) -> Decoded:
    anchors, entries, cells = head.by_anchor
    grid = g.reshape(layer_key(head.index), anchors, entries, cells)
    rows = g.reshape(g.transpose(grid, 0, 2, 1), anchors * cells, entries)
    objectness = g.take(rows, 1, head.box_entries - 1, 1)
    if isinstance(head, Region) and head.background:
        objectness = g.op("Clip", objectness, 1, 1)
    elif isinstance(head, Region) and head.classfix == -1:
        objectness = g.op("Where", g.op("Less", objectness, 0.5), 0, objectness)
    scores = g.take(rows, 1, head.box_entries, head.classes)
    if tree is None:
        scores = g.op("Mul", scores, objectness)
    elif head.dialect.walks_tree_down:
        scores = _only(g, _walk_down(g, _multiplied_down(g, scores, tree), tree), objectness, tree)
    else:
        scores = _multiplied_down(g, scores, tree)
        likely = g.op("Where", g.op("Greater", scores, TREE_THRESH), _numbers(tree), -1)
        scores = _only(g, g.op("ReduceMax", likely, axes=[2]), scores, tree)
    if isinstance(head, GaussianYolo):
        uncertainty = g.op("ReduceMean", g.take(rows, 1, 1, 4, step=2), axes=[2])
        scores = g.op("Mul", scores, g.op("Sub", 1, uncertainty))
        rows = g.take(rows, 1, 0, 4, step=2)
    size, anchors_wh = (
        g.take(rows, 1, 2, 2),
        anchor_fractions(head, canvas).repeat(cells, axis=0)[None],
    )
    if isinstance(head, Yolo) and head.new_coords:
        size = g.op("Mul", g.op("Mul", size, size), 4 * anchors_wh)
    else:
        size = g.op("Mul", g.op("Exp", size), anchors_wh)
    centre = _centres(g, g.take(rows, 1, 0, 2), np.tile(np.arange(cells), anchors), head.grid)
    if isinstance(head, GaussianYolo) and CORNER_SHIFT[head.yolo_point]:
        centre = g.op("Add", centre, g.op("Mul", size, CORNER_SHIFT[head.yolo_point]))
    return centre, size, objectness, scores


def _flat(g: Graph, head: Detection) -> Decoded:
    cells, x = head.side**2, layer_key(head.index)
    count, start = cells * head.num, cells * head.classes
    classes = g.reshape(g.take(x, 0, 0, start), cells, 1, head.classes)
    confidence = g.reshape(g.take(x, 0, start, count), cells, head.num, 1)
    scores = g.reshape(g.op("Mul", classes, confidence), count, head.classes)
    rows = g.reshape(g.take(x, 0, start + count, 4 * count), count, 4)
    centre = _centres(g, g.take(rows, 1, 0, 2), np.arange(count) // head.num, head.grid)
    size = g.take(rows, 1, 2, 2)
    size = g.op("Mul", size, size) if head.sqrt else size
    return centre, size, g.reshape(confidence, count, 1), scores


def _numbers(tree: Tree) -> Array:
    return np.arange(len(tree.parents), dtype=np.float32)


def _depth(tree: Tree) -> int:
    depths = {-1: 0}
    for child, parent in enumerate(tree.parents):
        depths[child] = depths[parent] + 1
    return max(depths.values())


def _only(g: Graph, chosen: str, scores: str, tree: Tree) -> str:
    """Zero for every class but each box's chosen one."""
    return g.op("Where", g.op("Equal", chosen, _numbers(tree)), scores, 0)


def _multiplied_down(g: Graph, conditional: str, tree: Tree) -> str:
    absolute = conditional
    for _ in range(_depth(tree) - 1):
        with_root = g.pad(absolute, (0, 1), (0, 0), 1)
        above = g.op("Gather", with_root, np.array(tree.parents) + 1, axis=2)
        absolute = g.op("Mul", conditional, above)
    return absolute


def _walk_down(g: Graph, absolute: str, tree: Tree) -> str:
    """The class at which each box's walk from the root ends."""
    # Where a class has several runs of children, the walk sees only one of them.
    starts = [0, *accumulate(tree.group_sizes[:-1])]
    seen = {tree.parents[start]: start for start in starts} | {-1: 0}
    owners = [tree.parents[s] if seen[tree.parents[s]] == s else -2 for s in starts]
    parents = np.repeat(np.array(owners, np.float32), tree.group_sizes)

    def best_child(node: str | float) -> tuple[str, str]:
        children = g.op("Where", g.op("Equal", parents, node), absolute, 0)
        best = g.op("Cast", g.op("ArgMax", children, axis=2), to=TensorProto.FLOAT)
        return best, g.op("ReduceMax", children, axes=[2])

    node, product = best_child(-1)
    for _ in range(_depth(tree) - 1):
        best, probability = best_child(node)
        product = g.op(
            "Mul", product, probability
        )  # it only falls, so a walk that ended stays ended
        node = g.op("Where", g.op("Greater", product, TREE_THRESH), best, node)
    return node
