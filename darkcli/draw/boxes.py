"""Boxes drawn on a picture, with labels where there is room and a legend for the rest."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image, ImageDraw

from darkcli.common.arguments import as_list, wrong
from darkcli.draw.labels import Colour, Lettering, Mark, draw_labels, draw_legend
from darkcli.draw.pictures import open_image
from darkcli.media.sources import Source
from darkcli.predict.records import Detection


@runtime_checkable
class _Result(Protocol):
    """What `darkcli.detect` returns."""

    @property
    def detections(self) -> Iterable[Detection]: ...


def draw_detections(
    picture: Source,
    detections: Iterable[Detection] | _Result,
    *,
    bgr: bool = False,
    labels: bool = True,
) -> Image.Image:
    """A new RGB image of the picture, with boxes. `bgr` is for OpenCV's arrays.

    `labels=False` leaves out all text.
    """
    if isinstance(detections, _Result):
        detections = detections.detections
    found = as_list("detections", detections, "a list of Detection")
    if not all(isinstance(item, Detection) for item in found):
        raise wrong("detections", "a list of Detection", detections)
    return draw_marks(open_image(picture, bgr), list(map(mark_of, found)), labels)


def mark_of(found: Detection) -> Mark:
    name = (found.name or str(found.class_id))[:40]
    return Mark(found.xyxy, f"{name} {found.confidence:.2f}", class_colour(found.class_id), name)


def draw_marks(image: Image.Image, marks: Sequence[Mark], labels: bool = True) -> Image.Image:
    """Draws on the RGB image itself. Earlier marks lie on top, and get their labels first."""
    corners = np.array([mark.xyxy for mark in marks], np.float64).reshape(-1, 2, 2)
    corners.sort(axis=1)
    on_picture = (corners[:, 0] <= image.size) & (corners[:, 1] >= 0)
    shown = np.flatnonzero(np.isfinite(corners).all(axis=(1, 2)) & on_picture.all(axis=1))
    marks = [marks[i] for i in shown.tolist()]
    # From here on, the second corner is the first pixel beyond a box.
    low = np.clip(np.rint(corners[shown, 0]), 0, np.subtract(image.size, 1))
    boxes = np.hstack([low, np.clip(np.rint(corners[shown, 1]), low + 1, image.size)]).astype(int)

    pen, boldest = ImageDraw.Draw(image), max(1, round(max(image.size) / 350))
    for mark, (x1, y1, x2, y2) in zip(reversed(marks), reversed(boxes.tolist())):
        width = max(1, min(boldest, min(x2 - x1, y2 - y1) // 12))
        pen.rectangle((x1, y1, x2 - 1, y2 - 1), outline=mark.colour, width=width)
    if labels and marks:
        lettering = Lettering(image, marks)
        placed = draw_labels(lettering, marks, boxes)
        if left_out := [mark for i, mark in enumerate(marks) if i not in placed and mark.legend]:
            draw_legend(lettering, left_out, np.array([*boxes, *placed.values()]))
    return image


def class_colour(class_id: int) -> Colour:
    """Light enough for black text. The golden angle keeps neighbouring classes apart, and
    three strengths part those to which it gives nearly the same hue.
    """
    strength = (0.7, 0.3, 1.0)[class_id // 13 % 3]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, strength, 1)
    return round(255 * red), round(255 * green), round(255 * blue)
