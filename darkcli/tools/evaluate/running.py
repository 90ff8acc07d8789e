"""Running a model over labelled pictures, as Darknet's commands for scoring do."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TypeVar

import numpy as np

from darkcli.batch import run_batch
from darkcli.common.progress import tracked
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, InputError
from darkcli.media.feed import Feed
from darkcli.media.sources import Source
from darkcli.model.base import Model
from darkcli.predict.boxes import to_centres, to_corners
from darkcli.predict.classify import class_scores
from darkcli.predict.detect import find_candidates, survivors
from darkcli.predict.outputs import run_feed
from darkcli.predict.tiles import find_in_tiles
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found
from darkcli.tools.evaluate.scoring import PROTOCOLS, Protocol, Scoring

T = TypeVar("T")
Errors = dict[int, InputError]  # by place in the split


def detect_all(model: Model, split: Split, scoring: Scoring) -> tuple[Found, Errors]:
    """The detections count their pictures without those that failed."""
    # Arrays for each picture, joined at the end, would leave as much memory again in the heap.
    columns = class_ids, boxes, scores = bytearray(), bytearray(), bytearray()
    counts = []

    def keep(own: tuple[Array, Array, Array]) -> None:
        for column, values, kind in zip(columns, own, (np.int32, np.float32, np.float32)):
            column.extend(values.astype(kind).tobytes())
        counts.append(len(own[0]))

    answer = partial(_detect, PROTOCOLS[scoring.metric], scoring.tile)
    errors = _run_all(model, split, scoring, answer, keep)
    found = Found(
        np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        np.frombuffer(class_ids, np.int32),
        np.frombuffer(boxes, np.float32).reshape(-1, 4),
        np.frombuffer(scores, np.float32),
    )
    return found, errors


def _detect(
    protocol: Protocol, tile: int | None, predictor: Predictor, feed: Feed
) -> tuple[Array, Array, Array]:
    if tile is not None and max(feed.originals.shape[1:3]) > tile:
        cls, boxes, scores = find_in_tiles(predictor, feed, tile, protocol.floor, protocol.nms)
    else:
        cls, boxes, scores = _in_the_whole(protocol, predictor, feed)
    if protocol.in_pixels:
        boxes = to_centres(np.clip(np.nan_to_num(to_corners(boxes)), 0, 1))
    return cls, boxes, scores


def _in_the_whole(
    protocol: Protocol, predictor: Predictor, feed: Feed
) -> tuple[Array, Array, Array]:
    outputs, placed = run_feed(predictor, feed)
    found = compared = find_candidates(predictor, outputs, placed, protocol.floor)
    if protocol.in_pixels:  # which changes the distances that the DIoU kinds of NMS measure
        height, width = placed.original
        with np.errstate(all="ignore"):
            pixels = found.boxes * np.array([width, height, width, height], np.float32)
        compared = found._replace(boxes=pixels)
    box, cls = survivors(predictor, outputs, compared, protocol.floor, protocol.nms)
    return cls, found.boxes[box], found.scores[box, cls]


def classify_all(model: Model, split: Split, scoring: Scoring) -> tuple[Array, Errors]:
    """A row for each picture that did not fail, with its likeliest classes, the best first."""
    rows: list[Array] = []
    errors = _run_all(model, split, scoring, partial(_likeliest, scoring.top), rows.append)
    return np.array(rows, np.int32).reshape(-1, scoring.top), errors


def _likeliest(top: int, predictor: Predictor, feed: Feed) -> Array:
    tree = predictor.tree
    inner = [parent for parent in tree.parents if parent >= 0] if tree else []
    (output,) = run_feed(predictor, feed)[0].values()
    scores = class_scores(predictor, output).copy()
    scores[inner] = 0  # in every fork, `classifier valid` answers only with a tree's leaves
    return np.argsort(-scores, kind="stable")[:top].astype(np.int32)


def _run_all(
    model: Model,
    split: Split,
    scoring: Scoring,
    answer: Callable[[Predictor, Feed], T],
    keep: Callable[[T], None],
) -> Errors:
    """A picture that cannot be read is passed over."""
    errors = {}
    title = model.path.name if model.path else model.network.file
    work = partial(_run_one, answer, scoring.fit)
    batch = run_batch([model], work, [picture.path for picture in split.pictures], scoring.workers)
    with model.predictor().remembering({}), closing(batch):
        for place, (_, result) in enumerate(zip(tracked(split.pictures, title), batch)):
            try:
                keep(result.get())
            except InputError as error:
                # A copy, since the error's traceback holds on to the picture.
                errors[place] = InputError(error.message, hint=error.hint, file=error.file)
    return errors


def _run_one(
    answer: Callable[[Predictor, Feed], T], fit: str | None, model: Model, picture: Source
) -> T:
    """To leave out a picture that the network fails on would flatter it, so that stops the run."""
    feed = model.feed(picture, fit)
    try:
        return answer(model.predictor(), feed)
    except DarkcliError as error:
        message = f"on {feed.name}, {error.message}"
        raise DarkcliError(message, hint=error.hint, file=model.path) from None
