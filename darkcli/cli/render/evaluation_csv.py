"""`eval` as CSV: for each model and size, a row for all classes together, then one for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.cli.render.evaluation_ranking import size_text
from darkcli.cli.render.output import echo_csv
from darkcli.tools.evaluate.precision import BestThreshold, Counts
from darkcli.tools.evaluate.records import Evaluation

_MODEL = ["weights", "size", "iterations", "bflops"]
_CLASS = ["class_id", "name", "objects"]
_COUNTS = ["hits", "false_alarms", "misses", "precision", "recall", "f1"]


def echo_evaluations_csv(evaluations: Sequence[Evaluation]) -> None:
    classifier = evaluations[0].metric == "top"
    scores = ["top1", "topk"] if classifier else ["ap", "best_thresh", "best_f1"]
    echo_csv([[*_MODEL, *_CLASS, *scores, *_COUNTS]])
    for own in evaluations:
        model = [own.results or own.weights, size_text(own.input_shape), own.iterations, own.bflops]
        rows = _classifier_rows(own) if classifier else _detector_rows(own)
        echo_csv([*model, *row] for row in rows)


def _detector_rows(own: Evaluation) -> Iterator[list[object]]:
    yield [None, None, own.objects, own.map, *_best(own.best), *_counts(own.at_thresh)]
    for row in own.classes:
        yield [row.class_id, row.name, row.objects, row.ap, *_best(row.best), *_counts(row)]


def _classifier_rows(own: Evaluation) -> Iterator[list[object]]:
    yield [None, None, own.objects, own.top1, own.topk, *_counts(None)]
    for row in own.classes:
        yield [row.class_id, row.name, row.objects, row.top1, row.topk, *_counts(row)]


def _best(best: BestThreshold | None) -> list[object]:
    return [best.thresh, best.f1] if best else [None, None]


def _counts(counts: Counts | None) -> list[object]:
    return [getattr(counts, key) if counts else None for key in _COUNTS]
