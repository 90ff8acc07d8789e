"""Adding up the differences of many pictures, to a verdict."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property
from math import inf

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.predict.boxes import Collector
from darkcli.project.names import name_of
from darkcli.tensor import Array
from darkcli.tools.agreement.classes import judge_classes
from darkcli.tools.agreement.differences import ClassLoss, Difference
from darkcli.tools.agreement.records import ClassAgreement, LabelledScores, PictureAgreement
from darkcli.tools.agreement.samples import Sample, Samples
from darkcli.tools.evaluate.bootstrap import lead, lead_of_hits
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.scores import score_detections, true_classes
from darkcli.tools.evaluate.scoring import Scoring

_WORST = 5  # pictures that are named
_ROUNDING = 1e-6  # a loss that is no difference: a score that is off by 0.001


class Sums:
    """Of the pictures so far. The predictions for those with labels are kept, to be scored."""

    def __init__(self, samples: Samples, names: Names) -> None:
        self._samples, self._network = samples, samples.model.network
        self.names = names
        self.tally: Counter[str] = Counter()
        self.pictures, self.loss, self.weight = 0, 0.0, 0.0
        self.by_class: defaultdict[int, list[ClassLoss]] = defaultdict(list)
        self.worst: list[tuple[float, PictureAgreement]] = []
        self.with_nan: list[str] = []
        self.lowest = inf  # of the port's scores for boxes
        self._split = Split(samples.split, [])
        self._found, self._answers = (Collector(), Collector()), list[tuple[int, int]]()

    def add(self, sample: Sample, difference: Difference, has_nan: bool) -> None:
        tally, by_class, largest, ours, theirs = difference
        loss = difference.loss
        self.pictures += 1
        self.loss += loss
        self.weight += difference.weight
        for class_id, own in by_class.items():
            self.by_class[class_id].append(own)
        self.tally.update(vars(tally))
        if self._network.finds_boxes:
            self.lowest = min([self.lowest, *theirs.score[-1:].tolist()])
        if has_nan:
            self.with_nan.append(sample.name)
        if largest and loss > _ROUNDING:
            largest.name = name_of(self.names, largest.class_id)
            picture = PictureAgreement(**vars(tally), input=sample.name, change=largest)
            self.worst = sorted([*self.worst, (loss, picture)], key=lambda own: -own[0])[:_WORST]
        if sample.labels:
            self._split.pictures.append(sample.labels)
            if self._network.finds_boxes:
                self._found[0].add(ours)
                self._found[1].add(theirs)
            else:
                self._answers.append((ours, theirs))

    def verdict(self, max_drop: float) -> tuple[float, str, list[ClassAgreement], bool]:
        """The drop, what it came from, the classes' own, and whether all of them pass."""
        drop, drop_from = self.loss / self.weight if self.weight else 0.0, "predictions"
        scores = self.scores
        if scores and scores.model - scores.port > drop * scores.model:
            sure = min(self.sure_loss() / scores.model, 1.0)
            drop, drop_from = (sure, "labels") if sure > drop else (drop, drop_from)
        drop = round(drop, 6)  # so that float32's rounding passes a limit of 0
        classes = judge_classes(self.by_class, self.names, max_drop)
        return drop, drop_from, classes, drop <= max_drop and all(own.passed for own in classes)

    @cached_property
    def scores(self) -> LabelledScores | None:
        """As `evaluate` gives them."""
        pictures = Pictures(self._samples.names, self._split, 0)
        if not pictures.objects:
            return None
        if self._network.finds_boxes:
            metric, scoring = "map", Scoring("darknet", self._samples.fit)
            ours, theirs = (
                score_detections(pictures, f.found(), scoring).score for f in self._found
            )
        else:
            metric, (ours, theirs) = "top1", self._hits().mean(axis=1).tolist()
        classes = len(pictures.names)
        return LabelledScores(
            metric=metric,
            objects=pictures.objects,
            classes=classes,
            empty_classes=classes - len(np.unique(self._split.objects()[1])),
            model=ours,
            port=theirs,
        )

    def sure_loss(self) -> float:
        """The part of the model's lead in that score that is more than chance."""
        if self._network.finds_boxes:
            own, (ours, theirs) = self._split.pictures, (each.found() for each in self._found)
            found = lead(
                Truth.of(own), ours, theirs, len(self._samples.names), len(own), iou=0.5, points=0
            )
        else:
            found = lead_of_hits(*self._hits())
        return found.low if found.significant else 0.0

    def _hits(self) -> Array:
        """A row for the model, and one for the port."""
        return np.asarray(true_classes(self._split) == np.array(self._answers).T)
