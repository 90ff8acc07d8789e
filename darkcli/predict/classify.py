"""Classification, as `darknet classifier predict` does it, also with a tree of classes."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from darkcli.common.records import RecordList
from darkcli.darknet.cfg.sidecars import Names, Tree
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.trees import multiply_down
from darkcli.darknet.shape import Shape
from darkcli.predict.records import Prediction
from darkcli.project.names import name_of
from darkcli.runtime.numpy.fragments import Function
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array


def class_scores(predictor: Predictor, output: Array) -> Array:
    """A classifier's output, with a tree's probabilities multiplied down."""
    scores = output.ravel()
    if tree := predictor.tree:
        scores = multiplied_down(scores, tree)
        if predictor.network.dialect.classifies_leaves_only:
            scores[[parent for parent in tree.parents if parent >= 0]] = 0
    return scores


def best_classes(predictor: Predictor, output: Array, names: Names, top: int) -> list[Prediction]:
    scores = class_scores(predictor, output)
    best = np.argsort(-scores, kind="stable")[:top].tolist()
    return RecordList(Prediction(c, name_of(names, c), float(scores[c])) for c in best)


def multiplied_down(conditional: Array, tree: Tree) -> Array:
    """Each class multiplied by all of its ancestors, as a new array."""
    (result,) = _multiplier(tree)(conditional.reshape(-1, 1, 1))
    return result.ravel()


def class_gradient(output: Array, tree: Tree | None, class_id: int) -> tuple[float, Array]:
    """One class's probability, and its gradient at the classifier's output."""
    seed = np.zeros((output.size, 1, 1), output.dtype)
    seed[class_id] = 1
    if not tree:
        return float(output.flat[class_id]), seed.reshape(output.shape)
    (gradient,) = _multiplier(tree).backward([output.reshape(seed.shape)], [seed])
    return float(multiplied_down(output, tree)[class_id]), gradient.reshape(output.shape)


@lru_cache(maxsize=8)
def _multiplier(tree: Tree) -> Function:
    g = Builder(Shape(len(tree.parents)))
    return Function(g.fragment([g.input], [multiply_down(g, g.input, tree)]))
