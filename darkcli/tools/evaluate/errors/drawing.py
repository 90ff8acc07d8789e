"""The pictures with their hits, false alarms and misses drawn on them."""

from __future__ import annotations

from collections import Counter

import numpy as np
from PIL import Image, ImageDraw

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.draw.boxes import draw_marks
from darkcli.draw.folders import DrawingFolder, draw_each
from darkcli.draw.labels import Mark, with_key
from darkcli.predict.boxes import in_pixels
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.errors.counts import class_name
from darkcli.tools.evaluate.errors.neighbours import find_neighbours
from darkcli.tools.evaluate.errors.verdicts import Kind, judge

# Blue, yellow and red of three lightnesses stay apart with every kind of colour blindness.
# Those that come first lie on top.
COLOURS = {
    "missed": (255, 235, 60),
    "false alarm": (215, 45, 0),
    "hit": (50, 160, 255),
    "ignored": (110, 110, 110),
}


def by_verdict(
    truth: Truth, found: Found, iou: float, thresh: float
) -> dict[str, tuple[Truth | Found, Array]]:
    """For each key of COLOURS, some boxes, and the rows of those that have that verdict."""
    kept = found.take(found.score > thresh)
    kept = kept.take(np.argsort(-kept.score, kind="stable"))
    verdicts = judge(truth, kept, find_neighbours(truth, kept, iou), iou)
    return {
        "missed": (truth, np.flatnonzero(verdicts.missed(truth))),
        "false alarm": (kept, np.flatnonzero(verdicts.false_alarm)),
        "hit": (kept, np.flatnonzero(verdicts.kind == Kind.HIT)),
        "ignored": (truth, np.flatnonzero(~truth.counted)),
    }


def draw_verdicts(
    split: Split,
    names: Names,
    truth: Truth,
    found: Found,
    folder: DrawingFolder,
    *,
    iou: float,
    thresh: float,
) -> None:
    """Every picture is drawn, with a key below it. A found object shows only its detection."""
    groups = by_verdict(truth, found, iou, thresh)
    places = {picture.path: place for place, picture in enumerate(split.pictures)}

    def draw(path: str, image: Image.Image) -> Image.Image:
        marks, counts = [], Counter[str]()
        for verdict, (boxes, rows) in groups.items():
            for row in rows[boxes.picture[rows] == places[path]].tolist():
                marks.append(_mark(boxes, row, names, verdict, image))
                counts[verdict] += 1
        shown = [verdict for verdict in COLOURS if counts[verdict] or verdict != "ignored"]
        key = [(f"{verdict} {counts[verdict]:,}", COLOURS[verdict]) for verdict in shown]
        _outline(image, marks)
        return with_key(draw_marks(image, marks), key)

    draw_each(list(places), folder, draw)


def _outline(image: Image.Image, marks: list[Mark]) -> None:
    """A dark edge around each miss, whose light colour would be lost on a light picture."""
    pen = ImageDraw.Draw(image)
    for mark in marks:
        if mark.colour == COLOURS["missed"]:
            x1, y1, x2, y2 = map(round, mark.xyxy)
            pen.rectangle((x1 - 1, y1 - 1, x2, y2), outline="black")


def _mark(boxes: Truth | Found, row: int, names: Names, verdict: str, image: Image.Image) -> Mark:
    x1, y1, x2, y2 = in_pixels(boxes.box[row], (image.height, image.width)).tolist()
    if verdict == "false alarm":  # it may be the very box of a hit, with another class
        gap = max(1, round(max(image.size) / 350))
        x1, y1, x2, y2 = x1 - gap, y1 - gap, x2 + gap, y2 + gap
    text = str(class_name(names, boxes.class_id[row]))[:40]
    if isinstance(boxes, Found):
        text += f" {boxes.score[row]:.2f}"
    return Mark((x1, y1, x2, y2), text, COLOURS[verdict], "")
