"""Models scored on the same pictures and ranked, and the closer look that the best one gets."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike
from darkcli.common.wording import listed, plural
from darkcli.darknet.dialects import HK
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.dataset.reading import dataset_project
from darkcli.dataset.records import Dataset
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, warn
from darkcli.model.base import Model
from darkcli.predict.boxes import Found
from darkcli.predict.records import thresh_text
from darkcli.predict.thresholds import Thresholds
from darkcli.project.record import DatasetSource, data_file
from darkcli.tensor import Array
from darkcli.tools.evaluate.bootstrap import expected_f1, lead, lead_of_hits
from darkcli.tools.evaluate.causes import find_cause
from darkcli.tools.evaluate.checkpoints import iterations_of, models_to_rank
from darkcli.tools.evaluate.hank_ai import as_hank_ai_reads
from darkcli.tools.evaluate.label_faults import FixesOutput, dataset_words
from darkcli.tools.evaluate.lineup import Lineup
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.mistakes import analyse, explained_by
from darkcli.tools.evaluate.pictures import open_pictures
from darkcli.tools.evaluate.records import ClassName, Evaluation, Lead, Mistakes, Ranking
from darkcli.tools.evaluate.results import read_results
from darkcli.tools.evaluate.running import ModelFailed, classify_all, detect_all
from darkcli.tools.evaluate.scores import (
    FEW_OBJECTS,
    classes_in_map,
    judged,
    not_leaked,
    score_answers,
    score_detections,
    true_classes,
    without_leaked,
)
from darkcli.tools.evaluate.scoring import Scoring, protocol_of, scoring_for
from darkcli.tools.evaluate.settings import agnostic_advice, best_by_class
from darkcli.tools.evaluate.verdicts import draw_verdicts


class ModelRun(NamedTuple):
    evaluation: Evaluation
    answers: Found | Array  # a detector's detections, or a classifier's likeliest classes


class Evaluator:
    """Checks the options and reads the labels at once, so that nothing is refused after a long run.

    The parameters are those of `rank_checkpoints`, and `rules` are for `scoring_for`. `data` is a
    .data file to consult if no other is given. Without a `model`, only `score_stored` will do,
    and `results` is the file that it will be given.
    """

    def __init__(
        self,
        model: Model | None,
        dataset: DatasetSource | Dataset,
        checkpoints: list[str] | None = None,
        sizes: Iterable[Size] | None = None,
        *,
        labels: PathLike | None,
        names: PathLike | None,
        split: str | None,
        draw: PathLike | None = None,
        fixes: PathLike | None = None,
        overwrite: bool = False,
        data: PathLike | None = None,
        results: PathLike | None = None,
        **rules: Any,
    ) -> None:
        models = models_to_rank(model, checkpoints, sizes) if model else iter([])
        network = model.network if model else None
        cfg = network.document.path if isinstance(network, Network) else None
        project = dataset_project(dataset, cfg, labels, names)
        source = dataset if isinstance(dataset, Dataset) else project
        data_keys = project.data or data_file(names, model and model.given_names, data)
        self.scoring = scoring_for(network, data_keys, draw=draw, fixes=fixes, **rules)
        self.pictures = open_pictures(model, source, split, data_keys)
        self.scoring = self.scoring.at(rules["thresh"], self.pictures.names)
        by_hank_ai = network and network.dialect.fork is HK and self.scoring.metric == "darknet"
        if by_hank_ai and project.data and not project.labels:
            self.pictures.split = as_hank_ai_reads(self.pictures.split, project.data)
        count, metric = len(checkpoints or ()), self.scoring.metric
        self._lineup = Lineup(models, count, self.pictures.names, metric, rules["fit"])
        self._dataset_words = dataset_words(project, self.pictures.split, model)
        self._fixes = None
        if fixes is not None:
            check_path("fixes", fixes)
            inputs = [*project.paths(), *(model.paths() if model else [results])]
            for picture in self.pictures.split.pictures:
                inputs += [picture.path, picture.label_file]
            self._fixes = FixesOutput(fixes, [*inputs, *(checkpoints or ())], overwrite)
        self.pictures.prepare_drawing(draw, overwrite)

    def score_stored(self, results: PathLike) -> Evaluation:
        pictures, is_coco = self.pictures, self.scoring.metric == "coco"
        found = read_results(results, pictures.split, pictures.names, clip=is_coco)
        evaluation = score_detections(pictures, found, self.scoring)
        evaluation.results = os.fspath(results)
        self._examine(ModelRun(evaluation, found))
        return evaluation

    def rank(self) -> tuple[Ranking, ModelRun]:
        """Also the best one's run, which has its answers."""
        ranking, leaders = self._run_each()
        if len(leaders) == 2:
            leaders[0].evaluation.lead = self._lead(*leaders)
        self._examine(leaders[0])
        return ranking, leaders[0]

    def _run_each(self) -> tuple[Ranking, list[ModelRun]]:
        """Also the two best runs. The others' detections are let go, to save memory."""
        lineup = self._lineup
        scored: list[Evaluation] = []
        leaders: list[ModelRun] = []
        for models in lineup.groups(len(self.pictures.split.pictures), self.scoring):
            for run in self._run(models, is_first=not scored):
                scored.append(run.evaluation)
                leaders = sorted([*leaders, run], key=lambda own: _merit(own.evaluation))[:2]
            models.clear()  # before the next are loaded
        if not scored:
            raise lineup.errors[0]
        for problem in lineup.errors:
            warn(f"not ranked: {problem}")
        evaluations = []
        for place, evaluation in enumerate(sorted(scored, key=_merit), 1):
            evaluation.rank = place
            evaluations += [evaluation, *lineup.copies_of(evaluation)]
        return Ranking(evaluations=evaluations, failed=lineup.failed()), leaders

    def _run(self, models: list[Model], is_first: bool) -> list[ModelRun]:
        """Those that do not fail. The others start again without one that does."""
        while models:
            try:
                return self._run_together(models, is_first)
            except ModelFailed as error:
                self._lineup.fail(models.pop(error.place), error)
            except DarkcliError as error:
                while models:
                    self._lineup.fail(models.pop(0), error)
        return []

    def _run_together(self, models: list[Model], is_first: bool) -> list[ModelRun]:
        """Only the first may pass over a picture, so that all are scored on the same ones."""
        network, pictures = models[0].network, self.pictures
        scoring = self._lineup.scoring_of(models[0], self.scoring)
        each: Sequence[Found | Array]
        if network.finds_boxes:
            each, errors = detect_all(models, pictures.split, scoring)
        else:
            each, errors = classify_all(models, pictures.split, scoring)
        if errors and not is_first:
            error = next(iter(errors.values()))
            raise DarkcliError(error.headline, hint=error.hint, file=models[0].path)
        pictures.leave_out(errors)
        return [self._scored(model, each[place], scoring) for place, model in enumerate(models)]

    def _scored(self, model: Model, answers: Found | Array, scoring: Scoring) -> ModelRun:
        network = model.network
        if isinstance(answers, Found):
            scores = score_detections(self.pictures, answers, scoring)
            usual = protocol_of(scoring.metric, network.dialect)
            scores.nms = usual.nms if scoring.nms is None else scoring.nms
            scores.agnostic_nms = scoring.agnostic_nms
            if scores.agnostic_nms or (scores.nms, scoring.floor) != (usual.nms, usual.floor):
                kind = "agnostic NMS" if scores.agnostic_nms else "NMS"
                scores.other_nms = f"{kind} at {scores.nms:g}"
        else:
            scores = score_answers(self.pictures, answers)
        evaluation = replace(
            scores,
            **model.about(),
            engine=model.engine,
            input_shape=network.input_shape,
            fit=scoring.fit,
            tile=scoring.tile,
            iterations=iterations_of(model.path, network),
            bflops=network.flops / 1e9,
        )
        return ModelRun(evaluation, answers)

    def _lead(self, best: ModelRun, second: ModelRun) -> Lead:
        ours, theirs, pictures = best.answers, second.answers, self.pictures
        if isinstance(ours, Found) and isinstance(theirs, Found):
            split, ours = without_leaked(pictures, ours)
            _, theirs = without_leaked(pictures, theirs)
            difference = best.evaluation.score - second.evaluation.score
            return lead(
                Truth.of(split.pictures),
                ours,
                theirs,
                classes_in_map(pictures, split),
                len(split.pictures),
                iou=self.scoring.iou,
                points=self.scoring.points,
                coco_lead=difference if self.scoring.metric == "coco" else None,
            )
        truth, kept = true_classes(pictures.split), not_leaked(pictures)
        return lead_of_hits(*(np.asarray(own)[kept, 0] == truth[kept] for own in (ours, theirs)))

    def _examine(self, run: ModelRun) -> None:
        """Add where it errs to its evaluation, and warn of its classes."""
        evaluation, found = run
        if isinstance(found, Found):
            evaluation.errors = self._find_errors(evaluation, found)
            if self._fixes:
                self._fixes.write(evaluation.errors)
            if evaluation.errors.cause:  # so these scores say nothing of the model
                return
            self._judge_thresholds(evaluation, found)
        _warn_of_classes(evaluation)

    def _judge_thresholds(self, evaluation: Evaluation, found: Found) -> None:
        """Training pictures alone say nothing about new ones."""
        best, pictures = evaluation.best, self.pictures
        if not best or (evaluation.leaked and evaluation.without_leaked is None):
            return
        split, found = without_leaked(pictures, found)
        sample = Truth.of(split.pictures), found, len(split.pictures), self.scoring.iou
        if f1 := expected_f1(*sample):
            evaluation.best_by_class = best_by_class(evaluation, pictures.names, *sample)
        best.expected_f1 = f1 and min(f1, best.f1 or 0.0)

    def _find_errors(self, evaluation: Evaluation, found: Found) -> Mistakes:
        """And draw them: at the recommended threshold, unless the caller chose one."""
        pictures, scoring, best = self.pictures, self.scoring, evaluation.best
        boxes = pictures.split, pictures.names, Truth.of(pictures.split.pictures), found
        canvas = evaluation.input_shape.area if evaluation.input_shape else None
        stored = evaluation.results is not None
        cause = find_cause(*boxes, iou=scoring.iou, stored=stored, canvas=canvas)
        thresh = scoring.thresholds
        if best and not (scoring.thresh_given or cause):
            thresh = Thresholds(best.thresh)
        errors = analyse(
            *boxes,
            iou=scoring.iou,
            thresh=thresh,
            canvas=canvas,
            fit=evaluation.fit,
            tile=scoring.tile,
            training_counts=pictures.training_counts,
            label_names=pictures.label_names,
        )
        errors.dataset_words = self._dataset_words
        if evaluation.nms and not scoring.agnostic_nms:
            more = agnostic_advice(*boxes[2:], thresh, evaluation.nms, scoring.iou)
            errors.advice += f" {more}" if more else ""
        if pictures.drawings:
            draw_verdicts(*boxes, pictures.drawings, iou=scoring.iou, thresh=thresh)
        return explained_by(cause, errors) if cause else errors


def _merit(evaluation: Evaluation) -> tuple[float, bool, float]:
    """The least is the best. Of equal scores, weights beat their export, and then the cheaper."""
    return -evaluation.score, is_exported(evaluation.weights), evaluation.bflops or 0.0


def _warn_of_classes(evaluation: Evaluation) -> None:
    noun = "picture" if evaluation.metric == "top" else "object"
    names = [str(ClassName(row.class_id, row.name)) for row in evaluation.classes]
    rows = sorted(evaluation.classes, key=lambda row: -row.objects)
    if few := [names[row.class_id] for row in rows if 0 < row.objects < FEW_OBJECTS]:
        warn(f"too few {noun}s to judge, under {FEW_OBJECTS} each: {listed(few)}")
    if dead := [row for row in judged(rows) if row.works is False]:
        found = [f"{names[row.class_id]} ({row.hits:,} of {row.objects:,} found)" for row in dead]
        count = plural(len(dead), "class does", "classes do")
        where = ""
        if evaluation.thresh is not None:
            where = f" at a threshold of {thresh_text(evaluation.thresh, evaluation.class_thresh)}"
        warn(f"{count} not work{where}: {listed(found, limit=4)}")
