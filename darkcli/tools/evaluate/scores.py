"""A detector's scores as `darknet detector map` has them, and a classifier's as `classifier valid`.

Where a function takes `hit` and `score`, those are of detections in order of falling score.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from darkcli.dataset.records import Split
from darkcli.predict.boxes import Found, overlap
from darkcli.predict.thresholds import above
from darkcli.tensor import Array
from darkcli.tools.evaluate.coco import coco_scores
from darkcli.tools.evaluate.matching import Matches, Truth, match, rows_by_class
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.records import (
    BestThreshold,
    ClassName,
    ClassScores,
    Confusion,
    Counts,
    Curve,
    Evaluation,
)
from darkcli.tools.evaluate.scoring import Scoring

_CURVE_STEPS = 100

FEW_OBJECTS = 10  # with fewer, one object moves a class's score by over a tenth
FEWEST_OBJECTS = 5  # by which the recall of a class or a size can be judged
LEAST_AP, LEAST_RECALL = 0.05, 0.1  # of a class that works

_LEAST_TOP1 = 0.05  # of a class that works at all
_LARGEST_MATRIX = 1000  # classes


def score_detections(pictures: Pictures, found: Found, scoring: Scoring) -> Evaluation:
    """The figures are Darknet's, of all pictures; but thresholds are chosen without the leaked."""
    evaluation = _score(pictures, pictures.split, found, scoring)
    split, own = without_leaked(pictures, found)
    if split is not pictures.split:
        clean = _score(pictures, split, own, scoring)
        aps = [row.ap for row in clean.classes if row.ap is not None]
        classes = len(aps) if clean.coco else classes_in_map(pictures, split)
        evaluation.map_without_leaked, evaluation.best = sum(aps) / classes, clean.best
        for row, other in zip(evaluation.classes, clean.classes, strict=True):
            row.best = other.best
    return evaluation


def not_leaked(pictures: Pictures) -> Array:
    """A mask of the pictures that choices rest on. It has all, if the others have no object."""
    others = ~pictures.leaked
    if any(own.counted.any() for own, other in zip(pictures.split.pictures, others) if other):
        return others
    return np.ones_like(others)


def without_leaked(pictures: Pictures, found: Found) -> tuple[Split, Found]:
    """The `not_leaked` pictures and their detections. If those are all, it is the split itself."""
    split, kept = pictures.split, not_leaked(pictures)
    if kept.all():
        return split, found
    found = found.take(kept[found.picture])
    places = np.cumsum(kept, dtype=np.int32) - 1
    others = [own for own, stays in zip(split.pictures, kept) if stays]
    return Split(split.name, others), found._replace(picture=places[found.picture])


def classes_in_map(pictures: Pictures, part: Split) -> int:
    """How many the mAP of a part is a mean of. One whose objects are all elsewhere is no 0."""
    elsewhere = np.setdiff1d(pictures.split.objects()[1], part.objects()[1])
    return len(pictures.names) - len(elsewhere)


def judged(classes: Sequence[ClassScores]) -> list[ClassScores]:
    return [row for row in classes if row.objects >= FEW_OBJECTS]


def _score(pictures: Pictures, split: Split, found: Found, scoring: Scoring) -> Evaluation:
    # Darknet's matching is a function of its own, so that its arrays are freed before COCO's.
    evaluation = _darknet_scores(pictures, split, found, scoring)
    classes = evaluation.classes
    if scoring.metric == "coco":  # the counts, curves and thresholds stay Darknet's, at IoU 0.5
        evaluation.coco, coco_aps = coco_scores(split, pictures.names, found)
        evaluation.map = evaluation.map_without_empty = evaluation.coco.ap
        evaluation.points = None
        for row, ap in zip(classes, coco_aps, strict=True):
            row.ap = ap
    if aps := [row.ap or 0.0 for row in judged(classes)]:
        evaluation.map_judged = sum(aps) / len(aps)
    return evaluation


def _darknet_scores(pictures: Pictures, split: Split, found: Found, scoring: Scoring) -> Evaluation:
    truth, count = Truth.of(split.pictures), len(pictures.names)
    objects = np.bincount(truth.class_id[truth.counted], minlength=count).tolist()
    matches = match(truth, found, scoring.iou)
    order = ranked(found, matches)
    hit, score = matches.hit[order], found.score[order]

    classes = []
    for class_id, rows in enumerate(rows_by_class(found.class_id[order], count)):
        own = hit[rows], score[rows], objects[class_id]
        row = ClassScores(
            class_id=class_id,
            name=pictures.names[class_id],
            objects=objects[class_id],
            **vars(counts_above(scoring.thresholds.of(class_id), *own)),
        )
        if row.objects:
            row.ap = average_precision(hit[rows], row.objects, scoring.points)
            row.works = works(row.objects, row.hits, average_precision(hit[rows], row.objects, 0))
            row.best, row.curve = best_threshold(*own, scoring.floor), curve(*own)
        classes.append(row)

    aps = [row.ap for row in classes if row.ap is not None]
    kept = order[above(found, scoring.thresholds)[order]]
    at_thresh = Counts.of(int(matches.hit[kept].sum()), len(kept), sum(objects))
    return Evaluation(
        metric=scoring.metric,
        **pictures.about(),
        leaked=int(pictures.leaked.sum()),
        iou=scoring.iou,
        points=scoring.points,
        thresh=scoring.thresh,
        class_thresh=scoring.thresholds.named(pictures.names),
        map=sum(aps) / count,
        map_without_empty=sum(aps) / len(aps),
        detections=len(order),
        at_thresh=at_thresh,
        average_iou=_average_iou(truth, found, matches, kept),
        best=best_threshold(hit, score, sum(objects), scoring.floor),
        classes=classes,
    )


def ranked(found: Found, matches: Matches) -> Array:
    """The rows of the hits and false alarms, by falling score."""
    order = np.argsort(-found.score, kind="stable")
    return np.asarray(order[~matches.ignored[order]])


def _average_iou(truth: Truth, found: Found, matches: Matches, rows: Array) -> float:
    """With 0 for each false alarm, as in Darknet."""
    hits = rows[matches.hit[rows]]
    overlaps = overlap(found.box[hits].T, truth.box[matches.picked[hits]].T, None)
    return float(overlaps.sum(dtype=float) / max(len(rows), 1))


def average_precision(hit: Array, objects: int, points: int) -> float:
    """The area under the precision envelope; or with `points`, its mean at so many recalls."""
    envelope = _envelope(hit)
    if not points:
        return float(envelope.sum() / objects)
    recalls = np.arange(1, len(envelope) + 1) / objects
    wanted = np.arange(points) * (1 / (points - 1))  # in this form 3 of 10 falls short of 0.3
    return float(np.append(envelope, 0)[np.searchsorted(recalls, wanted)].mean())


def _envelope(hit: Array) -> Array:
    """For each hit, the best precision from there on."""
    ranks = np.flatnonzero(hit) + 1
    precision = np.arange(1, len(ranks) + 1) / ranks
    return np.maximum.accumulate(precision[::-1])[::-1]


def curve(hit: Array, score: Array, objects: int) -> Curve:
    """A point for each hit; of many, only the last in each hundredth of the recall."""
    counts = np.arange(1, np.count_nonzero(hit) + 1)
    steps = (counts * _CURVE_STEPS - 1) // objects
    kept = np.diff(steps, append=_CURVE_STEPS) > 0
    recall, precision, scores = (
        np.round(column[kept].astype(float), 4).tolist()
        for column in (counts / objects, _envelope(hit), score[hit])
    )
    return Curve(recall=recall, precision=precision, score=scores)


def counts_above(thresh: float, hit: Array, score: Array, objects: int) -> Counts:
    kept = int(np.count_nonzero(score > np.float32(thresh)))
    return Counts.of(int(np.count_nonzero(hit[:kept])), kept, objects)


def best_threshold(hit: Array, score: Array, objects: int, floor: float) -> BestThreshold | None:
    """None if there is no hit. Scores at or under `floor` were never seen."""
    if not hit.any():
        return None
    falling = -score
    kept = np.searchsorted(falling, falling[hit], "right")  # equal scores stay or go together
    hits = np.searchsorted(np.flatnonzero(hit), kept)
    count = int(kept[np.argmax(hits / (kept + objects))])
    below = float(score[count]) if count < len(score) else floor
    thresh = _round_between(below, float(score[count - 1]))
    return BestThreshold(thresh=thresh, **vars(counts_above(thresh, hit, score, objects)))


def _round_between(low: float, high: float) -> float:
    """A short number that a score of `high` is above, and one of `low` is not."""
    for digits in range(2, 10):
        middle = round((low + high) / 2, digits)
        if np.float32(low) <= np.float32(middle) < np.float32(high):
            return middle
    return low


def works(objects: int, hits: int, ap: float) -> bool:
    """A class does not if its AP is next to nothing; or its recall, given objects enough."""
    return ap >= LEAST_AP and (objects < FEWEST_OBJECTS or hits >= LEAST_RECALL * objects)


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
    kept = not_leaked(pictures)
    return Evaluation(
        metric="top",
        **pictures.about(),
        leaked=int(pictures.leaked.sum()),
        top=answers.shape[1],
        top1=float(first.mean()),
        topk=float(among.mean()),
        top1_without_leaked=None if kept.all() else float(first[kept].mean()),
        confusions=[
            Confusion(named[labelled], named[predicted], times)
            for (labelled, predicted), times in pairs.most_common()
            if labelled != predicted
        ],
        confusion_matrix=confusion_matrix(pairs, count, count),
        classes=classes,
    )


def confusion_matrix(
    pairs: Counter[tuple[int, int]], classes: int, size: int
) -> list[list[int]] | None:
    """`pairs` counts each labelled class with each detected one. None for too many classes."""
    if classes > _LARGEST_MATRIX:
        return None
    matrix = [[0] * size for _ in range(size)]
    for (labelled, detected), times in pairs.items():
        matrix[labelled][detected] = times
    return matrix
