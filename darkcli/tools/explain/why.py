"""Why a class was or was not detected, anywhere or at one point: its best boxes and their fate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from numbers import Real
from typing import NamedTuple

import numpy as np

from darkcli.common.arguments import as_list, wrong
from darkcli.common.files import PathLike
from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.shape import Pair
from darkcli.errors import DarkcliError
from darkcli.media.fitting import Placement
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.predict.boxes import in_pixels, overlap, to_centres
from darkcli.predict.classes import find_class
from darkcli.predict.decoding import Candidates, class_probability, decode
from darkcli.predict.detect import Search, find_candidates, survivors
from darkcli.predict.outputs import blaming, run_feed
from darkcli.predict.records import NMS, THRESH, Prediction
from darkcli.predict.thresholds import Thresh
from darkcli.project.names import name_of
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array

Point = tuple[float, float]

_TWIN = 0.7  # the IoU over which a box that NMS removed is surely of the same object
_SAME = 0.5  # the IoU over which two boxes are taken to be of one object
_NOTHING = 0.01  # a score that is no sign of an object


SHOWN = {"kept": 10, "nms": 5, "threshold": 5}  # the most boxes that are listed with each verdict


@dataclass(kw_only=True)
class BoxOrigin(Record):
    head: int
    anchor: int  # the number by which `mask=` knows it
    cell: Pair


@dataclass(kw_only=True)
class Candidate(BoxOrigin):
    confidence: float
    objectness: float
    class_score: float
    xyxy: list[float]
    verdict: str  # kept, or what removed it: nms or threshold
    suppressed_by: int | None  # a place among the candidates
    overlap: float | None  # with that box
    best_class: Prediction
    # With agnostic NMS, the other class that removed it. That box is not among the candidates.
    lost_to: Prediction | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass
class Verdicts(Record):
    """How many of all boxes, or of those that cover the point, have each."""

    kept: int
    nms: int
    threshold: int


@dataclass
class AtPoint(Record):
    x: float
    y: float
    reason: str  # found; or why not: nms, other_class, objectness, threshold or no_box
    candidate: int | None  # the place of the box that shows it


@dataclass(kw_only=True)
class Why(Record):
    class_id: int
    name: str | None
    thresh: float  # of this class
    nms: float
    agnostic_nms: bool | None = field(default=None, metadata=ONLY_IF_SET)
    counts: Verdicts
    candidates: list[Candidate]  # best first
    at: AtPoint | None = field(default=None, metadata=ONLY_IF_SET)


def why(
    model: Model | PathLike,
    picture: Source,
    class_: str | int,
    *,
    thresh: Thresh = THRESH,
    nms: float = NMS,
    agnostic_nms: bool = False,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    at: Point | None = None,
) -> Why:
    """The best boxes of one class, by name or number, and what became of each.

    With `at`, which is x and y in pixels, only the boxes that cover that point.
    """
    at = check_point(at)
    model = as_darknet(model)
    search = model.search_for(thresh, nms, agnostic_nms=agnostic_nms)
    runner, names = model.runner(), model.names
    class_id = find_class(model.network, names, class_)
    feed = model.feed(picture, fit, layout, bgr, to_predict=True)
    with blaming(feed):
        outputs, placed = run_feed(runner, feed)
        return explain(runner, outputs, placed, names, class_id, search, at)


def box_origin(head: Head, origin: Sequence[int]) -> BoxOrigin:
    _, place, row, col = origin
    anchor = head.anchor_ids[place] if isinstance(head, AnchorHead) else place
    return BoxOrigin(head=head.index, anchor=anchor, cell=(row, col))


def explain(
    runner: Runner,
    outputs: Mapping[int, Array],
    placed: Placement,
    names: Names,
    class_id: int,
    search: Search,
    at: Point | None = None,
) -> Why:
    """`why`, for a caller that has the outputs of the heads already."""
    network, trees = runner.network, runner.program.trees
    heads, penalty = {head.index: head for head in network.heads}, network.heads[-1].overlap()
    found = find_candidates(runner, outputs, placed, None)
    scores = found.scores[:, class_id]
    thresh, nms = search.thresholds.of(class_id), search.nms
    is_object = _among(found, decode(network, outputs, trees, search.thresh))
    passes = is_object & (scores > thresh)
    rivals = np.arange(found.scores.shape[1]) if search.agnostic else np.array([class_id])
    own = found._replace(scores=np.where(is_object[:, None], found.scores[:, rivals], 0))
    left, places = survivors(runner, outputs, own, thresh, nms, search.agnostic)
    class_of = dict(zip(left.tolist(), rivals[places].tolist()))
    kept = left[rivals[places] == class_id]
    order = np.argsort(-scores, kind="stable")
    groups = {"kept": kept, "nms": order[passes[order] & ~np.isin(order, kept)]}
    groups["threshold"] = order[~passes[order]]
    around = surroundings(found.boxes, at, placed.original) if at else None
    if around:
        groups = {verdict: boxes[around.covering[boxes]] for verdict, boxes in groups.items()}
    counts = {verdict: len(boxes) for verdict, boxes in groups.items()}
    low = groups["threshold"]
    if around:
        low = low[around.centred[low]]
    groups["threshold"] = _elsewhere(found.boxes, low, groups["kept"], nms, penalty) if nms else low
    verdicts = {int(i): key for key, boxes in groups.items() for i in boxes[: SHOWN[key]]}
    reason, decisive = "", None
    if around:
        with np.errstate(all="ignore"):
            reason, decisive = decide(found, groups, around.centred, class_id, thresh)
    if decisive is not None:
        verdicts[decisive] = next((k for k in groups if decisive in groups[k]), "threshold")
    winners = {
        i: _winner(found.boxes, i, left, nms, penalty) for i in verdicts if verdicts[i] == "nms"
    }
    verdicts |= {winner: "kept" for winner, _ in winners.values() if class_of[winner] == class_id}
    listed = [i for i in order.tolist() if i in verdicts]

    def prediction(box: int, c: int) -> Prediction:
        return Prediction(c, name_of(names, c), float(found.scores[box, c]))

    def record(i: int) -> Candidate:
        origin, best = found.origins[i].tolist(), int(found.scores[i].argmax())
        head, (winner, common) = heads[origin[0]], winners.get(i, (None, None))
        tree, output = trees.get(head.index), outputs[head.index]
        lost_to = None
        if winner is not None and class_of[winner] != class_id:
            lost_to = prediction(winner, class_of[winner])
        return Candidate(
            **vars(box_origin(head, origin)),
            confidence=float(scores[i]),
            objectness=float(found.objectness[i]),
            class_score=class_probability(head, tree, output, origin, class_id),
            xyxy=in_pixels(found.boxes[i], placed.original).tolist(),
            verdict=verdicts[i],
            suppressed_by=None if winner is None or lost_to else listed.index(winner),
            overlap=common,
            best_class=prediction(i, best),
            lost_to=lost_to,
        )

    shown_by = None if decisive is None else listed.index(decisive)
    return Why(
        class_id=class_id,
        name=name_of(names, class_id),
        thresh=thresh,
        nms=nms,
        agnostic_nms=search.agnostic or None,
        counts=Verdicts(**counts),
        candidates=list(map(record, listed)),
        at=AtPoint(*at, reason, shown_by) if at else None,
    )


def _among(every: Candidates, some: Candidates) -> Array:
    """Which boxes are left once Darknet has held their objectness against the threshold."""
    left = set(map(tuple, some.origins.tolist()))
    return np.array([tuple(origin) in left for origin in every.origins.tolist()], bool)


def _overlaps(boxes: Array, one: int, others: Array, penalty: float | None) -> Array:
    with np.errstate(all="ignore"):
        return overlap(boxes[one][:, None], boxes[others].T, penalty)


def _winner(
    boxes: Array, loser: int, kept: Array, nms: float, penalty: float | None
) -> tuple[int, float]:
    """The best kept box that overlaps a suppressed one too much, and by how much."""
    if loser in kept:  # as another class
        return loser, 1.0
    common = _overlaps(boxes, loser, kept, penalty)
    first = int((common > nms).argmax())
    return int(kept[first]), float(common[first])


def _elsewhere(boxes: Array, low: Array, kept: Array, nms: float, penalty: float | None) -> Array:
    """The best of the `low` boxes that a lower threshold would add: the rest repeat better ones."""
    chosen = kept.tolist()
    for i in low.tolist():
        if not (_overlaps(boxes, i, np.array(chosen, int), penalty) > nms).any():
            chosen.append(i)
        if len(chosen) == len(kept) + SHOWN["threshold"]:
            break
    return np.array(chosen[len(kept) :], int)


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
    others = centred & (found.scores.max(axis=1) > max(thresh, _NOTHING))
    others &= found.scores[:, class_id] <= thresh
    if is_seen:  # then a box of another class has to be of the same object
        others &= overlap(found.boxes[low[0]][:, None], found.boxes.T, None) > _SAME
    if reason == "objectness" and others.any():
        return "other_class", int(np.where(others, found.scores.max(axis=1), 0).argmax())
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
