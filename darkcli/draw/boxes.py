"""Pictures for people: an input as they know it, and detections drawn on it."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkcli.common.files import PathLike, writing
from darkcli.common.text import printable
from darkcli.errors import DarkcliError
from darkcli.predict.records import Detection
from darkcli.runtime.inputs.feed import Feed

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")


def picture_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        hint = f"end its name in one of {', '.join(FORMATS)}"
        raise DarkcliError("cannot tell what kind of picture to write", hint=hint, file=path)
    return FORMATS[suffix]


def save_picture(image: Image.Image, path: PathLike) -> None:
    kind = picture_format(path)
    with writing(path) as file:
        image.save(file, kind, quality=92)


def original_picture(feed: Feed) -> Image.Image:
    """The first sample at its own size, as RGB. Floats are taken to be 0..1."""
    pixels = feed.originals[0]
    if pixels.dtype != np.uint8:
        pixels = np.rint(255 * np.clip(np.nan_to_num(pixels), 0, 1)).astype(np.uint8)
    planes = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    return Image.fromarray(np.ascontiguousarray(planes)).convert("RGB")


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Light enough for black text. The golden angle keeps neighbouring classes apart, and
    three strengths part those to which it gives nearly the same hue.
    """
    strength = (0.7, 0.3, 1.0)[class_id // 13 % 3]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, strength, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def _font(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little but ASCII, so other letters need one of the system's."""
    if not text.isascii():
        for name in _WIDE_FONTS:
            with suppress(OSError):
                return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def draw_detections(image: Image.Image, detections: Sequence[Detection]) -> Image.Image:
    """A copy with labelled boxes. A label that would hide a better one moves down."""
    image = image.copy()
    pen, unit = ImageDraw.Draw(image), max(1.0, max(image.size) / 400)
    font = _font("".join(d.name or "" for d in detections), max(10, round(7.5 * unit)))
    boxes = [d for d in detections if np.isfinite(d.xyxy).all()]
    for found in reversed(boxes):
        (x1, x2), (y1, y2) = sorted(found.xyxy[::2]), sorted(found.xyxy[1::2])
        pen.rectangle((x1, y1, x2, y2), outline=class_colour(found.class_id), width=round(unit))
    height = font.getbbox("Ag")[3] + 2 * unit
    labels: list[tuple[tuple[float, float, float, float], str, int]] = []
    for found in boxes[:200]:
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
