"""Non-maximum suppression, class by class, with Darknet's measures of overlap."""

from __future__ import annotations

import numpy as np

from darkcli.predict.boxes import overlap
from darkcli.predict.rivals import PAIRS, Rivals
from darkcli.tensor import Array

FEW = 512  # boxes, up to which comparing each with all is quicker than a search
_BAND = 64  # of those, that are compared with the rest at a time
_BATCH = 4096  # scores that are looked at together
_REMEMBERED = 32  # rivals for each box, on average, that are kept for its other classes


def nms_bytes(scores: Array, passing: int) -> int:
    """The most that `suppress` takes, if so many of the scores are above its threshold."""
    boxes, classes = min(passing, len(scores)), int(scores.shape[1])
    pairs = min(PAIRS, boxes**2)
    return scores.size + 64 * passing + (400 + 8 * _REMEMBERED + classes) * boxes + 150 * pairs


def suppress(
    boxes: Array, scores: Array, thresh: float, nms: float, penalty: float | None
) -> tuple[Array, Array]:
    """The box and the class of each score above `thresh` that survives, best first.

    A score survives unless a better survivor of its class is in a box that overlaps its own by
    more than `nms`. An `nms` of 0 keeps everything.
    """
    box, cls = np.divmod(np.flatnonzero(scores > thresh), scores.shape[1])
    order = np.argsort(-scores[box, cls], kind="stable")
    box, cls = box[order], cls[order]
    if not nms or len(box) < 2:
        return box, cls
    used = np.zeros(len(boxes), bool)
    used[box] = True
    place, boxes = (np.cumsum(used) - 1)[box], boxes[used]
    with np.errstate(all="ignore"):
        if len(boxes) <= FEW:
            kept = _among_few(_rival_bits(boxes, nms, penalty), place, cls)
        else:
            kept = _among_many(Rivals(boxes, nms, penalty), place, cls)
    return box[kept], cls[kept]


def _rival_bits(boxes: Array, nms: float, penalty: float | None) -> list[int]:
    """For each box, the set of boxes that it overlaps too much, as the bits of an integer."""
    columns, close = np.ascontiguousarray(boxes.T), np.zeros((len(boxes), len(boxes)), bool)
    for start in range(0, len(boxes), _BAND):
        part, rest = columns[:, start : start + _BAND], columns[:, start:]
        found = overlap(part[:, :, None], rest[:, None], None) > nms
        if penalty is not None:  # it only lowers the overlap, so few pairs need it
            i, j = np.divmod(np.flatnonzero(found), found.shape[1])
            found[i, j] = overlap(part.take(i, axis=1), rest.take(j, axis=1), penalty) > nms
        close[start : start + _BAND, start:] = found
    rows = np.packbits(close | close.T, axis=1, bitorder="little")
    return [int.from_bytes(row, "little") for row in rows]


def _among_few(rivals: list[int], box: Array, cls: Array) -> Array:
    """The places of the scores that survive."""
    winners, kept = [0] * (cls.max() + 1), []
    for i, (b, c) in enumerate(zip(box.tolist(), cls.tolist())):
        if not winners[c] & rivals[b]:
            winners[c] |= 1 << b
            kept.append(i)
    return np.array(kept)


def _among_many(rivals: Rivals, box: Array, cls: Array) -> Array:
    """The same. Rivals are sought only for boxes that are unbeaten, so a crowd costs little."""
    beaten, kept = np.zeros((cls.max() + 1, box.max() + 1), bool), np.zeros(len(box), bool)
    by_class, is_known = list(beaten), np.zeros(beaten.shape[1], bool)
    known: dict[int, Array] = {}
    remembered, ahead = 0, _BATCH
    for start in range(0, len(box), _BATCH):
        end = start + _BATCH
        waiting = start + np.flatnonzero(~beaten[cls[start:end], box[start:end]])
        for i, b, c in zip(waiting.tolist(), box[waiting].tolist(), cls[waiting].tolist()):
            if by_class[c][b]:
                continue
            if b not in known:
                if remembered > _REMEMBERED * len(is_known):
                    known, is_known[:], remembered = {}, False, 0
                coming = box[i:end][~(beaten[cls[i:end], box[i:end]] | is_known[box[i:end]])]
                asked = list(dict.fromkeys(coming[:ahead].tolist()))
                found = rivals.of(np.array(asked))
                known.update(zip(asked, found))
                is_known[asked[: len(found)]] = True
                remembered += sum(map(len, found))
                ahead = len(found) if len(found) < len(asked) else min(2 * ahead, _BATCH)
            kept[i] = True
            by_class[c][known[b]] = True
    return np.flatnonzero(kept)
