"""Of the readings that a port's outputs allow, the one that agrees best with the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import inf

import numpy as np

from darkcli.common.wording import either, listed, plural
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError, warn
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import to_corners
from darkcli.predict.decoding import decode
from darkcli.predict.records import THRESH
from darkcli.runtime.predictor import BOXES, CONFS, Outputs, Predictor
from darkcli.tools.agreement.differences import (
    Boxes,
    Cutoffs,
    box_difference,
    boxes_in,
    counted_from,
)
from darkcli.tools.agreement.heads import HeadsReading, head_readings
from darkcli.tools.agreement.pairing import pair_boxes
from darkcli.tools.agreement.readings import Reading, box_readings

_TIE = 1e-6  # between the losses of two readings
_TRIED = 4  # pictures with objects, on which the readings are tried
_HOPELESS = 0.9  # a drop under which no reading stands out
_CLEARLY = 1.25  # a rarer reading is taken if the commoner ones lose this many times as much
_SAME_SCORE = 0.02

Run = tuple[Outputs, Outputs, Placement]  # the model's and the port's, for one picture
PortReading = Reading | HeadsReading | str  # the last is the name of a classifier's output


def choose_reading(
    model: Predictor, port: Predictor, file: str | None, runs: Iterator[Run], cutoffs: Cutoffs
) -> tuple[PortReading, bool]:
    """From as few runs as that takes. Also whether the port lists only some of its boxes."""
    if not (first := next(runs, None)):
        return "", False
    ours, theirs, placed = first
    if not model.network.finds_boxes:
        size = next(iter(ours.values())).size
        if names := [name for name, array in theirs.items() if array.size == size]:
            return names[-1], False
        hint = "one output has to hold a score for each class"
        raise unreadable(file, theirs, f"{size} scores", hint)

    assert model.raw_heads
    classes, canvas = model.network.classes or 0, model.network.input_shape
    scores = _decoded(model, ours)[CONFS]
    bounded = bool(scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1)
    decoding = list(box_readings(theirs, canvas, classes, bounded))
    possible: list[Reading | HeadsReading] = [
        *head_readings(theirs, model.raw_heads.network),
        *decoding,
    ]
    what = f"boxes of {plural(classes, 'class', 'classes')}"
    without = either(shell="without --boxes", python="without boxes=True")
    by_layers = f"{without}, any graph is compared layer by layer"
    if not possible:
        hint = (
            "the graph has to give its heads, or decoded boxes with scores from 0 to 1: as N x 4 "
            f"and N x {classes}, as N x {5 + classes} or as N x {4 + classes}; {by_layers}"
        )
        raise unreadable(file, theirs, what, hint)

    seen = ((boxes_in(model, run[0], run[2]), run) for run in chain([first], runs))
    with_objects = (each for each in seen if np.any(each[0].found.score > counted_from(cutoffs)))
    tried = list(islice(with_objects, _TRIED))
    losses, weight = [0.0] * len(possible), 0.0
    # Even in an empty picture, a wrong reading gives itself away by what it finds.
    for boxes, run in tried or [(boxes_in(model, ours, placed), first)]:
        weight += box_difference(boxes, boxes, THRESH, cutoffs).weight
        for i, reading in enumerate(possible):
            try:
                found = port_boxes(reading, model, port, *run[1:])
            except ValueError:  # a list of detections had this shape only by chance
                losses[i] = inf
            else:
                losses[i] += box_difference(boxes, found, THRESH, cutoffs).loss
    if (least := min(losses)) > _HOPELESS * weight and tried:
        steady = [r for r, loss in zip(possible, losses) if loss < inf and isinstance(r, Reading)]
        if all(_only_scores_agree(model, steady, run) for _, run in tried):
            hint = (
                "its scores are the model's, but its boxes are not at the model's places: they "
                f"are still to be decoded, in an unknown form, or on a wrong grid; {by_layers}"
            )
            raise unreadable(file, theirs, what, hint)
        warn("under no reading of its outputs does the port find what the model finds")
    best = next(r for r, loss in zip(possible, losses) if loss <= _CLEARLY * least + _TIE)
    return best, isinstance(best, Reading) and len(best.boxes(theirs)) < len(scores)


def reading_text(reading: PortReading) -> str:
    return f"{reading} as a score for each class" if isinstance(reading, str) else str(reading)


def port_boxes(
    reading: Reading | HeadsReading,
    model: Predictor,
    port: Predictor,
    outputs: Outputs,
    placed: Placement,
) -> Boxes:
    """A ValueError if the shapes do not allow that reading."""
    if isinstance(reading, HeadsReading):
        assert model.raw_heads
        return boxes_in(model, reading.as_layers(outputs, model.raw_heads), placed)
    network = model.network
    return boxes_in(
        port, reading.decoded(outputs, network.input_shape, network.classes or 0), placed
    )


def _decoded(model: Predictor, outputs: Outputs) -> Outputs:
    assert model.raw_heads
    found = decode(model.raw_heads.network, outputs, model.raw_heads.trees, None)
    with np.errstate(all="ignore"):
        return {BOXES: to_corners(found.boxes)[:, None], CONFS: found.scores}


def _only_scores_agree(model: Predictor, readings: Sequence[Reading], run: Run) -> bool:
    """Then it is the form of the boxes that is not understood, and a verdict would be a guess."""
    ours, scores_agree = _decoded(model, run[0]), False
    for reading in readings:
        theirs = reading.decoded(run[1], model.network.input_shape, model.network.classes or 0)
        if pair_boxes(theirs, ours).are_near:
            return False
        best = theirs[CONFS].max(axis=0, initial=0) - ours[CONFS].max(axis=0)
        scores_agree |= bool(np.abs(best).max() < _SAME_SCORE and np.isfinite(theirs[BOXES]).any())
    return scores_agree


def unreadable(file: str | None, outputs: Outputs, what: str, hint: str) -> DarkcliError:
    held = [f"{name} ({dims(array.shape)})" for name, array in outputs.items()]
    message = f"its outputs cannot be read as {what}; it has {listed(held, limit=4) or 'no arrays'}"
    return DarkcliError(message, hint=hint, file=file)
