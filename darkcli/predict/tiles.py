"""Detection in a large picture: in overlapping tiles, and in the whole for large objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import ceil

import numpy as np

from darkcli.common.arguments import check_whole
from darkcli.common.hints import option
from darkcli.errors import DarkcliError
from darkcli.predict.detect import find_candidates, survivors
from darkcli.predict.nms import suppress
from darkcli.predict.outputs import run_feed
from darkcli.runtime.inputs.feed import Feed
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array

SMALLEST = 32  # pixels, which is one cell of most heads
OVERLAP = 0.2  # of a tile, at least


def check_tile(tile: int | None) -> None:
    check_whole("tile", tile, SMALLEST, optional=True)


def find_in_tiles(
    runner: Runner,
    feed: Feed,
    tile: int,
    thresh: float,
    nms: float,
    classes: Sequence[int] | None = None,
) -> tuple[Array, Array, Array]:
    """Class ids, boxes as centre and size in fractions of the picture, and scores; best first."""
    if runner.recurrent:
        message = f"{option('tile')} is not for a recurrent network"
        raise DarkcliError(message, hint="each tile would remember the one before; leave it out")
    height, width = feed.originals.shape[1:3]
    parts = [_find(runner, feed, thresh, nms, classes)]
    if max(height, width) <= tile:
        return parts[0]
    for top, left in product(_starts(height, tile), _starts(width, tile)):
        pixels = feed.originals[:, top : top + tile, left : left + tile]
        cls, boxes, scores = _find(runner, replace(feed, originals=pixels), thresh, nms, classes)
        boxes = boxes * np.tile(pixels.shape[2:0:-1], 2) + [left, top, 0, 0]
        parts.append((cls, (boxes / [width, height, width, height]).astype(np.float32), scores))
    cls, boxes, scores = map(np.concatenate, zip(*parts))
    table = np.zeros((len(cls), cls.max(initial=0) + 1), np.float32)
    table[np.arange(len(cls)), cls] = scores
    kept, _ = suppress(boxes, table, thresh, nms, None)
    return cls[kept], boxes[kept], scores[kept]


def _starts(length: int, tile: int) -> list[int]:
    room = max(length - tile, 0)
    count = ceil(room / (tile * (1 - OVERLAP))) + 1
    return [round(start) for start in np.linspace(0, room, count)]


def _find(
    runner: Runner, feed: Feed, thresh: float, nms: float, classes: Sequence[int] | None
) -> tuple[Array, Array, Array]:
    outputs, placed = run_feed(runner, feed)
    found = find_candidates(runner, outputs, placed, thresh)
    if classes is not None:
        found.scores[:, ~np.isin(np.arange(found.scores.shape[1]), classes)] = 0
    box, cls = survivors(runner, outputs, found, thresh, nms)
    return cls, found.boxes[box], found.scores[box, cls]
