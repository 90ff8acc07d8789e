"""Which values of a network's output a score is made of, and how much it depends on each."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.detection import Detection
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.layers.region import Region
from darkcli.darknet.layers.yolo import GaussianYolo
from darkcli.tensor import Array


class Factor(NamedTuple):
    """`offset + weight * sum(output.ravel()[places])`. A score is a product of factors."""

    places: Sequence[int]
    weight: float = 1.0
    offset: float = 0.0

    def value(self, output: Array) -> float:
        return self.offset + self.weight * sum(float(output.flat[i]) for i in self.places)


def product(factors: Sequence[Factor], output: Array) -> float:
    return prod(factor.value(output) for factor in factors)


def product_gradient(factors: Sequence[Factor], output: Array) -> Array:
    gradient = np.zeros(output.size, output.dtype)
    for i, factor in enumerate(factors):
        others = product([*factors[:i], *factors[i + 1 :]], output)
        gradient[list(factor.places)] += factor.weight * others
    return gradient.reshape(output.shape)


def lineage(class_id: int, tree: Tree | None) -> list[int]:
    """The class and its ancestors, whose probabilities multiply to its own."""
    line = [class_id]
    while tree and 0 <= tree.parents[line[-1]] < line[-1]:
        line.append(tree.parents[line[-1]])
    return line


class BoxFactors(NamedTuple):
    classes: list[Factor]  # of the class's probability, given that there is an object
    score: list[Factor]


def box_factors(head: Head, origin: Sequence[int], class_id: int, tree: Tree | None) -> BoxFactors:
    """For one box of `Candidates`, as `decode` combines them."""
    _, anchor, row, col = origin
    cells, cell = prod(head.grid), row * head.grid[1] + col
    if isinstance(head, Detection):
        own = Factor([cell * head.classes + class_id])
        return BoxFactors([own], [own, Factor([cells * head.classes + cell * head.num + anchor])])
    assert isinstance(head, AnchorHead)
    entries = range(anchor * head.by_anchor.h * cells + cell, head.shape.size, cells)
    classes = [Factor([entries[head.box_entries + c]]) for c in lineage(class_id, tree)]
    certain = isinstance(head, Region) and head.background
    objectness = [] if certain else [Factor([entries[head.box_entries - 1]])]
    if tree:
        return BoxFactors(classes, objectness if head.dialect.walks_tree_down else classes)
    certainty = [Factor(entries[1:8:2], -0.25, 1.0)] if isinstance(head, GaussianYolo) else []
    return BoxFactors(classes, classes + objectness + certainty)
