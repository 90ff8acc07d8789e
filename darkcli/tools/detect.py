"""The objects in one picture, with all that is needed to store or pass them on."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.arguments import (
    check_path,
)
from darkcli.common.files import (
    PathLike,
)
from darkcli.common.records import ONLY_IF_SET
from darkcli.darknet.about import AboutModel
from darkcli.draw.boxes import draw_marks, mark_of
from darkcli.draw.pictures import as_image, picture_format, save_picture
from darkcli.errors import DarkcliError
from darkcli.model import Model, detector, loader_of
from darkcli.predict.classes import Classes, find_class, find_classes
from darkcli.predict.detect import detections_in
from darkcli.predict.outputs import blaming, run_feed
from darkcli.predict.records import NMS, THRESH, Detection
from darkcli.runtime.inputs.feed import AboutInput
from darkcli.runtime.inputs.sources import Source
from darkcli.tools.explain.point import Point, check_point
from darkcli.tools.explain.why import Why, explain


@dataclass(kw_only=True)
class Detections(AboutModel, AboutInput):
    width: int
    height: int
    detections: list[Detection]
    why: Why | None = field(metadata=ONLY_IF_SET)


def detect(
    model: Model | PathLike,
    picture: Source,
    *,
    thresh: float = THRESH,
    nms: float = NMS,
    classes: Classes = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    why: str | int | None = None,
    draw: PathLike | None = None,
    labels: bool = True,
    at: Point | None = None,
) -> Detections:
    """`Model.detect`, with the picture's size and the model's files.

    `why` is a class to explain, and `at` the x and y in pixels of one object of it. `draw` is a
    file for the picture with its boxes, on which `labels=False` leaves out all text.
    """
    check_path("draw", draw, optional=True)
    at = check_point(at)
    if at and why is None:
        raise DarkcliError("at= needs why=, the class to explain at that point")
    loader = loader_of(model)
    runner, names = detector(loader, thresh, nms), loader.files.names
    chosen = find_classes(loader.network, names, classes)
    asked = None if why is None else find_class(loader.network, names, why, "why")
    if draw:
        picture_format(draw)
        loader.files.protect(draw, inputs=[picture])
    feed = loader.feed(picture, fit, layout, bgr)
    with blaming(feed):
        outputs, placed = run_feed(runner, feed)
        reasons = None
        if asked is not None:
            reasons = explain(runner, outputs, placed, names, asked, thresh, nms, at)
        found = detections_in(runner, outputs, placed, names, thresh, nms, chosen)
        if draw:
            marks = list(map(mark_of, found))
            save_picture(draw_marks(as_image(feed.originals[0]), marks, labels), draw)
    return Detections(
        input=feed.file,
        **loader.about(),
        width=placed.original[1],
        height=placed.original[0],
        detections=found,
        why=reasons,
    )
