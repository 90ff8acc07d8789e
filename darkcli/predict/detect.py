"""Detection, as `darknet detector test` does it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from darkcli.darknet.companions import Names, name_of
from darkcli.predict.boxes import in_pixels, on_picture
from darkcli.predict.decoding import Candidates, decode
from darkcli.predict.nms import suppress
from darkcli.predict.records import Detection
from darkcli.runtime.inputs.fitting import Placement
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array


def find_candidates(
    runner: Runner, outputs: Mapping[int, Array], placed: Placement, thresh: float | None
) -> Candidates:
    """Decode a detector's heads into boxes relative to the original picture."""
    found = decode(runner.network, outputs, runner.program.trees, thresh)
    return found._replace(boxes=on_picture(found.boxes, placed))


def select(
    found: Candidates, placed: Placement, names: Names, box: Array, cls: Array
) -> list[Detection]:
    boxes = found.boxes[box]
    columns = (cls, found.scores[box, cls], in_pixels(boxes, placed.original), boxes)
    return [
        Detection(c, name_of(names, c), score, tuple(xyxy), tuple(xywhn))
        for c, score, xyxy, xywhn in zip(*(column.tolist() for column in columns))
    ]


def detections_in(
    runner: Runner,
    outputs: Mapping[int, Array],
    placed: Placement,
    names: Names,
    thresh: float,
    nms: float,
    classes: Sequence[int] | None = None,
) -> list[Detection]:
    """One detection for each box and class, best first. NMS is of the last head's kind."""
    found = find_candidates(runner, outputs, placed, thresh)
    if classes is not None:
        found.scores[:, ~np.isin(np.arange(found.scores.shape[1]), classes)] = 0
    box, cls = suppress(found.boxes, found.scores, thresh, nms, runner.network.heads[-1].overlap())
    return select(found, placed, names, box, cls)
