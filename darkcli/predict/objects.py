"""The objects in one input, found in the whole of it or in tiles."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.darknet.cfg.sidecars import Names
from darkcli.media.feed import Feed
from darkcli.predict.boxes import in_pixels
from darkcli.predict.detect import detections_in
from darkcli.predict.outputs import blaming, run_feed
from darkcli.predict.records import Detection
from darkcli.predict.tiles import find_in_tiles
from darkcli.project.names import name_of
from darkcli.runtime.predictor import Predictor


class Search(NamedTuple):
    """What to look for. All of it has been checked."""

    thresh: float
    nms: float
    classes: list[int] | None
    tile: int | None


def objects_in(predictor: Predictor, feed: Feed, names: Names, search: Search) -> list[Detection]:
    thresh, nms, classes, tile = search
    with blaming(feed):
        if tile is None:
            return detections_in(predictor, *run_feed(predictor, feed), names, thresh, nms, classes)
        class_ids, boxes, scores = find_in_tiles(predictor, feed, tile, thresh, nms, classes)
    columns = class_ids, scores, in_pixels(boxes, feed.originals.shape[1:3]), boxes
    return [
        Detection(c, name_of(names, c), score, tuple(xyxy), tuple(xywhn))
        for c, score, xyxy, xywhn in zip(*(column.tolist() for column in columns))
    ]
