"""Detection in a large picture: in overlapping tiles, and in the whole for large objects.

`layout` says where to look, and this module runs the network there. `merging` finds the boxes that
show the same object, and makes one box and one score of each such group.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from darkcli.common.arguments import check_whole
from darkcli.common.wording import option
from darkcli.darknet.shape import Pair
from darkcli.errors import DarkcliError, InputError, note
from darkcli.media.feed import Feed
from darkcli.predict.boxes import Found, in_fractions, overlap, to_centres, to_corners
from darkcli.predict.decoding import Candidates
from darkcli.predict.detect import (
    Search,
    find_candidates,
    found_in_outputs,
    keep_only,
    require_room,
    survivors,
)
from darkcli.predict.outputs import run_feed
from darkcli.predict.tiles.layout import MOST_TILES, SMALLEST, Layout, count_tiles, tile_for
from darkcli.predict.tiles.merging import SAME, merge, same_class_pairs
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array

_MANY_TILES = 1000  # from which the wait is explained
_MERGING_BYTES = 400  # for each box of each tile
# Which scores have a say in other boxes must not depend on the threshold. If it did, `detect`
# would give other results than those from which `eval` chose that threshold.
_FLOOR = 0.005
_MOST_VOTERS = 4096  # in a tile. Only an untrained network has more scores above the floor


def check_tile(tile: int | None) -> None:
    check_whole("tile", tile, SMALLEST, optional=True)


def find_in_tiles(predictor: Predictor, feed: Feed, search: Search, tile: int) -> Found:
    """Best first. With an `nms` of 0 nothing is merged, and every box of every tile is returned."""
    if feed.fit == "crop":
        message = f"{option('fit', 'crop')} would hide parts of the picture from {option('tile')}"
        raise DarkcliError(message, hint="stretch or letterbox it")
    picture: Pair = feed.originals.shape[1], feed.originals.shape[2]
    _check_count(feed, picture, tile)

    layout, parts, votes, count = Layout(picture, tile), [], [], 0
    cure = f"use a larger {option('tile')} or a higher {option('thresh')}"
    for place, window in enumerate(layout.windows):
        seen, voting = _look(predictor, feed, window, search)
        seen.picture[:] = place
        parts.append(seen)
        votes.append(voting)
        count += len(voting)
        needed = _MERGING_BYTES * count
        require_room(predictor, {}, needed, f"merging {count:,} boxes of tiles", cure)
    seen = Found(*map(np.concatenate, zip(*parts)))
    if search.nms:
        seen = merge(layout, seen, np.concatenate(votes), search.thresh)
    boxes = in_fractions(seen.box, picture).astype(np.float32)
    return _after_nms(predictor, Found.in_one_picture(seen.class_id, boxes, seen.score), search)


def _check_count(feed: Feed, picture: Pair, tile: int) -> None:
    count = count_tiles(picture, tile)
    facts = f"{option('tile', tile)} cuts {picture[1]}x{picture[0]} pixels into {count:,} tiles"
    if count > MOST_TILES:
        hint = f"use {option('tile', tile_for(picture, MOST_TILES))} or more"
        raise InputError(f"{facts}, and {MOST_TILES:,} is the limit", hint=hint, file=feed.name)
    if count >= _MANY_TILES:
        note(f"{facts}, and each is a run of the network", topic="many tiles")


def _look(predictor: Predictor, feed: Feed, window: Array, search: Search) -> tuple[Found, Array]:
    """The boxes in one window, as corners in pixels, and which are strong enough to be merged.

    Unless `nms` is 0, they are clipped to the window, and some are under the threshold.
    """
    left, top, right, bottom = window.astype(int)
    part = replace(feed, originals=feed.originals[:, top:bottom, left:right])
    if search.nms:
        seen, votes = _steady_boxes(predictor, part, search)
    else:
        seen = found_in_outputs(predictor, *run_feed(predictor, part), search)
        seen, votes = seen._replace(box=to_corners(seen.box)), np.zeros(len(seen.score), bool)
    corner, size = window[:2], window[2:] - window[:2]
    seen = seen._replace(box=seen.box * np.tile(size, 2) + np.tile(corner, 2))
    if not search.nms:
        return seen, votes
    has_area = np.flatnonzero((seen.box[:, 2:] > seen.box[:, :2]).all(axis=1))
    return seen.take(has_area), votes[has_area]


def _steady_boxes(predictor: Predictor, feed: Feed, search: Search) -> tuple[Found, Array]:
    """Corners as fractions of the tile. A survivor of NMS becomes the mean of those that it beat.

    One anchor's box jitters with where the object lies on the grid of cells; the mean does less.
    """
    thresh, nms = search.thresh, search.nms
    outputs, placed = run_feed(predictor, feed)
    found = find_candidates(predictor, outputs, placed, min(thresh, _FLOOR))
    floor = _floor_of_voters(found.scores)
    keep_only(found, search)
    box, cls = survivors(predictor, outputs, found, min(thresh, floor), nms)
    corners = np.clip(np.nan_to_num(to_corners(found.boxes)), 0, 1)
    seen = Found.in_one_picture(cls, corners[box], found.scores[box, cls])
    votes = seen.score > floor

    voter, voter_class = np.nonzero(found.scores > floor)
    columns, winners = to_centres(corners).T, np.flatnonzero(votes)
    sums, totals = np.zeros((len(box), 4)), np.zeros(len(box))
    for i, j in same_class_pairs(cls[winners], voter_class):
        agree = overlap(columns[:, box[winners[i]]], columns[:, voter[j]], None) > max(nms, SAME)
        winner, row = winners[i[agree]], voter[j[agree]]
        weight = found.scores[row, cls[winner]].astype(float) ** 2
        np.add.at(sums, winner, weight[:, None] * corners[row])
        np.add.at(totals, winner, weight)
    voted = totals > 0
    seen.box[voted] = sums[voted] / totals[voted, None]
    return seen, votes


def _floor_of_voters(scores: Array) -> float:
    above = scores[scores > _FLOOR]
    if len(above) <= _MOST_VOTERS:
        return _FLOOR
    return float(np.partition(above, -_MOST_VOTERS - 1)[-_MOST_VOTERS - 1])


def _after_nms(predictor: Predictor, found: Found, search: Search) -> Found:
    """Best first. One class at a time needs no table of boxes by classes."""
    kept = np.zeros(len(found.score), bool)
    rivals = np.zeros_like(found.class_id) if search.agnostic else found.class_id
    for group in np.unique(rivals):
        rows = np.flatnonzero(rivals == group)
        scores = found.score[rows]
        own = Candidates(np.empty((len(rows), 0)), found.box[rows], scores, scores[:, None])
        kept[rows[survivors(predictor, {}, own, search.thresh, search.nms)[0]]] = True
    rows = np.flatnonzero(kept)
    return search.wanted(found.take(rows[np.argsort(-found.score[rows], kind="stable")]))
