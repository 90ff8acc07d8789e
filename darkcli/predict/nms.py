"""Non-maximum suppression, class by class, with Darknet's measures of overlap."""

from __future__ import annotations

import numpy as np

from darkcli.kernels import Array

_BLOCK = 1 << 16  # pairs of boxes compared at a time


def overlap(a: Array, b: Array, penalty: float | None) -> Array:
    """IoU of boxes given as (x, y, w, h) along the first axis; the other axes broadcast.

    With a `penalty`, less (squared distance of centres / squared enclosing diagonal) ** penalty.
    """
    (low_a, high_a), (low_b, high_b) = ((v[:2] - v[2:] / 2, v[:2] + v[2:] / 2) for v in (a, b))
    sides = np.minimum(high_a, high_b)
    sides -= np.maximum(low_a, low_b)
    np.maximum(sides, 0, out=sides)
    common = sides[0] * sides[1]
    union = a[2] * a[3] + b[2] * b[3] - common
    iou: Array = np.divide(common, union, out=np.zeros_like(common), where=union != 0)
    if penalty is not None:
        diagonal = np.square(np.maximum(high_a, high_b) - np.minimum(low_a, low_b)).sum(axis=0)
        distance = np.square(a[:2] - b[:2]).sum(axis=0)
        iou -= np.where(diagonal == 0, 0, (distance / diagonal) ** penalty)
    return iou


def _rivals(boxes: Array, thresh: float, penalty: float | None) -> list[int]:
    """For each box, the set of boxes that it overlaps too much, as the bits of an integer."""
    columns, sets = np.ascontiguousarray(boxes.T), []
    band = max(1, _BLOCK // len(boxes))
    for start in range(0, len(boxes), band):
        part = columns[:, start : start + band]
        close = overlap(part[:, :, None], columns[:, None], None) > thresh
        if penalty is not None:  # it only lowers the overlap, so few pairs need it
            i, j = np.nonzero(close)
            close[i, j] = overlap(part[:, i], columns[:, j], penalty) > thresh
        sets += [int.from_bytes(row, "little") for row in np.packbits(close, 1, "little")]
    return sets


def suppress(
    boxes: Array, scores: Array, thresh: float, nms: float, penalty: float | None
) -> tuple[Array, Array]:
    """The box and the class of each score above `thresh` that survives, best first.

    Boxes are compared once, however many classes they have. An `nms` of 0 keeps everything.
    """
    box, cls = np.nonzero(scores > thresh)
    order = np.argsort(-scores[box, cls], kind="stable")
    box, cls = box[order], cls[order]
    if not nms or not len(box):
        return box, cls
    used, place = np.unique(box, return_inverse=True)
    with np.errstate(all="ignore"):
        rivals = _rivals(boxes[used], nms, penalty)
    winners, kept = [0] * scores.shape[1], []
    for i, (b, c) in enumerate(zip(place.tolist(), cls.tolist())):
        if not winners[c] & rivals[b]:
            winners[c] |= 1 << b
            kept.append(i)
    return box[kept], cls[kept]
