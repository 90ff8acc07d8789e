"""An evaluation and a ranking, cut to what a page can show."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.tools.evaluate.boxes import Found
from darkcli.tools.evaluate.errors.records import Confusion, LabelFault, Mistakes
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.records import ClassScores, Evaluation, Ranking
from darkcli.tools.evaluate.scoring import Scoring
from darkcli.tools.evaluate.trial import FEW_OBJECTS, Trial
from darkcli.tools.report.page import Facts, first_within
from darkcli.tools.report.scores.matrix import matrix_views
from darkcli.tools.report.scores.thresholds import sweeps
from darkcli.tools.report.words import FileTitles, class_text, line_text

MOST_CLASSES = 1000
_CLASSES_BYTES = 1_200_000
_CURVE_POINTS = 20_000  # of all classes together
_LISTED, _MOST_CHECKPOINTS = 10, 500
_FIGURES = (
    "metric pictures unlabelled objects fit iou points thresh map map_without_empty coco "
    "at_thresh best top top1 topk lead"
)


def split_text(split: Split) -> str | None:
    """Any other name is that of a folder or a list."""
    return split.name if split.name in ("train", "valid", "test") else None


def score_facts(
    ranking: Ranking, best: Trial, pictures: Pictures, scoring: Scoring, title: FileTitles
) -> Facts:
    scores, names = best.evaluation, pictures.names
    record, errors = scores.to_dict(), scores.errors
    active = [row for row in scores.classes if row.objects or row.false_alarms]
    shown = sorted(active, key=lambda row: -row.objects)[:MOST_CLASSES]
    classes = [_class_facts(row, names, _CURVE_POINTS // len(shown)) for row in shown]
    facts = {key: record.get(key) for key in _FIGURES.split()}
    if isinstance(best.answers, Found):
        facts["sweep"], own = sweeps(pictures, best.answers, scoring, scores, shown)
        classes = [row | {"sweep": sweep} for row, sweep in zip(classes, own, strict=True)]
    confusions = errors.confusions if errors else scores.confusions or []
    matrix = errors.confusion_matrix if errors else scores.confusion_matrix
    return facts | {
        "split": split_text(pictures.split),
        "tile": scoring.tile,
        "trained": pictures.trained,
        "failed": [title(own.input) for own in scores.failed[:_LISTED]],
        "failed_count": len(scores.failed),
        "few": FEW_OBJECTS,
        "empty_classes": sum(not row.objects for row in scores.classes),
        "active_classes": len(active),
        "classes": first_within(classes, _CLASSES_BYTES),
        "confusions": [_confusion(pair, names) for pair in confusions[:_LISTED]],
        "matrices": matrix_views(matrix, names) if matrix else [],
        "errors": errors and _error_facts(errors, names, title),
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


def _error_facts(errors: Mistakes, names: Names, title: FileTitles) -> Facts:
    return {
        "kinds": [kind.to_dict() for kind in errors.kinds],
        "sizes": [band.to_dict() for band in errors.sizes or []],
        "label_faults": [
            _label_fault(fault, names, title) for fault in errors.label_faults[:_LISTED]
        ],
        "label_fault_count": errors.label_fault_count,
        "advice": line_text(errors.advice, 1000),
    }


def _label_fault(fault: LabelFault, names: Names, title: FileTitles) -> Facts:
    return {
        "picture": title(fault.picture),
        "at": fault.at,
        "labelled": fault.labelled and class_text(names, fault.labelled.class_id),
        "detected": class_text(names, fault.detected.class_id),
        "confidence": fault.confidence,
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
