"""A classifier's scores, as `darknet classifier valid` counts them."""

from __future__ import annotations

from collections import Counter

import numpy as np

from darkcli.dataset.records import Split
from darkcli.tensor import Array
from darkcli.tools.evaluate.errors.records import ClassName, Confusion
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.precision import Counts
from darkcli.tools.evaluate.records import ClassScores, Evaluation

_LEAST_TOP1 = 0.05  # of a class that works at all
_LARGEST_MATRIX = 1000  # classes


def true_classes(split: Split) -> Array:
    """Each picture's class, or -1, which no answer equals."""
    return np.array([p.class_ids[0] if len(p.class_ids) else -1 for p in split.pictures])


def score_answers(pictures: Pictures, answers: Array) -> Evaluation:
    """`answers` has a row for each picture, with its likeliest classes."""
    truth, count = true_classes(pictures.split), len(pictures.names)
    first, among = answers[:, 0] == truth, (answers == truth[:, None]).any(axis=1)
    objects, hits, near, given = (
        np.bincount(class_ids, minlength=count).tolist()
        for class_ids in (truth[truth >= 0], truth[first], truth[among], answers[:, 0])
    )
    classes = []
    for c, name in enumerate(pictures.names):
        counts = Counts.of(hits[c], given[c], objects[c])
        row = ClassScores(class_id=c, name=name, objects=objects[c], **vars(counts))
        if row.objects:
            row.top1, row.topk = hits[c] / row.objects, near[c] / row.objects
            row.works = row.top1 >= _LEAST_TOP1
        classes.append(row)
    pairs = Counter(zip(truth[truth >= 0].tolist(), answers[truth >= 0, 0].tolist()))
    named = [ClassName(c, name) for c, name in enumerate(pictures.names)]
    return Evaluation(
        metric="top",
        **pictures.about(),
        top=answers.shape[1],
        top1=float(first.mean()),
        topk=float(among.mean()),
        confusions=[
            Confusion(named[labelled], named[predicted], times)
            for (labelled, predicted), times in pairs.most_common()
            if labelled != predicted
        ],
        confusion_matrix=_matrix(pairs, count) if count <= _LARGEST_MATRIX else None,
        classes=classes,
    )


def _matrix(pairs: Counter[tuple[int, int]], count: int) -> list[list[int]]:
    matrix = [[0] * count for _ in range(count)]
    for (labelled, predicted), times in pairs.items():
        matrix[labelled][predicted] = times
    return matrix
