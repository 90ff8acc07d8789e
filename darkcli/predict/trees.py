"""Class hierarchies: from each class's probability given its parent to plain probabilities."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.dialects import Dialect
from darkcli.tensor import Array

TREE_THRESH = 0.5


def multiplied_down(conditional: Array, tree: Tree) -> Array:
    """Each class, along the last axis, multiplied by all of its ancestors."""
    result, start = conditional.copy(), 0
    for size in tree.group_sizes:
        if (parent := tree.parents[start]) >= 0:
            result[..., start : start + size] *= result[..., parent, None]
        start += size
    return result


def most_specific(conditional: Array, objectness: Array, tree: Tree, dialect: Dialect) -> Array:
    """Scores by box and class, in which each box keeps one class at most."""
    absolute = multiplied_down(conditional, tree)
    scores = np.zeros_like(absolute)
    if dialect.walks_tree_down:
        starts = np.cumsum([0, *tree.group_sizes]).tolist()
        spans = [slice(a, b) for a, b in pairwise(starts)]
        children = {tree.parents[span.start]: span for span in spans} | {-1: spans[0]}
        for box, probabilities in enumerate(absolute):
            scores[box, _walk_down(probabilities, children)] = objectness[box]
    else:
        boxes = np.flatnonzero((absolute > TREE_THRESH).any(axis=1))
        last = absolute.shape[1] - 1 - (absolute[boxes, ::-1] > TREE_THRESH).argmax(axis=1)
        scores[boxes, last] = absolute[boxes, last]
    return scores


def _walk_down(probabilities: Array, children: dict[int, slice]) -> int:
    """Follow the best child while the product of the probabilities on the way stays high enough."""
    node, product = -1, 1.0
    while node in children:
        best = children[node].start + int(probabilities[children[node]].argmax())
        product *= probabilities[best]
        if not product > TREE_THRESH:
            return int(best if node < 0 else node)
        node = best
    return node
