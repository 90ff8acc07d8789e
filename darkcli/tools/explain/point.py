"""Which boxes are about one point of a picture, and which of them says why it was missed."""

from __future__ import annotations

from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import NamedTuple

import numpy as np

from darkcli.common.arguments import as_list, wrong
from darkcli.common.wording import option
from darkcli.darknet.shape import Pair
from darkcli.errors import DarkcliError
from darkcli.predict.boxes import in_pixels, overlap, to_centres
from darkcli.predict.decoding import Candidates
from darkcli.tensor import Array

Point = tuple[float, float]

_TWIN = 0.7  # the IoU over which a box that NMS removed is surely of the same object
_SAME = 0.5  # the IoU over which two boxes are taken to be of one object
_NOTHING = 0.01  # a score that is no sign of an object


class Surroundings(NamedTuple):
    """Masks of the boxes."""

    covering: Array
    centred: Array  # the point is in its middle half; if there is no such box, `covering`


def check_point(at: Point | None) -> Point | None:
    if at is None:
        return None
    wanted = "x and y in pixels"
    numbers = as_list("at", at, wanted)
    if len(numbers) != 2 or not all(isinstance(n, Real) and isfinite(n) for n in numbers):
        raise wrong("at", wanted, at)
    return float(numbers[0]), float(numbers[1])


def surroundings(boxes: Array, at: Point, picture: Pair) -> Surroundings:
    (x, y), (height, width) = at, picture
    if not (0 <= x < width and 0 <= y < height):
        hint = f"{option('at')} counts pixels from 0,0 at the top left, x first"
        raise DarkcliError(f"{x:g},{y:g} is outside the picture of {width}x{height}", hint=hint)
    seen = to_centres(in_pixels(boxes, picture))
    offset, size = np.abs(seen[:, :2] - at), seen[:, 2:]
    covering, centred = (np.asarray((offset <= size * part).all(axis=1)) for part in (0.5, 0.25))
    return Surroundings(covering, centred if centred.any() else covering)


def decide(
    found: Candidates, groups: Mapping[str, Array], centred: Array, class_id: int, thresh: float
) -> tuple[str, int | None]:
    """The reason, and the box that shows it. `groups` has the boxes at the point, by verdict.

    A box that is centred on the point counts for more than one that only covers it, since the
    missed object may stand in front of a larger one that was found.
    """
    kept, removed, low = (groups[key].tolist() for key in ("kept", "nms", "threshold"))
    if middle := [i for i in kept if centred[i]]:
        return "found", middle[0]
    for i in removed:
        twins = overlap(found.boxes[i][:, None], found.boxes[kept].T, None) > _TWIN
        if centred[i] and not twins.any():
            return "nms", i
    is_seen = bool(low) and found.scores[low[0], class_id] >= _NOTHING
    if (kept or removed) and not is_seen:
        return ("found", kept[0]) if kept else ("nms", removed[0])
    if not low:
        return "no_box", None
    reason = _reason(found, low[0], class_id, thresh)
    rivals = centred & (found.scores.max(axis=1) > max(thresh, _NOTHING))
    rivals &= found.scores[:, class_id] <= thresh
    if is_seen:  # then a box of another class has to be of the same object
        rivals &= overlap(found.boxes[low[0]][:, None], found.boxes.T, None) > _SAME
    if reason == "objectness" and rivals.any():
        return "other_class", int(np.where(rivals, found.scores.max(axis=1), 0).argmax())
    return reason, low[0]


def _reason(found: Candidates, box: int, class_id: int, thresh: float) -> str:
    """Of a box that the threshold removed."""
    scores, objectness = found.scores[box], found.objectness[box]
    score, best = scores[class_id], scores.max()
    if best > max(score, thresh):
        return "other_class"
    if score > thresh / 2:
        return "threshold"
    if objectness <= thresh:
        return "objectness"
    return "other_class" if best > score else "threshold"
