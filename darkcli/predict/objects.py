"""The objects in one input, found in the whole of it or in tiles."""

from __future__ import annotations

from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import DarkcliError
from darkcli.media.feed import Feed
from darkcli.predict.boxes import Found
from darkcli.predict.detect import Search, as_detections, found_in_outputs
from darkcli.predict.outputs import blaming, run_feed
from darkcli.predict.records import DetectionList
from darkcli.predict.tiles import find_in_tiles
from darkcli.runtime.predictor import Predictor


def find_objects(
    predictor: Predictor, feed: Feed, search: Search, nms_in_pixels: bool = False
) -> Found:
    """Best first. A picture that fits in one tile is simply run."""
    if search.tile and predictor.recurrent:
        message = f"{option('tile')} is not for a recurrent network"
        raise DarkcliError(message, hint="each tile would remember the one before; leave it out")
    if search.tile and max(feed.originals.shape[1:3]) > search.tile:
        return find_in_tiles(predictor, feed, search, search.tile)
    return found_in_outputs(predictor, *run_feed(predictor, feed), search, nms_in_pixels)


def objects_in(predictor: Predictor, feed: Feed, names: Names, search: Search) -> DetectionList:
    with blaming(feed):
        found = find_objects(predictor, feed, search)
        return as_detections(predictor, found, feed.originals.shape[1:3], names)
