"""Classification, as `darknet classifier predict` does it."""

from __future__ import annotations

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.predict.records import Prediction
from darkcli.predict.trees import multiplied_down
from darkcli.project.names import name_of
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
    return [Prediction(c, name_of(names, c), float(scores[c])) for c in best]
