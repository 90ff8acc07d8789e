"""One model's run over the pictures, and the closer look that the chosen one gets."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from darkcli.common.files import PathLike
from darkcli.common.wording import listed, plural
from darkcli.errors import DarkcliError, warn
from darkcli.model.base import Model
from darkcli.tensor import Array
from darkcli.tools.evaluate.bootstrap import Lead, lead, lead_of_hits
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.checkpoints import iterations_of
from darkcli.tools.evaluate.classifiers import score_answers, true_classes
from darkcli.tools.evaluate.detectors import score_detections
from darkcli.tools.evaluate.errors import analyse
from darkcli.tools.evaluate.errors.drawing import draw_verdicts
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.records import ClassScores, Evaluation
from darkcli.tools.evaluate.results import read_results
from darkcli.tools.evaluate.running import classify_all, detect_all
from darkcli.tools.evaluate.scoring import Scoring

FEW_OBJECTS = 10  # with fewer, one object moves a class's score by over a tenth


class Trial(NamedTuple):
    evaluation: Evaluation
    answers: Found | Array  # a detector's detections, or a classifier's likeliest classes


def run_trial(model: Model, pictures: Pictures, scoring: Scoring, first: bool = True) -> Trial:
    """Only the `first` model may pass over a picture, so that all are scored on the same ones."""
    network, about = model.network, model.about()
    model.check_names(pictures.names)
    iterations = iterations_of(model.path, network)
    run = detect_all if network.finds_boxes else classify_all
    (answers,), errors = run([model], pictures.split, scoring)
    if errors and not first:
        error = next(iter(errors.values()))
        raise DarkcliError(error.headline, hint=error.hint, file=model.path)
    pictures.leave_out(errors)
    if isinstance(answers, Found):
        scores = score_detections(pictures, answers, scoring)
    else:
        scores = score_answers(pictures, answers)
    evaluation = replace(
        scores,
        **about,
        input_shape=network.input_shape,
        fit=scoring.fit,
        tile=scoring.tile,
        iterations=iterations,
        bflops=network.flops / 1e9,
    )
    return Trial(evaluation, answers)


def stored_trial(results: PathLike, pictures: Pictures, scoring: Scoring) -> Trial:
    found = read_results(results, pictures.split, pictures.names, clip=scoring.metric == "coco")
    evaluation = score_detections(pictures, found, scoring)
    return Trial(replace(evaluation, results=os.fspath(results)), found)


def lead_over(best: Trial, second: Trial, pictures: Pictures, scoring: Scoring) -> Lead:
    ours, theirs, split = best.answers, second.answers, pictures.split
    if isinstance(ours, Found) and isinstance(theirs, Found):
        difference = best.evaluation.score - second.evaluation.score
        return lead(
            Truth.of(split.pictures),
            ours,
            theirs,
            len(pictures.names),
            len(split.pictures),
            iou=scoring.iou,
            points=scoring.points,
            coco_lead=difference if scoring.metric == "coco" else None,
        )
    truth = true_classes(split)
    return lead_of_hits(np.asarray(ours)[:, 0] == truth, np.asarray(theirs)[:, 0] == truth)


def examine(trial: Trial, pictures: Pictures, scoring: Scoring) -> None:
    """Add where it errs to its evaluation, and warn of its classes."""
    evaluation, found = trial
    if isinstance(found, Found):
        boxes = pictures.split, pictures.names, Truth.of(pictures.split.pictures), found
        iou, thresh, shape = scoring.iou, scoring.thresh, evaluation.input_shape
        canvas = shape.area if shape else None
        evaluation.errors = analyse(
            *boxes, iou=iou, thresh=thresh, canvas=canvas, fit=evaluation.fit, tile=scoring.tile
        )
        if pictures.drawings:
            draw_verdicts(*boxes, pictures.drawings, iou=iou, thresh=thresh)
    _warn_of_classes(evaluation)


def _warn_of_classes(evaluation: Evaluation) -> None:
    noun = "picture" if evaluation.metric == "top" else "object"
    rows = sorted(evaluation.classes, key=lambda row: -row.objects)
    if few := [_label(row) for row in rows if 0 < row.objects < FEW_OBJECTS]:
        warn(f"too few {noun}s to judge, under {FEW_OBJECTS} each: {listed(few)}")
    if dead := [row for row in rows if row.works is False]:
        found = [f"{_label(row)} ({row.hits:,} of {row.objects:,} found)" for row in dead]
        count = plural(len(dead), "class does", "classes do")
        where = "" if evaluation.thresh is None else f" at a threshold of {evaluation.thresh:g}"
        warn(f"{count} not work{where}: {listed(found, limit=4)}")


def _label(row: ClassScores) -> str:
    return row.name or f"class {row.class_id}"
