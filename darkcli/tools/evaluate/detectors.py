"""A detector's scores, from its detections."""

from __future__ import annotations

import numpy as np

from darkcli.predict.boxes import overlap
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth, rows_by_class
from darkcli.tools.evaluate.coco import coco_scores
from darkcli.tools.evaluate.matching import Matches, match
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.precision import (
    average_precision,
    best_threshold,
    counts_above,
    curve,
    works,
)
from darkcli.tools.evaluate.records import ClassScores, Evaluation
from darkcli.tools.evaluate.scoring import PROTOCOLS, Scoring


def score_detections(pictures: Pictures, found: Found, scoring: Scoring) -> Evaluation:
    evaluation = _darknet_scores(pictures, found, scoring)
    if scoring.metric == "coco":
        _use_coco_aps(evaluation, pictures, found)
    return evaluation


def _darknet_scores(pictures: Pictures, found: Found, scoring: Scoring) -> Evaluation:
    truth, count = Truth.of(pictures.split.pictures), len(pictures.names)
    objects = np.bincount(truth.class_id[truth.counted], minlength=count).tolist()
    floor = PROTOCOLS[scoring.metric].floor if scoring.fit else 0.0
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
            **vars(counts_above(scoring.thresh, *own)),
        )
        if row.objects:
            row.ap = average_precision(hit[rows], row.objects, scoring.points)
            row.works = works(row.objects, row.hits, average_precision(hit[rows], row.objects, 0))
            row.best, row.curve = best_threshold(*own, floor), curve(*own)
        classes.append(row)

    aps = [row.ap for row in classes if row.ap is not None]
    at_thresh = counts_above(scoring.thresh, hit, score, sum(objects))
    kept = at_thresh.hits + at_thresh.false_alarms
    return Evaluation(
        metric=scoring.metric,
        **pictures.about(),
        iou=scoring.iou,
        points=scoring.points,
        thresh=scoring.thresh,
        map=sum(aps) / count,
        map_without_empty=sum(aps) / len(aps),
        detections=len(order),
        at_thresh=at_thresh,
        average_iou=_average_iou(truth, found, matches, order[:kept]),
        best=best_threshold(hit, score, sum(objects), floor),
        classes=classes,
    )


def _use_coco_aps(evaluation: Evaluation, pictures: Pictures, found: Found) -> None:
    """The counts, curves and thresholds stay those of Darknet's matching at an IoU of 0.5."""
    evaluation.coco, aps = coco_scores(pictures.split, pictures.names, found)
    evaluation.map = evaluation.map_without_empty = evaluation.coco.ap
    evaluation.points = None
    for row, ap in zip(evaluation.classes, aps, strict=True):
        row.ap = ap


def ranked(found: Found, matches: Matches) -> Array:
    """The rows of the hits and false alarms, by falling score."""
    order = np.argsort(-found.score, kind="stable")
    return np.asarray(order[~matches.ignored[order]])


def _average_iou(truth: Truth, found: Found, matches: Matches, rows: Array) -> float:
    """With 0 for each false alarm, as in Darknet."""
    hits = rows[matches.hit[rows]]
    overlaps = overlap(found.box[hits].T, truth.box[matches.picked[hits]].T, None)
    return float(overlaps.sum(dtype=float) / max(len(rows), 1))
