"""Running a model over labelled pictures, as Darknet's commands for scoring do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from darkcli.batch import Runnable, Workers, run_batch
from darkcli.common.files import PathLike
from darkcli.common.progress import tracked
from darkcli.darknet.shape import Shape
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, InputError
from darkcli.media.feed import Feed, read_feed
from darkcli.media.sources import Source
from darkcli.model.base import Model
from darkcli.predict.boxes import Collector, Found, clipped
from darkcli.predict.classify import class_scores
from darkcli.predict.detect import Search
from darkcli.predict.objects import find_objects
from darkcli.predict.outputs import run_feed
from darkcli.predict.thresholds import Thresholds
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array
from darkcli.tools.evaluate.scoring import Scoring, protocol_of

T = TypeVar("T")
Errors = dict[int, InputError]  # by place in the split


class ModelFailed(DarkcliError):
    """One of the models failed on a picture that could be read."""

    place: int  # among the models


def detect_all(
    models: Sequence[Runnable], split: Split, scoring: Scoring
) -> tuple[list[Found], Errors]:
    """The detections of each of the models or predictors, which `matching.match` can judge.

    They count their pictures without those that failed.
    """
    collectors = [Collector() for _ in models]

    def keep(each: list[Found]) -> None:
        for collector, found in zip(collectors, each):
            collector.add(found)

    answer = partial(_detect, scoring._replace(workers=Workers()))  # an executor cannot be sent
    errors = run_all(models, split, scoring, answer, keep)
    return [collector.found() for collector in collectors], errors


def _detect(scoring: Scoring, predictor: Predictor, feed: Feed) -> Found:
    protocol = protocol_of(scoring.metric, predictor.network.dialect)
    if protocol.stretches_bytes:
        feed = replace(feed, stretches_bytes=True)
    nms = protocol.nms if scoring.nms is None else scoring.nms
    search = Search(Thresholds(protocol.floor), nms, None, scoring.tile, scoring.agnostic_nms)
    found = find_objects(predictor, feed, search, nms_in_pixels=protocol.in_pixels)
    return found._replace(box=clipped(found.box)) if protocol.in_pixels else found


def classify_all(
    models: Sequence[Runnable], split: Split, scoring: Scoring
) -> tuple[list[Array], Errors]:
    """For each model, a row for each picture that did not fail, with its likeliest classes."""
    rows: list[list[Array]] = []
    errors = run_all(models, split, scoring, partial(_likeliest, scoring.top), rows.append)
    answers = np.array(rows, np.int32).reshape(-1, len(models), scoring.top)
    return list(answers.swapaxes(0, 1)), errors


def _likeliest(top: int, predictor: Predictor, feed: Feed) -> Array:
    tree = predictor.tree
    inner = [parent for parent in tree.parents if parent >= 0] if tree else []
    (output,) = run_feed(predictor, feed)[0].values()
    scores = class_scores(predictor, output).copy()
    scores[inner] = 0  # in every fork, `classifier valid` answers only with a tree's leaves
    return np.argsort(-scores, kind="stable")[:top].astype(np.int32)


def run_all(
    models: Sequence[Runnable],
    split: Split,
    scoring: Scoring,
    answer: Callable[[Predictor, Feed], T],
    keep: Callable[[list[T]], None],
) -> Errors:
    """`keep` the models' answers for each picture. One that cannot be read is passed over."""
    errors = {}
    title = PurePath(_file_of(models[0])).name
    work = partial(_run_one, answer, scoring.fit)
    batch = run_batch(models, work, [picture.path for picture in split.pictures], scoring.workers)
    with ExitStack() as stack, closing(batch):
        for model in models:
            stack.enter_context(model.predictor().remembering({}))
        for place, (_, result) in enumerate(zip(tracked(split.pictures, title), batch)):
            try:
                keep(result.get())
            except InputError as error:
                # A copy, since the error's traceback holds on to the picture.
                errors[place] = InputError(error.message, hint=error.hint, file=error.file)
    return errors


def _run_one(answer: Callable[[Predictor, Feed], T], fit: str | None, *arguments: Any) -> list[T]:
    """To leave out a picture that a network fails on would flatter it, so that stops the run."""
    *models, picture = arguments
    feeds: dict[Shape, Feed] = {}
    answers = []
    for place, model in enumerate(models):
        predictor = model.predictor()
        feed = _feed_for(predictor, picture, fit, feeds)
        try:
            answers.append(answer(predictor, feed))
        except DarkcliError as error:
            message = f"on {feed.name}, {error.message}"
            failure = ModelFailed(message, hint=error.hint, file=_file_of(model))
            failure.place = place
            raise failure from None
    return answers


def _feed_for(
    predictor: Predictor, picture: Source, fit: str | None, feeds: dict[Shape, Feed]
) -> Feed:
    """The models share the decoded picture, and those of one size the resized one too."""
    network, shape = predictor.network, predictor.network.input_shape
    if shape not in feeds:
        if alike := next((feed for feed in feeds.values() if feed.shape.c == shape.c), None):
            feeds[shape] = replace(alike, shape=shape)
        else:
            limit = predictor.settings.max_memory
            feeds[shape] = read_feed(picture, network, fit, max_memory=limit)
    return feeds[shape]


def _file_of(model: Runnable) -> PathLike:
    return (isinstance(model, Model) and model.path) or model.predictor().network.file
