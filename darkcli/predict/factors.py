"""A score as a function of a network's output, in the form that `backward` and `--why` ask for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.layers.head import Head
from darkcli.predict.decoding import class_probability, score_gradient
from darkcli.predict.trees import class_gradient
from darkcli.tensor import Array

Score = Callable[[Array], tuple[float, Array]]  # from the output to a value and its gradient


class Factor:
    """The score of a classifier's class, from what `lineage` gives."""

    def __init__(self, classes: Sequence[tuple[int, Tree | None]]) -> None:
        ((self._class_id, self._tree),) = classes

    def __call__(self, output: Array) -> tuple[float, Array]:
        return class_gradient(output, self._tree, self._class_id)


class BoxFactors(NamedTuple):
    classes: list[Callable[[Array], tuple[float]]]
    score: list[Score]


def lineage(class_id: int, tree: Tree | None) -> list[tuple[int, Tree | None]]:
    return [(class_id, tree)]


def box_factors(head: Head, origin: Sequence[int], class_id: int, tree: Tree | None) -> BoxFactors:
    return BoxFactors(
        [lambda output: (class_probability(head, tree, output, origin, class_id),)],
        [lambda output: score_gradient(head, tree, output, origin, class_id)],
    )


def product(factors: Sequence[Score | Callable[[Array], tuple[float]]], output: Array) -> float:
    return factors[0](output)[0]


def product_gradient(factors: Sequence[Score], output: Array) -> Array:
    return factors[0](output)[1]
