"""`eval` for people, and as JSON and CSV."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.cli.render.evaluation_csv import echo_evaluations_csv
from darkcli.cli.render.evaluation_ranking import echo_ranking, model_title, score_text
from darkcli.cli.render.mistakes import echo_mistakes
from darkcli.cli.render.output import Styled, echo, echo_json, say
from darkcli.cli.render.table import Bar, bars, echo_facts, echo_table, folding, left, right
from darkcli.common.wording import plural
from darkcli.tools.evaluate.coco import CocoScores
from darkcli.tools.evaluate.precision import Counts
from darkcli.tools.evaluate.records import ClassScores, Evaluation, Ranking
from darkcli.tools.evaluate.trial import FEW_OBJECTS

_CONFUSIONS = 3
_FEW_CLASSES = 10  # more would push a ranking above them off the screen


def echo_evaluations(ranking: Ranking, form: str, model: Sequence[str]) -> None:
    """Only the best is shown in full. `model` is the arguments with which `detect` runs it."""
    evaluations, failed = ranking.evaluations, ranking.failed
    if form == "json":
        for record in (*evaluations, *failed):
            echo_json(record)
    elif form == "csv":
        echo_evaluations_csv(evaluations)
    elif len(evaluations) + len(failed) == 1:
        _echo_details(evaluations[0], model)
    elif len(evaluations[0].classes) <= _FEW_CLASSES:
        echo_ranking(evaluations, failed)
        echo("")
        _echo_details(evaluations[0], model)
    else:
        _echo_details(evaluations[0], model)
        echo("")
        echo_ranking(evaluations, failed)


def _echo_details(scores: Evaluation, model: Sequence[str]) -> None:
    tiles = f" in tiles of {scores.tile}" if scores.tile else ""
    say(Styled(model_title(scores), "bold"), f"{tiles} on {scores.split}: ", *_counted(scores))
    if scores.metric == "top":
        _echo_classifier(scores)
    else:
        _echo_detector(scores)
    if scores.errors:
        echo("")
        echo_mistakes(scores.errors, () if scores.tile else model)  # `--why` takes no tiles


def _counted(scores: Evaluation) -> Iterator[object]:
    yield plural(scores.pictures, "picture")
    if scores.metric != "top":
        yield f", {plural(scores.objects, 'object')}"
    if scores.unlabelled:
        yield Styled(f"; {scores.unlabelled:,} without labels", "yellow")
    if scores.failed:
        yield Styled(f"; {len(scores.failed):,} more failed", "red")


def _echo_detector(scores: Evaluation) -> None:
    headings = ["objects", "AP", "precision", "recall", "F1", "best F1", "at"]

    def cells(row: ClassScores) -> list[object]:
        best = [score_text(row.best.f1), f"{row.best.thresh:.3f}"] if row.best else ["-", "-"]
        ap = "-" if row.ap is None else f"{row.ap:.2%}"
        return [ap, *map(score_text, (row.precision, row.recall, row.f1)), *best]

    # A class with neither objects nor false alarms would be a row of dashes.
    shown = [row for row in scores.classes if row.objects or row.false_alarms]
    _echo_classes(headings, [(row, cells(row), row.ap) for row in shown])
    echo("")
    facts = _coco_means(scores.coco) if scores.coco else _means(scores)
    if scores.at_thresh:
        facts[f"At {scores.thresh:g}"] = _counts_text(scores.at_thresh)
    if scores.best:
        facts[f"Best at {scores.best.thresh:g}"] = _counts_text(scores.best)
    echo_facts(facts)
    if scores.coco:
        say("Precision, recall, F1 and the errors are counted at IoU 0.5.", style="dim")


def _coco_means(coco: CocoScores) -> dict[str, str]:
    text = {key: score_text(value) for key, value in vars(coco).items()}
    return {
        "COCO mAP": f"{coco.ap:.2%}; " + "{ap50} at IoU 0.5, {ap75} at 0.75".format(**text),
        "AP by size": "small {ap_small}, medium {ap_medium}, large {ap_large}".format(**text),
        "AR": "{ar1} with 1 box, {ar10} with 10, {ar100} with 100".format(**text),
        "AR by size": "small {ar_small}, medium {ar_medium}, large {ar_large}".format(**text),
    }


def _means(scores: Evaluation) -> dict[str, str]:
    how = f"at {scores.points} points of recall" if scores.points else "as Darknet computes it"
    facts = {f"mAP@{scores.iou:g}": f"{scores.score:.2%}, {how}"}
    if empty := sum(not row.objects for row in scores.classes):
        classes = plural(empty, "class", "classes")
        why = f"Darknet counts {classes} with no objects here as 0"
        facts["Without empty"] = f"{scores.map_without_empty:.2%}; {why}"
    return facts


def _counts_text(counts: Counts) -> str:
    ratios = map(score_text, (counts.precision, counts.recall, counts.f1))
    tally = f"TP {counts.hits:,}, FP {counts.false_alarms:,}, FN {counts.misses:,}"
    return "precision {}, recall {}, F1 {}".format(*ratios) + f" ({tally})"


def _echo_classifier(scores: Evaluation) -> None:
    more = [f"top-{scores.top}"] if scores.top != 1 else []

    def cells(row: ClassScores) -> list[object]:
        values = [row.top1, row.topk] if more else [row.top1]
        return list(map(score_text, [*values, row.precision, row.f1]))

    shown = [row for row in scores.classes if row.objects or row.false_alarms]
    headings = ["pictures", "top-1", *more, "precision", "F1"]
    _echo_classes(headings, [(row, cells(row), row.top1) for row in shown])
    echo("")
    facts = {"Top-1": f"{scores.top1:.2%}"}
    if more:
        facts[f"Top-{scores.top}"] = f"{scores.topk:.2%}"
    if scores.confusions:
        facts["Confused"] = ", ".join(
            f"{pair.labelled} as {pair.detected} {pair.count:,}"
            for pair in scores.confusions[:_CONFUSIONS]
        )
    echo_facts(facts)


def _echo_classes(
    headings: Sequence[str], rows: Sequence[tuple[ClassScores, list[object], float | None]]
) -> None:
    """Each row has a class, its cells after the count of its objects, and the length of its bar."""
    marks = [left("")] if any(row.works is False for row, _, _ in rows) else []
    table = []
    for row, cells, length in rows:
        few = row.objects < FEW_OBJECTS
        line = [row.name or row.class_id, f"{row.objects:,}", *cells]
        if row.works is False:
            line = [Styled(cell, "red" if few else "bold red") for cell in [*line, "fails"]]
        else:
            line[1] = Styled(line[1], "yellow" if few else "")
            line += [""] if marks else []
        table.append([*line, Bar(length or 0)])
    echo_table([folding("class"), *map(right, headings), *marks, bars()], table)
