"""`eval` for people, with the table of checkpoints and sizes; and as JSON and CSV."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from darkcli.cli.render.mistakes import Hints, echo_command, echo_fact, echo_mistakes
from darkcli.cli.render.output import Styled, echo, echo_csv, echo_json, say
from darkcli.cli.render.table import (
    Bar,
    bars,
    echo_facts,
    echo_table,
    folding,
    left,
    percent,
    right,
)
from darkcli.common.wording import plural
from darkcli.darknet.shape import Shape
from darkcli.predict.records import thresh_text
from darkcli.tools.evaluate.records import (
    BestByClass,
    BestThreshold,
    ClassScores,
    CocoScores,
    Counts,
    Evaluation,
    FailedCheckpoint,
    Lead,
    Ranking,
)
from darkcli.tools.evaluate.scores import FEW_OBJECTS, judged

_CONFUSIONS = 3
_FEW_CLASSES = 10  # more would push a ranking above them off the screen

_MODEL = ["weights", "size", "iterations", "bflops"]
_CLASS = ["class_id", "name", "objects"]
_COUNTS = ["hits", "false_alarms", "misses", "precision", "recall", "f1"]


def echo_evaluations(ranking: Ranking, form: str, hints: Hints) -> None:
    """Only the best is shown in full."""
    evaluations, failed = ranking.evaluations, ranking.failed
    if form == "json":
        for record in (*evaluations, *failed):
            echo_json(record)
    elif form == "csv":
        _echo_csv(evaluations)
    else:
        _echo_text(evaluations, failed, hints)


def _echo_text(
    evaluations: Sequence[Evaluation], failed: Sequence[FailedCheckpoint], hints: Hints
) -> None:
    errors = evaluations[0].errors
    if errors and errors.cause:
        say(errors.advice, style="bold red")
        echo("")
    if len(evaluations) + len(failed) == 1:
        _echo_details(evaluations[0], hints)
    elif len(evaluations[0].classes) <= _FEW_CLASSES:
        _echo_ranking(evaluations, failed)
        echo("")
        _echo_details(evaluations[0], hints)
    else:
        _echo_details(evaluations[0], hints)
        echo("")
        _echo_ranking(evaluations, failed)


def _echo_details(scores: Evaluation, hints: Hints) -> None:
    how = f" in tiles of {scores.tile}" if scores.tile else ""
    how += f" with {scores.other_nms}" if scores.other_nms else ""
    say(Styled(model_title(scores), "bold"), f"{how} on {scores.split}: ", *_counted(scores))
    if scores.leaked:
        say(_leak_text(scores), style="bold yellow")
    if scores.metric == "top":
        _echo_classifier(scores)
    else:
        _echo_detector(scores)
    if scores.errors:
        echo("")
        echo_mistakes(scores.errors, hints)


def _counted(scores: Evaluation) -> Iterator[object]:
    yield plural(scores.pictures, "picture")
    if scores.metric != "top":
        yield f", {plural(scores.objects, 'object')}"
    if scores.unlabelled:
        yield Styled(f"; {scores.unlabelled:,} without labels", "yellow")
    if scores.failed:
        yield Styled(f"; {len(scores.failed):,} more failed", "red")


def _leak_text(scores: Evaluation) -> str:
    if scores.leaked == scores.pictures:
        return "All are training pictures, so the scores are better than on new ones."
    are = "is a training picture" if scores.leaked == 1 else "are training pictures"
    start = f"{scores.leaked:,} of them {are}"
    if scores.without_leaked is None:
        return f"{start} and the rest have no objects, so the scores are better than on new ones."
    name = "top-1" if scores.metric == "top" else "mAP"
    return f"{start}. On the other {_others(scores)}, the {name} is {scores.without_leaked:.2%}."


def _others(scores: Evaluation) -> str:
    return plural(scores.pictures - scores.leaked, "picture")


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
    with_objects, enough = sum(row.objects > 0 for row in scores.classes), judged(scores.classes)
    if 0 < len(enough) < with_objects:
        classes = f"{len(enough):,} of {with_objects:,} classes with {FEW_OBJECTS} objects or more"
        facts["Judged"] = f"{scores.map_judged:.2%} over the {classes}"
    if scores.at_thresh:
        at = "--thresh" if scores.class_thresh else f"{scores.thresh:g}"
        facts[f"At {at}"] = _counts_text(scores.at_thresh)
    if scores.best:
        at = thresh_text(scores.best.thresh)
        facts[f"Best at {at}"] = _counts_text(scores.best) + _where_chosen(scores)
        if scores.best.expected_f1 is not None:
            facts["Expect there"] = f"F1 {percent(scores.best.expected_f1)} on new pictures"
    echo_facts(facts)
    if scores.best_by_class:
        _echo_best_by_class(scores, scores.best_by_class)
    if scores.coco:
        say("Precision, recall, F1 and the errors are counted at IoU 0.5.", style="dim")


def _echo_best_by_class(scores: Evaluation, best: BestByClass) -> None:
    echo("")
    say(f"A threshold for each class adds {_lead_text(best.lead)} to F1 on new pictures.")
    echo_command("use", str(scores.best_flags))
    echo_fact("which gives", [_counts_text(best) + _where_chosen(scores)])


def _where_chosen(scores: Evaluation) -> str:
    return "" if scores.without_leaked is None else f" on the other {_others(scores)}"


def _coco_means(coco: CocoScores) -> dict[str, str]:
    text = {key: score_text(value) for key, value in vars(coco).items()}
    return {
        "COCO mAP": f"{coco.ap:.2%}; " + "{ap50} at IoU 0.5, {ap75} at 0.75".format(**text),
        "AP by size": "small {ap_small}, medium {ap_medium}, large {ap_large}".format(**text),
        "AR": "{ar1} with 1 box, {ar10} with 10, {ar100} with 100".format(**text),
        "AR by size": "small {ar_small}, medium {ar_medium}, large {ar_large}".format(**text),
    }


def _means(scores: Evaluation) -> dict[str, str]:
    how = f"at {scores.points} points of recall" if scores.points else scores.whose_metric
    facts = {f"mAP@{scores.iou:g}": f"{scores.map:.2%}, {how}"}
    if scores.without_leaked is not None:
        facts["Without leaked"] = f"{scores.without_leaked:.2%} on the other {_others(scores)}"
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


def score_text(score: float | None) -> str:
    return "-" if score is None else percent(score)


def size_text(shape: Shape | None) -> str:
    return f"{shape.w}x{shape.h}" if shape else ""


def model_title(scores: Evaluation) -> str:
    return scores.results or f"{scores.weights or scores.cfg} at {size_text(scores.input_shape)}"


def _echo_ranking(evaluations: Sequence[Evaluation], failed: Sequence[FailedCheckpoint]) -> None:
    paths = [own.weights or "" for own in evaluations] + [own.weights or "" for own in failed]
    in_one_folder = len(set(map(os.path.dirname, paths))) == 1

    def name(path: str | None) -> str:
        return (os.path.basename(path) if path and in_one_folder else path) or "-"

    best = evaluations[0]
    headings = ["top-1", f"top-{best.top}"] if best.metric == "top" else ["mAP", "best F1"]
    headings = list(dict.fromkeys(headings))  # k may be 1
    rows: list[list[object]] = []
    for own in evaluations:
        second = own.best.f1 if own.best else own.topk
        iterations = "-" if own.iterations is None else f"{own.iterations:,}"
        cells = ["=" if own.same_as else own.rank, name(own.weights), size_text(own.input_shape)]
        scores = [f"{own.score:.2%}", score_text(second)][: len(headings)]
        cells += [iterations, f"{own.bflops:.3f}", *scores]
        style = "bold" if own is best else "dim" if own.same_as else ""
        rows.append([*(Styled(cell, style) for cell in cells), Bar(own.score)])
    for lost in failed:
        cells = ["-", name(lost.weights), size_text(lost.input_shape), "-", "-"]
        cells += ["failed", "-"][: len(headings)]
        rows.append([*(Styled(cell, "red") for cell in cells), Bar(0)])
    numbers = map(right, ["size", "iterations", "BFLOPs", *headings])
    echo_table([right("#"), folding("weights"), *numbers, bars()], rows)
    if best.without_leaked is not None:
        say(f"Ranked on {_others(best)}, without the {best.leaked:,} in the training set")
    if best.lead:
        _echo_lead(best.lead)


def _echo_lead(lead: Lead) -> None:
    if round(100 * lead.lead, 2) == 0:
        say("#1 and #2 are tied")
        return
    if lead.significant:
        verdict = Styled("more than chance", "green")
    else:
        verdict = Styled("which may be chance", "yellow")
    say(f"#1 leads #2 by {_lead_text(lead)}, ", verdict)


def _lead_text(lead: Lead) -> str:
    interval = f"95% interval {100 * lead.low:.2f} to {100 * lead.high:.2f}"
    return f"{100 * lead.lead:.2f} points ({interval})"


def _echo_csv(evaluations: Sequence[Evaluation]) -> None:
    """For each model and size, a row for all classes together, then one for each."""
    classifier = evaluations[0].metric == "top"
    scores = ["top1", "topk"] if classifier else ["ap", "best_thresh", "best_f1"]
    echo_csv([[*_MODEL, *_CLASS, *scores, *_COUNTS, *_overall(evaluations[0])]])
    for own in evaluations:
        model = [own.results or own.weights, size_text(own.input_shape), own.iterations, own.bflops]
        whole, *rows = _classifier_rows(own) if classifier else _detector_rows(own)
        overall = _overall(own)
        echo_csv([[*model, *whole, *overall.values()]])
        echo_csv([*model, *row, *[None] * len(overall)] for row in rows)


def _overall(own: Evaluation) -> dict[str, object]:
    """The last columns, which only the row for all classes fills."""
    if own.metric == "top":
        return {"leaked": own.leaked, "top1_without_leaked": own.top1_without_leaked}
    return {
        "leaked": own.leaked,
        "map_without_leaked": own.map_without_leaked,
        "map_judged": own.map_judged,
        "expected_f1": own.best and own.best.expected_f1,
        "cause": own.errors and own.errors.cause and own.errors.cause.kind,
        "thresh": thresh_text(own.thresh or 0, own.class_thresh),
        "nms": own.nms,
        "agnostic_nms": own.agnostic_nms,
        "tile": own.tile,
    }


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
