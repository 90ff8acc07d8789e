"""Class hierarchies as ops. The classes are channels, and a parent comes before its children."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.base import Layer
from darkcli.darknet.layers.builder import Builder, per_channel
from darkcli.darknet.ops import Value

TREE_THRESH = 0.5


def tree_runs(owner: Layer, g: Builder, classes: int) -> tuple[int, ...]:
    """The lengths of the softmax groups of the layer's tree, which must have `classes` lines."""
    tree = g.tree()
    if len(tree.parents) != classes:
        message = f"the tree has {len(tree.parents)} classes, but this layer has {classes}"
        raise owner.refuse("tree", "tree", message, "use the tree that the model was trained with")
    return tree.group_sizes


def multiply_down(g: Builder, x: Value, tree: Tree) -> Value:
    """Each class multiplied by all of its ancestors, one level of the tree at a time."""
    levels = _levels(tree)
    products = [g.gather(x, levels[0])]
    for upper, level in pairwise(levels):
        place = {parent: i for i, parent in enumerate(upper)}
        parents = g.gather(products[-1], [place[tree.parents[child]] for child in level])
        products.append(g.mul(g.gather(x, level), parents))
    order = [class_id for level in levels for class_id in level]
    return g.gather(g.concat(products), sorted(range(len(order)), key=order.__getitem__))


def last_likely(g: Builder, probabilities: Value) -> Value:
    """AlexeyAB's choice: 1 for the last class that is likely, if any is, and 0 for the others."""
    ranks = range(1, probabilities.shape.c + 1)
    return _highest(g, g.above(probabilities, TREE_THRESH), ranks)


def walk_down(g: Builder, probabilities: Value, tree: Tree) -> Value:
    """pjreddie's choice: 1 for the class at which a walk from the best root ends, else 0.

    The walk takes the best child for as long as the product of the probabilities on the way is
    likely. Siblings share a softmax, so a likely child is always the best. The walk therefore ends
    at the last class with a likely product, or else at the root.
    """
    count, classes = tree.group_sizes[0], len(tree.parents)
    best_roots = g.is_max(g.take(probabilities, 0, count))
    best_root = _highest(g, best_roots, range(count, 0, -1))  # the first, in a tie
    if count == classes:
        return best_root
    products = g.take(multiply_down(g, probabilities, tree), count, classes - count)
    passed = g.concat([best_root, g.above(products, TREE_THRESH)])
    reachable = _reachable(tree)
    return _highest(g, passed, [i + 1 if i in reachable else 0 for i in range(classes)])


def _highest(g: Builder, flags: Value, ranks: Sequence[int]) -> Value:
    """Of the flags that are 1, only the one with the highest rank stays. A rank of 0 never does."""
    ranked = g.affine(flags, per_channel(ranks))
    return g.mul(g.is_max(ranked), g.above(ranked, 0.0))


def _levels(tree: Tree) -> list[list[int]]:
    """The roots, their children, and so on."""
    depths = {-1: -1}
    levels: dict[int, list[int]] = {}
    for child, parent in enumerate(tree.parents):
        depths[child] = depths[parent] + 1
        levels.setdefault(depths[child], []).append(child)
    return list(levels.values())


def _reachable(tree: Tree) -> set[int]:
    """The walk sees only the first run of roots, and the last run of each class's children."""
    runs = [range(*ends) for ends in pairwise(accumulate(tree.group_sizes, initial=0))]
    children = {tree.parents[run.start]: run for run in runs}
    found = set(runs[0])
    for parent in range(len(tree.parents)):
        if parent in found:
            found.update(children.get(parent, ()))
    return found
