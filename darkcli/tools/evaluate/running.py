"""Running a model over labelled pictures, as Darknet's commands for scoring do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from darkcli.common.progress import tracked
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, InputError
from darkcli.predict.boxes import to_centres, to_corners
from darkcli.predict.classify import class_scores
from darkcli.predict.detect import find_candidates, survivors
from darkcli.predict.outputs import run_feed
from darkcli.runtime.inputs.fitting import Placement
from darkcli.runtime.loader import Loader
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found
from darkcli.tools.evaluate.scoring import PROTOCOLS, Protocol, Scoring

T = TypeVar("T")
Outputs = Mapping[int, Array]
Errors = dict[int, InputError]  # by place in the split


def detect_all(loader: Loader, split: Split, scoring: Scoring) -> tuple[Found, Errors]:
    """The detections count their pictures without those that failed."""
    runner, protocol = loader.runner(), PROTOCOLS[scoring.metric]
    # Arrays for each picture, joined at the end, would leave as much memory again in the heap.
    columns = class_ids, boxes, scores = bytearray(), bytearray(), bytearray()

    def keep(outputs: Outputs, placed: Placement) -> int:
        own = _detect(runner, outputs, placed, protocol)
        for column, values, kind in zip(columns, own, (np.int32, np.float32, np.float32)):
            column.extend(values.astype(kind).tobytes())
        return len(own[0])

    counts, errors = _run_all(loader, split, scoring, keep)
    found = Found(
        np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        np.frombuffer(class_ids, np.int32),
        np.frombuffer(boxes, np.float32).reshape(-1, 4),
        np.frombuffer(scores, np.float32),
    )
    return found, errors


def _detect(
    runner: Runner, outputs: Outputs, placed: Placement, protocol: Protocol
) -> tuple[Array, Array, Array]:
    found = compared = find_candidates(runner, outputs, placed, protocol.floor)
    if protocol.in_pixels:  # which changes the distances that the DIoU kinds of NMS measure
        height, width = placed.original
        with np.errstate(all="ignore"):
            pixels = found.boxes * np.array([width, height, width, height], np.float32)
        compared = found._replace(boxes=pixels)
    box, cls = survivors(runner, outputs, compared, protocol.floor, protocol.nms)
    boxes = found.boxes[box]
    if protocol.in_pixels:
        boxes = to_centres(np.clip(np.nan_to_num(to_corners(boxes)), 0, 1))
    return cls.astype(np.int32), boxes, found.scores[box, cls].astype(np.float32)


def classify_all(loader: Loader, split: Split, scoring: Scoring) -> tuple[Array, Errors]:
    """A row for each picture that did not fail, with its likeliest classes, the best first."""
    runner = loader.runner()
    tree = runner.program.trees.get(runner.outputs[0])
    inner = [parent for parent in tree.parents if parent >= 0] if tree else []

    def best(outputs: Outputs, _: Placement) -> Array:
        scores = class_scores(runner, outputs[runner.outputs[0]]).copy()
        scores[inner] = 0  # in every fork, `classifier valid` answers only with a tree's leaves
        return np.argsort(-scores, kind="stable")[: scoring.top].astype(np.int32)

    rows, errors = _run_all(loader, split, scoring, best)
    return np.array(rows, np.int32).reshape(-1, scoring.top), errors


def _run_all(
    loader: Loader,
    split: Split,
    scoring: Scoring,
    answer: Callable[[Outputs, Placement], T],
) -> tuple[list[T], Errors]:
    """A picture that cannot be read is passed over. One that the network fails on is the model's
    fault, and to leave it out would flatter the model, so that is an error.
    """
    runner, answers, errors = loader.runner(), [], {}
    title = loader.path.name if loader.path else loader.network.document.file
    with _fresh_state(runner):
        for place, picture in enumerate(tracked(split.pictures, title)):
            try:
                feed = loader.feed(picture.path, scoring.fit)
            except InputError as error:
                # A copy, since the error's traceback holds on to the picture.
                errors[place] = InputError(error.message, hint=error.hint, file=error.file)
                continue
            try:
                answers.append(answer(*run_feed(runner, feed)))
            except DarkcliError as error:
                message = f"on {picture.path}, {error.message}"
                raise DarkcliError(message, hint=error.hint, file=loader.path) from None
    return answers, errors


@contextmanager
def _fresh_state(runner: Runner) -> Iterator[None]:
    """A recurrent network starts from nothing, and afterwards remembers what it did before."""
    before, runner.memory = runner.memory, {}
    try:
        yield
    finally:
        runner.memory = before
