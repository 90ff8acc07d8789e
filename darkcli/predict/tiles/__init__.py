"""Detection in a large picture: in overlapping tiles, and in the whole for large objects.

`layout` says where to look, `finding` runs the network there, `grouping` finds the boxes that
show the same object, and `merging` makes one box and one score of each group.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from darkcli.common.arguments import check_whole
from darkcli.common.machine import require_memory
from darkcli.common.wording import option
from darkcli.darknet.shape import Pair
from darkcli.errors import DarkcliError, InputError, note
from darkcli.media.feed import Feed
from darkcli.predict.boxes import in_fractions
from darkcli.predict.decoding import Candidates
from darkcli.predict.detect import survivors
from darkcli.predict.tiles.finding import TileBoxes, look, plain_boxes
from darkcli.predict.tiles.layout import MOST_TILES, SMALLEST, Layout, count_tiles, tile_for
from darkcli.predict.tiles.merging import merge
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array

_MANY_TILES = 1000  # from which the wait is explained
_MERGING_BYTES = 400  # for each box of each tile
_LISTING_BYTES = 800  # for each box that is returned, while it becomes a Detection


def check_tile(tile: int | None) -> None:
    check_whole("tile", tile, SMALLEST, optional=True)


def find_in_tiles(
    predictor: Predictor,
    feed: Feed,
    tile: int,
    thresh: float,
    nms: float,
    classes: Sequence[int] | None = None,
) -> tuple[Array, Array, Array]:
    """Class ids, boxes as centre and size in fractions of the picture, and scores; best first.

    A picture that fits in one tile is simply run. With an `nms` of 0 nothing is merged, and every
    box of every tile is returned.
    """
    if predictor.recurrent:
        message = f"{option('tile')} is not for a recurrent network"
        raise DarkcliError(message, hint="each tile would remember the one before; leave it out")
    picture: Pair = feed.originals.shape[1], feed.originals.shape[2]
    if max(picture) <= tile:
        return plain_boxes(predictor, feed, thresh, nms, classes)
    if feed.fit == "crop":
        message = f"{option('fit', 'crop')} would hide parts of the picture from {option('tile')}"
        raise DarkcliError(message, hint="stretch or letterbox it")
    _check_count(feed, picture, tile)

    layout, parts, count = Layout(picture, tile), [], 0
    for window in layout.windows:
        parts.append(look(predictor, feed, window, thresh, nms, classes))
        count += len(parts[-1].score)
        _require_room(predictor, _MERGING_BYTES * count, f"merging {count:,} boxes of tiles")
    if nms:
        class_ids, corners, scores = merge(layout, parts, thresh)
    else:
        class_ids, corners, scores, _ = TileBoxes.joined(parts)
    boxes = in_fractions(corners, picture).astype(np.float32)
    kept = _best_first(predictor, class_ids, boxes, scores, thresh, nms)
    _require_room(predictor, _LISTING_BYTES * len(kept), f"listing {len(kept):,} detections")
    return class_ids[kept], boxes[kept], scores[kept]


def _check_count(feed: Feed, picture: Pair, tile: int) -> None:
    count = count_tiles(picture, tile)
    facts = f"{option('tile', tile)} cuts {picture[1]}x{picture[0]} pixels into {count:,} tiles"
    if count > MOST_TILES:
        hint = f"use {option('tile', tile_for(picture, MOST_TILES))} or more"
        raise InputError(f"{facts}, and {MOST_TILES:,} is the limit", hint=hint, file=feed.name)
    if count >= _MANY_TILES:
        note(f"{facts}, and each is a run of the network", topic="many tiles")


def _require_room(predictor: Predictor, needed: int, what: str) -> None:
    limit = predictor.settings.max_memory
    if limit is not None:  # what the machine has free leaves them out already
        needed += predictor.weights_bytes
    cure = f"use a larger {option('tile')} or a higher {option('thresh')}"
    require_memory(needed, limit, what, cure=cure)


def _best_first(
    predictor: Predictor, class_ids: Array, boxes: Array, scores: Array, thresh: float, nms: float
) -> Array:
    """The rows that survive NMS. One class at a time needs no table of boxes by classes."""
    kept = np.zeros(len(scores), bool)
    for class_id in np.unique(class_ids):
        rows = np.flatnonzero(class_ids == class_id)
        own = Candidates(np.empty((len(rows), 0)), boxes[rows], scores[rows], scores[rows, None])
        kept[rows[survivors(predictor, {}, own, thresh, nms)[0]]] = True
    rows = np.flatnonzero(kept)
    return rows[np.argsort(-scores[rows], kind="stable")]
