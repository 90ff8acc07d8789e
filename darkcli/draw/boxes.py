"""Detections drawn on a picture."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkcli.common.arguments import as_list, wrong
from darkcli.common.text import printable
from darkcli.draw.colours import class_colour
from darkcli.draw.pictures import open_image
from darkcli.predict.records import Detection
from darkcli.runtime.inputs.sources import Source

_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")


def _font(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little but ASCII, so other letters need one of the system's."""
    if not text.isascii():
        for name in _WIDE_FONTS:
            with suppress(OSError):
                return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def draw_detections(
    picture: Source, detections: Iterable[Detection], *, bgr: bool = False, labels: bool = True
) -> Image.Image:
    """A new RGB image of the picture, with labelled boxes. `bgr` is for OpenCV's arrays."""
    found = as_list("detections", detections, "a list of Detection")
    if not all(isinstance(item, Detection) for item in found):
        raise wrong("detections", "a list of Detection", detections)
    return draw_boxes(open_image(picture, bgr), found, labels)


def draw_boxes(image: Image.Image, detections: Sequence[Detection], texts: bool) -> Image.Image:
    """Draws on the image itself. A label that would hide a better one moves down."""
    pen, unit = ImageDraw.Draw(image), max(1.0, max(image.size) / 400)
    font = _font("".join(d.name or "" for d in detections), max(10, round(7.5 * unit)))
    boxes = [d for d in detections if np.isfinite(d.xyxy).all()]
    for found in reversed(boxes):
        (x1, x2), (y1, y2) = sorted(found.xyxy[::2]), sorted(found.xyxy[1::2])
        pen.rectangle((x1, y1, x2, y2), outline=class_colour(found.class_id), width=round(unit))
    height = font.getbbox("Ag")[3] + 2 * unit
    labels: list[tuple[tuple[float, float, float, float], str, int]] = []
    for found in boxes[:200] if texts else []:
        text = f"{printable(found.name or str(found.class_id))[:40]} {found.confidence:.2f}"
        width = font.getlength(text) + 4 * unit
        left, top = max(0, min(found.xyxy[0], image.width - width)), max(0, found.xyxy[1] - height)
        for (x1, y1, x2, y2), _, _ in sorted(labels, key=lambda label: label[0][1]):
            if left < x2 and x1 < left + width and top < y2 and y1 < top + height:
                top = y2
        labels.append(((left, top, left + width, top + height), text, found.class_id))
    for box, text, class_id in labels:
        pen.rectangle(box, fill=class_colour(class_id))
        pen.text((box[0] + 2 * unit, box[1] + unit / 2), text, fill="black", font=font)
    return image
