"""Detection, as `darknet detector test` does it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from darkcli.common.machine import require_memory
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import in_pixels, on_picture
from darkcli.predict.decoding import Candidates, already_decoded, decode, decoding_bytes
from darkcli.predict.nms import nms_bytes, suppress
from darkcli.predict.records import Detection
from darkcli.project.names import name_of
from darkcli.runtime.predictor import Outputs, Predictor
from darkcli.tensor import Array

_DETECTION_BYTES = 800  # of one, while they are being made


def _require_room(predictor: Predictor, outputs: Outputs, needed: int, what: str) -> None:
    limit = predictor.settings.max_memory
    if limit is not None:  # what the machine has free leaves these out already
        needed += predictor.weights_bytes + sum(output.nbytes for output in outputs.values())
    require_memory(needed, limit, what, cure=f"use a higher {option('thresh')}")


def find_candidates(
    predictor: Predictor, outputs: Outputs, placed: Placement, thresh: float | None
) -> Candidates:
    """Decode a detector's heads into boxes relative to the original picture."""
    if heads := predictor.raw_heads:
        needed = decoding_bytes(heads.network, outputs, thresh)
        _require_room(predictor, outputs, needed, "decoding its boxes")
        found = decode(heads.network, outputs, heads.trees, thresh)
    else:
        found = already_decoded(outputs, thresh)
    return found._replace(boxes=on_picture(found.boxes, placed))


def survivors(
    predictor: Predictor, outputs: Outputs, found: Candidates, thresh: float, nms: float
) -> tuple[Array, Array]:
    """The box and the class of each score that is left after the last head's kind of NMS."""
    passing = int(np.count_nonzero(found.scores > thresh))
    needed = sum(part.nbytes for part in found) + nms_bytes(found.scores, passing)
    _require_room(predictor, outputs, needed, f"NMS of {passing:,} scores")
    return suppress(found.boxes, found.scores, thresh, nms, predictor.network.nms_penalty)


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
    predictor: Predictor,
    outputs: Outputs,
    placed: Placement,
    names: Names,
    thresh: float,
    nms: float,
    classes: Sequence[int] | None = None,
) -> list[Detection]:
    """One detection for each box and class, best first."""
    found = find_candidates(predictor, outputs, placed, thresh)
    if classes is not None:
        found.scores[:, ~np.isin(np.arange(found.scores.shape[1]), classes)] = 0
    box, cls = survivors(predictor, outputs, found, thresh, nms)
    needed = sum(part.nbytes for part in found) + _DETECTION_BYTES * len(box)
    _require_room(predictor, outputs, needed, f"listing {len(box):,} detections")
    return select(found, placed, names, box, cls)
