"""Detection, as `darknet detector test` does it.

A network's outputs become `Candidates`, which have a score for every class. NMS leaves `Found`,
which tiles and scoring work on too. Only for users does `as_detections` make objects of those.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darkcli.common.machine import require_memory
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import Found, in_pixels, on_picture
from darkcli.predict.decoding import Candidates, already_decoded, decode, decoding_bytes
from darkcli.predict.nms import nms_bytes, suppress
from darkcli.predict.records import Detection, DetectionList
from darkcli.predict.thresholds import Thresholds, above
from darkcli.project.names import name_of
from darkcli.runtime.predictor import Outputs, Predictor
from darkcli.tensor import Array

_DETECTION_BYTES = 800  # of one, while they are being made


class Search(NamedTuple):
    """What to look for. All of it has been checked.

    With `agnostic` NMS, all classes compete first. Only the winners are then held against `classes`
    and their own thresholds, so that neither changes what class an object is taken for.
    """

    thresholds: Thresholds
    nms: float
    classes: Sequence[int] | None = None
    tile: int | None = None
    agnostic: bool = False

    @property
    def thresh(self) -> float:
        """No score at or under it is wanted, whatever its class."""
        return self.thresholds.lowest

    def wanted(self, found: Found) -> Found:
        """Of the survivors of NMS."""
        kept = above(found, self.thresholds)
        if self.classes is not None:
            kept &= np.isin(found.class_id, self.classes)
        return found.take(kept)


def find_candidates(
    predictor: Predictor, outputs: Outputs, placed: Placement, thresh: float | None
) -> Candidates:
    """Decode a detector's heads into boxes relative to the original picture."""
    if heads := predictor.raw_heads:
        needed = decoding_bytes(heads.network, outputs, thresh)
        require_room(predictor, outputs, needed, "decoding its boxes")
        found = decode(heads.network, outputs, heads.trees, thresh)
    else:
        found = already_decoded(outputs, thresh)
    return found._replace(boxes=on_picture(found.boxes, placed))


def survivors(
    predictor: Predictor,
    outputs: Outputs,
    found: Candidates,
    thresh: float,
    nms: float,
    agnostic: bool = False,
) -> tuple[Array, Array]:
    """The box and the class of each score that is left after the last head's kind of NMS.

    If it is `agnostic`, each box has only its best class, and suppresses boxes of any class.
    """
    if agnostic:
        best = found._replace(scores=found.scores.max(axis=1, keepdims=True))
        box, _ = survivors(predictor, outputs, best, thresh, nms)
        return box, found.scores[box].argmax(axis=1)
    passing = int(np.count_nonzero(found.scores > thresh))
    needed = sum(part.nbytes for part in found) + nms_bytes(found.scores, passing)
    require_room(predictor, outputs, needed, f"NMS of {passing:,} scores")
    return suppress(found.boxes, found.scores, thresh, nms, predictor.network.nms_penalty)


def keep_only(candidates: Candidates, search: Search) -> None:
    """Zero the scores of the classes that are not wanted, unless they have a say in NMS."""
    if (classes := search.classes) is not None and not search.agnostic:
        candidates.scores[:, ~np.isin(np.arange(candidates.scores.shape[1]), classes)] = 0


def found_in_outputs(
    predictor: Predictor,
    outputs: Outputs,
    placed: Placement,
    search: Search,
    nms_in_pixels: bool = False,
) -> Found:
    """Best first. `nms_in_pixels` changes the distances that the DIoU kinds of NMS measure."""
    candidates = compared = find_candidates(predictor, outputs, placed, search.thresh)
    keep_only(candidates, search)
    if nms_in_pixels:
        height, width = placed.original
        with np.errstate(all="ignore"):
            pixels = candidates.boxes * np.array([width, height, width, height], np.float32)
        compared = candidates._replace(boxes=pixels)
    kept = survivors(predictor, outputs, compared, search.thresh, search.nms, search.agnostic)
    return search.wanted(candidates.chosen(*kept))


def as_detections(predictor: Predictor, found: Found, picture: Pair, names: Names) -> DetectionList:
    """`picture` is its height and width."""
    count = len(found.score)
    require_room(predictor, {}, _DETECTION_BYTES * count, f"listing {count:,} detections")
    columns = found.class_id, found.score, in_pixels(found.box, picture), found.box
    return DetectionList(
        Detection(c, name_of(names, c), score, tuple(xyxy), tuple(xywhn))
        for c, score, xyxy, xywhn in zip(*(column.tolist() for column in columns))
    )


def require_room(
    predictor: Predictor, outputs: Outputs, needed: int, what: str, cure: str = ""
) -> None:
    limit = predictor.settings.max_memory
    if limit is not None:  # what the machine has free leaves these out already
        needed += predictor.weights_bytes + sum(output.nbytes for output in outputs.values())
    require_memory(needed, limit, what, cure=cure or f"use a higher {option('thresh')}")
