"""Holding a port's answers against a classifier's."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from darkcli.predict.classify import class_scores
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.agreement.differences import Difference, answer_difference
from darkcli.tools.agreement.judge import Judge, Pair, unreadable
from darkcli.tools.agreement.session import PortSession
from darkcli.tools.evaluate.bootstrap import lead_of_hits
from darkcli.tools.evaluate.classifiers import true_classes
from darkcli.tools.evaluate.pictures import Pictures


class ClassifierJudge(Judge):
    kind, metric = "answers", "top1"

    def __init__(self, runner: Runner, port: PortSession) -> None:
        self._runner, self._port, self._output = runner, port, ""
        self._answers: list[tuple[int, int]] = []

    def choose_reading(self, pairs: Iterable[Pair]) -> str:
        for pair in pairs:
            classes = pair.model[self._runner.outputs[0]].size
            names = [name for name, array in pair.port.items() if array.size == classes]
            if not names:
                hint = "one output has to hold a score for each class"
                raise unreadable(pair.port, f"{classes} scores", hint, self._port.file)
            self._output = names[-1]
            break
        return f"{self._output} as a score for each class"

    def difference(self, pair: Pair, scored: bool) -> Difference:
        ours = self._probabilities(pair.model[self._runner.outputs[0]])
        theirs = self._probabilities(pair.port[self._output])
        if scored:
            self._answers.append((int(ours.argmax()), int(theirs.argmax())))
        return answer_difference(ours, theirs)

    def _probabilities(self, output: Array) -> Array:
        """A network or a port may end before its softmax."""
        values = np.nan_to_num(output.astype(np.float64).ravel(), posinf=0, neginf=0)
        if values.min() < 0 or values.max() > 1:
            values = np.exp(values - values.max())
            values /= values.sum()
        scores = class_scores(self._runner, values)
        if tree := self._runner.program.trees.get(self._runner.outputs[0]):
            scores[[parent for parent in tree.parents if parent >= 0]] = 0  # as `eval` does
        return scores

    def _hits(self, pictures: Pictures) -> Array:
        """A row for the model, and one for the port."""
        return np.asarray(true_classes(pictures.split) == np.array(self._answers).T)

    def scores(self, pictures: Pictures) -> tuple[float, float]:
        ours, theirs = self._hits(pictures).mean(axis=1).tolist()
        return ours, theirs

    def sure_loss(self, pictures: Pictures) -> float:
        found = lead_of_hits(*self._hits(pictures))
        return found.low if found.significant else 0.0
