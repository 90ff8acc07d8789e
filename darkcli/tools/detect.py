"""The objects in one picture, with all that is needed to store or pass them on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike
from darkcli.common.outputs import Outputs
from darkcli.common.records import ONLY_IF_SET
from darkcli.common.wording import option
from darkcli.darknet.about import AboutModel
from darkcli.draw.boxes import draw_marks, mark_of
from darkcli.draw.pictures import as_image, picture_bytes, picture_format
from darkcli.errors import DarkcliError
from darkcli.media.feed import AboutFrame, frame_and_time
from darkcli.media.sources import Source
from darkcli.model import as_darknet, as_model
from darkcli.model.base import Model
from darkcli.predict.classes import Classes, find_class
from darkcli.predict.detect import Search, as_detections, found_in_outputs
from darkcli.predict.objects import objects_in
from darkcli.predict.outputs import blaming, run_feed
from darkcli.predict.records import NMS, THRESH, Detection, DetectionList
from darkcli.predict.thresholds import Thresh
from darkcli.tensor import Array
from darkcli.tools.explain.why import Point, Why, check_point, explain


@dataclass(kw_only=True)
class Detections(AboutModel, AboutFrame):
    engine: str
    width: int
    height: int
    detections: list[Detection]
    why: Why | None = field(metadata=ONLY_IF_SET)

    @property
    def xyxy(self) -> Array:
        return DetectionList(self.detections).xyxy

    @property
    def confidence(self) -> Array:
        return DetectionList(self.detections).confidence

    @property
    def class_id(self) -> Array:
        return DetectionList(self.detections).class_id


Drawn = tuple[Detections, bytes | None]  # with the bytes of its drawing's file


def detect(
    model: Model | PathLike,
    picture: Source,
    *,
    thresh: Thresh = THRESH,
    nms: float = NMS,
    agnostic_nms: bool = False,
    classes: Classes = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    why: str | int | None = None,
    draw: PathLike | None = None,
    labels: bool = True,
    at: Point | None = None,
    tile: int | None = None,
    overwrite: bool = False,
) -> Detections:
    """`Model.detect`, with the picture's size and the model's files.

    `why` is a class to explain, and `at` the x and y in pixels of one object of it. `draw` is a
    file for the picture with its boxes, on which `labels=False` leaves out all text.
    """
    check_path("draw", draw, optional=True)
    model = as_model(model)
    if why is not None or tile:
        model = model.for_job(1 if why is None else 0, tile=tile)
    detecting = plan_detecting(
        model, thresh, nms, classes, tile, fit, layout, bgr, labels, why, at, agnostic_nms
    )
    outputs = Outputs([*model.paths(), picture], overwrite)
    outputs.claim(draw)
    result, drawing = detecting.run(model, picture, draw)
    if draw and drawing:
        outputs.write(draw, drawing)
    return result


class Detecting(NamedTuple):
    """What is the same for every picture of a run."""

    search: Search
    fit: str | None
    layout: str | None
    bgr: bool
    labels: bool
    why: int | None
    at: Point | None

    def run(self, model: Model, picture: Source, draw: PathLike | None) -> Drawn:
        """It does not write `draw`, since a worker may be on another machine."""
        kind = picture_format(draw) if draw else None
        predictor, names = model.predictor(), model.names
        feed = model.feed(picture, self.fit, self.layout, self.bgr, to_predict=True)
        reasons = drawing = None
        with blaming(feed):
            if self.why is None:
                found = objects_in(predictor, feed, names, self.search)
            else:
                outputs, placed = run_feed(predictor, feed)
                runner = as_darknet(model).runner()
                reasons = explain(runner, outputs, placed, names, self.why, self.search, self.at)
                kept = found_in_outputs(predictor, outputs, placed, self.search)
                found = as_detections(predictor, kept, placed.original, names)
            if kind:
                marks = list(map(mark_of, found))
                image = draw_marks(as_image(feed.originals[0]), marks, self.labels)
                drawing = picture_bytes(image, kind)
        height, width = feed.originals.shape[1:3]
        frame, time = frame_and_time(picture)
        result = Detections(
            input=feed.file,
            frame=frame,
            time=time,
            **model.about(),
            engine=model.engine,
            width=width,
            height=height,
            detections=found,
            why=reasons,
        )
        return result, drawing


def plan_detecting(
    model: Model,
    thresh: Thresh,
    nms: float,
    classes: Classes,
    tile: int | None,
    fit: str | None,
    layout: str | None = None,
    bgr: bool = False,
    labels: bool = True,
    why: str | int | None = None,
    at: Point | None = None,
    agnostic_nms: bool = False,
) -> Detecting:
    at = check_point(at)
    if at and why is None:
        raise DarkcliError("at= needs why=, the class to explain at that point")
    if why is not None and tile is not None:
        message = (
            f"{option('why')} explains one run of the network, and {option('tile')} makes many"
        )
        raise DarkcliError(message, hint="cut the place out of the picture, and ask about that")
    if why is not None:
        as_darknet(model, option("why"))
    search = model.search_for(thresh, nms, classes, tile, agnostic_nms)
    asked = None if why is None else find_class(model.network, model.names, why, "why")
    return Detecting(search, fit, layout, bgr, labels, asked, at)
