"""Non-maximum suppression, class by class, with Darknet's measures of overlap."""

from __future__ import annotations

import numpy as np

from darkcli.predict.boxes import overlap
from darkcli.tensor import Array

_BLOCK = 1 << 16  # pairs of boxes compared at a time


def _rivals(boxes: Array, thresh: float, penalty: float | None) -> list[int]:
    """For each box, the set of boxes that it overlaps too much, as the bits of an integer.

    The boxes come in order of area, and each is compared only with those a little larger.
    """
    columns = np.ascontiguousarray(boxes.T)
    bits = np.zeros((len(boxes), len(boxes) // 8 + 1), np.uint8)
    area = columns[2] * columns[3]
    ends = np.searchsorted(area, area / (0.999 * thresh), "right")  # IoU <= smaller / larger
    band = max(1, min(_BLOCK // len(boxes) * 4, 128))
    for start in range(0, len(boxes), band):
        part = columns[:, start : start + band]
        others = columns[:, start : max(ends[start : start + band].max(), start + 1)]
        i, j = np.nonzero(overlap(part[:, :, None], others[:, None], None) > thresh)
        if penalty is not None:  # it only lowers the overlap, so few pairs need it
            close = overlap(part[:, i], others[:, j], penalty) > thresh
            i, j = i[close], j[close]
        i, j = i + start, j + start
        for a, b in ((i, j), (j, i)):
            np.bitwise_or.at(bits, (a, b >> 3), (1 << (b & 7)).astype(np.uint8))
    return [int.from_bytes(row, "little") for row in bits]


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
        by_area = np.argsort(boxes[used, 2] * boxes[used, 3])
        rivals, place = _rivals(boxes[used[by_area]], nms, penalty), np.argsort(by_area)[place]
    winners, kept = [0] * scores.shape[1], []
    for i, (b, c) in enumerate(zip(place.tolist(), cls.tolist())):
        if not winners[c] & rivals[b]:
            winners[c] |= 1 << b
            kept.append(i)
    return box[kept], cls[kept]
