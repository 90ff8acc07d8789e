"""The objects in one input, found in the whole of it or in tiles."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.common.arguments import check_number
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.purpose import require_detector
from darkcli.media.feed import Feed
from darkcli.media.sources import Source
from darkcli.predict.boxes import in_pixels
from darkcli.predict.classes import Classes, find_classes
from darkcli.predict.detect import detections_in
from darkcli.predict.outputs import blaming, run_feed
from darkcli.predict.records import Detection
from darkcli.predict.tiles import check_tile, find_in_tiles
from darkcli.project.companions import name_of
from darkcli.runtime.loader import Loader
from darkcli.runtime.runner import Runner


class Search(NamedTuple):
    """What to look for. All of it has been checked."""

    thresh: float
    nms: float
    classes: list[int] | None
    tile: int | None


def detector(loader: Loader, thresh: float, nms: float) -> Runner:
    """The runner of a model that is about to find boxes with these settings."""
    require_detector(loader.network)
    check_number("thresh", thresh, 1)
    check_number("nms", nms, 1)
    return loader.runner()


def search_for(
    loader: Loader, thresh: float, nms: float, classes: Classes, tile: int | None
) -> Search:
    check_tile(tile)
    detector(loader, thresh, nms)
    return Search(thresh, nms, find_classes(loader.network, loader.files.names, classes), tile)


def detect_source(
    search: Search, fit: str | None, layout: str | None, bgr: bool, loader: Loader, picture: Source
) -> list[Detection]:
    """With its first four arguments bound, this is the work of a `Task`."""
    feed = loader.feed(picture, fit, layout, bgr)
    return objects_in(loader.runner(), feed, loader.files.names, search)


def objects_in(runner: Runner, feed: Feed, names: Names, search: Search) -> list[Detection]:
    thresh, nms, classes, tile = search
    with blaming(feed):
        if tile is None:
            return detections_in(runner, *run_feed(runner, feed), names, thresh, nms, classes)
        class_ids, boxes, scores = find_in_tiles(runner, feed, tile, thresh, nms, classes)
    columns = class_ids, scores, in_pixels(boxes, feed.originals.shape[1:3]), boxes
    return [
        Detection(c, name_of(names, c), score, tuple(xyxy), tuple(xywhn))
        for c, score, xyxy, xywhn in zip(*(column.tolist() for column in columns))
    ]
