"""`eval`'s own scores and ranking, cut to what a page can show.

For each threshold it has only what a detector keeps. The page works out the ratios.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.predict.boxes import Found
from darkcli.predict.records import thresh_text
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, match, rows_by_class
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.ranking import ModelRun
from darkcli.tools.evaluate.records import (
    BestThreshold,
    ClassScores,
    Confusion,
    Evaluation,
    Mistakes,
    Ranking,
)
from darkcli.tools.evaluate.scores import FEW_OBJECTS, counts_above, judged, ranked, without_leaked
from darkcli.tools.evaluate.scoring import Scoring
from darkcli.tools.report.labels import MOST_CLASSES, split_text
from darkcli.tools.report.page import Facts, FileTitles, class_text, first_within, line_text

_CLASSES_BYTES, _FLAGS_LETTERS = 1_200_000, 30_000
_CURVE_POINTS = 20_000  # of all classes together
_LISTED, _MOST_CHECKPOINTS = 10, 500
_FIGURES = (
    "metric pictures leaked unlabelled objects fit iou points thresh map map_without_empty "
    "map_judged coco at_thresh best tile top top1 topk lead"
)

_MANY_CLASSES = 200  # beyond which each gets coarser steps

_FIRST_VIEW, _LARGEST_VIEW = 12, 100  # classes


def score_facts(
    ranking: Ranking, best: ModelRun, pictures: Pictures, scoring: Scoring, title: FileTitles
) -> Facts:
    scores, names = best.evaluation, pictures.names
    record, errors = scores.to_dict(), scores.errors
    active = [row for row in scores.classes if row.objects or row.false_alarms]
    shown = sorted(active, key=lambda row: -row.objects)[:MOST_CLASSES]
    classes = [_class_facts(row, names, _CURVE_POINTS // len(shown)) for row in shown]
    facts = {key: record.get(key) for key in _FIGURES.split()}
    if scores.class_thresh:
        facts["thresh"] = line_text(thresh_text(scoring.thresh, scores.class_thresh))
    if scores.best and (scores.best_by_class or scores.detect_flags):
        facts["best_flags"] = line_text(str(scores.best_flags), _FLAGS_LETTERS)
    if by_class := scores.best_by_class:
        facts["by_class"] = {"f1": by_class.f1, "gain": by_class.lead.lead}
    if isinstance(best.answers, Found):
        overall, own = _sweeps(pictures, best.answers, scoring, scores, shown)
        facts |= overall
        classes = [row | sweep for row, sweep in zip(classes, own, strict=True)]
    confusions = errors.confusions if errors else scores.confusions or []
    matrix = errors.confusion_matrix if errors else scores.confusion_matrix
    return facts | {
        "whose_metric": scores.whose_metric,
        "split": split_text(pictures.split),
        "other_nms": scores.other_nms,
        "without_leaked": scores.without_leaked,
        "judged_classes": len(judged(scores.classes)),
        "rare_classes": sum(0 < row.objects < FEW_OBJECTS for row in scores.classes),
        "failed": [title(own.input) for own in scores.failed[:_LISTED]],
        "failed_count": len(scores.failed),
        "few": FEW_OBJECTS,
        "empty_classes": sum(not row.objects for row in scores.classes),
        "active_classes": len(active),
        "classes": first_within(classes, _CLASSES_BYTES),
        "confusions": [_confusion(pair, names) for pair in confusions[:_LISTED]],
        "matrices": _matrix_views(matrix, names) if matrix else [],
        "errors": errors and _error_facts(errors),
        "checkpoints": [_checkpoint(own, title) for own in ranking.evaluations[:_MOST_CHECKPOINTS]],
        "checkpoint_count": len(ranking.evaluations),
        "unranked": [title(own.weights) for own in ranking.failed[:_MOST_CHECKPOINTS]],
    }


def _class_facts(row: ClassScores, names: Names, points: int) -> Facts:
    facts = row.to_dict() | {"name": class_text(names, row.class_id)}
    if row.curve:
        facts["curve"] = _thinned(list(zip(row.curve.recall, row.curve.precision)), points)
    return facts


def _thinned(points: Sequence[tuple[float, float]], most: int) -> Sequence[tuple[float, float]]:
    """Every n-th, counted from the last, which says how far the recall gets."""
    return points[:: -(ceil(len(points) / most) or 1)][::-1]


def _confusion(pair: Confusion, names: Names) -> Facts:
    labelled, detected = (class_text(names, own.class_id) for own in (pair.labelled, pair.detected))
    return {"labelled": labelled, "detected": detected, "count": pair.count}


def _error_facts(errors: Mistakes) -> Facts:
    return {
        "has_cause": errors.cause is not None,
        "thresh": line_text(errors.thresh_text),
        "kinds": [kind.to_dict() for kind in errors.kinds],
        "sizes": [band.to_dict() for band in errors.sizes or []],
        "advice": line_text(errors.advice, 1000),
    }


def _checkpoint(scores: Evaluation, title: FileTitles) -> Facts:
    return {
        "name": scores.weights and title(scores.weights),
        "same_as": scores.same_as and title(scores.same_as),
        "rank": scores.rank,
        "input_shape": scores.input_shape,
        "iterations": scores.iterations,
        "bflops": scores.bflops,
        "score": scores.score,
        "second": scores.best.f1 if scores.best else scores.topk,
    }


def _sweeps(
    pictures: Pictures,
    found: Found,
    scoring: Scoring,
    scores: Evaluation,
    classes: Sequence[ClassScores],
) -> tuple[Facts, list[Facts]]:
    """Of all detections, and of each of `classes`, on the pictures that chose the thresholds."""
    split, found = without_leaked(pictures, found)
    objects = np.bincount(split.objects()[1], minlength=len(pictures.names))
    matches = match(Truth.of(split.pictures), found, scoring.iou)
    order = ranked(found, matches)
    hit, score = matches.hit[order], found.score[order]
    rows = list(rows_by_class(found.class_id[order], len(pictures.names)))
    steps = 100 if len(classes) <= _MANY_CLASSES else 20
    by_class = []
    for row in classes:
        own = rows[row.class_id]
        by_class.append(_sweep(hit[own], score[own], objects[row.class_id], steps, row.best))
    return _sweep(hit, score, objects.sum(), 100, scores.best), by_class


def _sweep(hit: Array, score: Array, objects: int, steps: int, best: BestThreshold | None) -> Facts:
    """Thresholds, each with the hits and false alarms above it.

    The best threshold is among them, so that the curve of F1 reaches its peak.
    """
    thresholds = {step / steps for step in range(steps + 1)} | ({best.thresh} if best else set())
    counted = ((thresh, counts_above(thresh, hit, score, 0)) for thresh in sorted(thresholds))
    sweep = [(thresh, counts.hits, counts.false_alarms) for thresh, counts in counted]
    return {"sweep": sweep, "swept_objects": int(objects)}


def _matrix_views(matrix: list[list[int]], names: Names) -> list[Facts]:
    """One of the most confused classes; and a larger one too, if there are more.

    A detector's matrix has a last row and column for "nothing", which every view keeps.
    """
    counts, total = np.array(matrix), len(names)
    wrong = counts - np.diag(counts.diagonal())
    among = wrong[:total, :total]
    swapped, erring = among.sum(0) + among.sum(1), (wrong.sum(0) + wrong.sum(1))[:total]
    used = (counts.sum(0) + counts.sum(1))[:total] > 0
    order = [int(class_id) for class_id in np.lexsort((-erring, -swapped)) if used[class_id]]
    sizes = [len(order)] if len(order) <= _FIRST_VIEW + 3 else [_FIRST_VIEW, _LARGEST_VIEW]
    return [_view(counts, names, order, size) for size in sizes]


def _view(counts: Array, names: Names, order: list[int], size: int) -> Facts:
    """The classes after the first `size` are added up as one, so that no count is lost."""
    shown, others = sorted(order[:size]), order[size:]
    groups = [[class_id] for class_id in shown]
    groups += filter(None, [others, list(range(len(names), len(counts)))])
    rows = np.stack([counts[group].sum(axis=0) for group in groups])
    cells = np.stack([rows[:, group].sum(axis=1) for group in groups], axis=1)
    return {
        "names": [class_text(names, class_id) for class_id in shown],
        "others": len(others),
        "nothing": len(counts) > len(names),
        "cells": cells.tolist(),
    }
