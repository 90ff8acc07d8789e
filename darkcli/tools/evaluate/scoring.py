"""The rules that a model is scored by, and the refusal of those that do not go together."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.batch import Workers
from darkcli.common.arguments import check_choice, check_number, check_whole, wrong
from darkcli.common.machine import require_packages
from darkcli.common.wording import option
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.dialects import ALEXEYAB, Dialect
from darkcli.darknet.network.purpose import (
    Signature,
    require_classifier,
    require_detector,
)
from darkcli.errors import DarkcliError, note
from darkcli.media.fitting import FITS
from darkcli.predict.records import THRESH
from darkcli.predict.thresholds import Thresh, Thresholds, read_thresholds
from darkcli.predict.tiles import check_tile
from darkcli.project.data_file import DataFile

MOST_POINTS = 10_001
_BY_ITSELF = Workers()


class Protocol(NamedTuple):
    """How one of Darknet's commands keeps boxes."""

    floor: float  # only scores above it
    nms: float
    in_pixels: bool  # NMS sees boxes in pixels, which are then clipped to the picture
    stretches_bytes: bool = False  # as for `Feed`


def protocol_of(metric: str, dialect: Dialect) -> Protocol:
    """That fork's `detector valid` for COCO's metric, or else its `detector map`."""
    if metric == "coco":
        return Protocol(dialect.valid_thresh, dialect.valid_nms, in_pixels=True)
    return Protocol(0.005, 0.45, in_pixels=False, stretches_bytes=dialect.map_stretches_bytes)


PROTOCOLS = {metric: protocol_of(metric, ALEXEYAB) for metric in ("darknet", "coco")}


class Scoring(NamedTuple):
    metric: str  # a key of PROTOCOLS, or top for a classifier
    fit: str | None  # None for stored results
    iou: float = 0.5
    points: int = 0
    thresholds: Thresholds = Thresholds(THRESH)
    thresh_given: bool = False  # whether the caller chose it
    floor: float = 0.0  # the lowest score that the model gives
    top: int = 1
    tile: int | None = None
    workers: Workers = _BY_ITSELF
    nms: float | None = None  # None for that of each model's protocol
    agnostic_nms: bool = False

    @property
    def thresh(self) -> float:
        """Of the classes that have none of their own."""
        return self.thresholds.rest

    def at(self, thresh: Thresh | None, names: Names) -> Scoring:
        """With the caller's thresholds, which can be read only once the classes are known."""
        if thresh is None:
            return self
        thresholds = read_thresholds(thresh, names, len(names))
        if thresholds.lowest < self.floor:
            kept = f"only scores above {self.floor} are kept"
            note(f"as in Darknet, {kept}, however low the threshold is")
        return self._replace(thresholds=thresholds, thresh_given=True)


def scoring_for(
    network: Signature | None,
    data: DataFile | None,
    *,
    metric: str | None,
    iou: float | None,
    points: int | None,
    thresh: Thresh | None,
    top: int | None,
    fit: str | None,
    draw: object,
    fixes: object = None,
    tile: int | None = None,
    nms: float | None = None,
    agnostic_nms: bool = False,
    workers: Workers = _BY_ITSELF,
) -> Scoring:
    """The caller's choices, with Darknet's for the rest. Without a network, results are stored.

    `thresh` is only refused here where it has no place; `Scoring.at` takes it.
    """
    check_choice("metric", metric, PROTOCOLS)
    check_choice("fit", fit, FITS)
    check_tile(tile)
    running = {"tile": tile, "nms": nms, "agnostic_nms": agnostic_nms or None}
    if network and not network.finds_boxes:
        require_classifier(network)
        given = {"metric": metric, "iou": iou, "points": points, "thresh": thresh, "draw": draw}
        refuse(
            "is for a detector, and this network is a classifier", **given, **running, fixes=fixes
        )
        top = _top(top, data, network.classes or 1)
        return Scoring("top", fit or usual_fit(network), top=top, workers=workers)

    refuse("is for a classifier", top=top)
    if metric == "coco":
        refuse(f"is fixed by {option('metric', 'coco')}", iou=iou, points=points)
        require_packages("coco", option("metric", "coco"))
    if network:
        require_detector(network)
    else:
        why = "is for running a model, and stored results need none"
        refuse(why, fit=fit, **running, jobs=workers.jobs, executor=workers.executor)
    metric = metric or "darknet"
    scoring = Scoring(
        metric,
        (fit or usual_fit(network, metric)) if network else None,
        iou=0.5 if iou is None else iou,
        points=0 if points is None else points,
        agnostic_nms=bool(agnostic_nms),
        tile=None if tile is None else int(tile),
        workers=workers,
    )
    check_number("iou", scoring.iou, 1)
    check_number("nms", 0 if nms is None else nms, 1)
    check_whole("points", scoring.points, 0)
    if scoring.iou == 1:
        raise wrong("iou", "under 1, since a hit overlaps by more than it", iou)
    if scoring.points == 1 or scoring.points > MOST_POINTS:
        raise wrong("points", f"0 for the whole curve, or from 2 to {MOST_POINTS:,}", points)
    floor = protocol_of(metric, network.dialect).floor if network else 0.0
    # NumPy's numbers would not go into JSON.
    return scoring._replace(
        iou=float(scoring.iou),
        points=int(scoring.points),
        nms=None if nms is None else float(nms),
        floor=floor,
    )


def usual_fit(network: Signature, metric: str = "darknet") -> str:
    """That of the fork's command for scoring, which may not be that of its command for predicting.

    hank-ai's `detector map` always stretches. `classifier valid` crops in every fork, and so does
    an exported classifier, unless it was exported with another fit than Darknet's.
    """
    if network.finds_boxes and protocol_of(metric, network.dialect).stretches_bytes:
        return "stretch"
    own = network.default_fit
    only_to_predict = own == "letterbox" and network.dialect.always_letterbox
    return "crop" if only_to_predict and not network.finds_boxes else own


def refuse(why: str, **options: object) -> None:
    """An error for the first of these options that is given."""
    for name, value in options.items():
        if value is not None:
            raise DarkcliError(f"{option(name)} {why}", hint="leave it out")


def _top(top: int | None, data: DataFile | None, classes: int) -> int:
    check_whole("top", top, 1, optional=True)
    if top is None and data:
        top = atoi(data.entries["top"].text or "") if "top" in data.entries else 1
    elif top is None:
        top = 5 if classes > 5 else 1
    return max(1, min(top, classes))
