"""Boxes drawn on a picture, with labels where there is room and a legend for the rest."""

from __future__ import annotations

import colorsys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from math import ceil, sqrt
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkcli.common.arguments import as_list, wrong
from darkcli.common.text import printable
from darkcli.draw.pictures import open_image
from darkcli.media.sources import Source
from darkcli.predict.boxes import covered
from darkcli.predict.records import Box, Detection
from darkcli.tensor import Array

Colour = tuple[int, int, int]
Rectangle = tuple[int, int, int, int]  # left, top, and the first column and row beyond it

MOST_LABELS = 300  # boxes for which a place is sought
_MOST_COVERED = 0.2  # of a box, by all labels together
_WIDEST = 4  # a label's width, in its box's longer sides
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")

BACKGROUND = (24, 24, 24)


class Mark(NamedTuple):
    """A box to draw."""

    xyxy: Box  # corners in pixels
    text: str  # its label; with none, only the legend explains it
    colour: Colour
    legend: str  # what the colour means. It is also the label where `text` is too long.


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
        placed = _draw_labels(lettering, marks, boxes)
        if left_out := [mark for i, mark in enumerate(marks) if i not in placed and mark.legend]:
            _draw_legend(lettering, left_out, np.array([*boxes, *placed.values()]))
    return image


def class_colour(class_id: int) -> Colour:
    """Light enough for black text. The golden angle keeps neighbouring classes apart, and
    three strengths part those to which it gives nearly the same hue.
    """
    strength = (0.7, 0.3, 1.0)[class_id // 13 % 3]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, strength, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def _font(is_ascii: bool, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little but ASCII, so other letters need one of the system's."""
    if not is_ascii:
        for name in _WIDE_FONTS:
            with suppress(OSError):
                return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


class Lettering:
    """Lines of text on one picture, in sizes that can be read when all of it is on a screen."""

    def __init__(self, image: Image.Image, marks: Sequence[Mark]) -> None:
        self.pen, (self.width, self.height) = ImageDraw.Draw(image), image.size
        self.smallest = max(9, round(max(image.size) / 110))
        self.largest = max(10, round(max(image.size) / 36))
        is_ascii = all(mark.text.isascii() and mark.legend.isascii() for mark in marks)
        self._font = cache(partial(_font, is_ascii))

    def extent(self, text: str, size: int) -> tuple[int, int]:
        """Width and height, with a margin."""
        return ceil(self._font(size).getlength(printable(text)) + size / 2), ceil(1.25 * size)

    def write(self, text: str, size: int, left: int, top: int, background: Colour) -> None:
        width, height = self.extent(text, size)
        self.pen.rectangle((left, top, left + width - 1, top + height - 1), fill=background)
        ink = "black" if np.dot(background, (0.3, 0.6, 0.1)) > 115 else "white"
        start = left + round(size / 4), top + round(0.95 * size)
        self.pen.text(start, printable(text), fill=ink, font=self._font(size), anchor="ls")


def _draw_labels(lettering: Lettering, marks: Sequence[Mark], boxes: Array) -> dict[int, Rectangle]:
    """Returns where the labels lie, by the places in `marks` of those that got one."""
    placed: dict[int, Rectangle] = {}
    hidden = np.zeros(len(boxes))  # the fraction of each box that is under labels
    for i, mark in enumerate(marks[:MOST_LABELS]):
        box = tuple(boxes[i].tolist())
        choices = list(_choices(lettering, mark, box)) if mark.text else []
        if not choices:
            continue
        places = np.array([place for place, _, _ in choices])
        reach = np.concatenate([places[:, :2].min(axis=0), places[:, 2:].max(axis=0)])
        near = np.flatnonzero(covered(boxes, reach))
        taken = np.array(list(placed.values())).reshape(-1, 4)
        for area, (place, text, size) in zip(places, choices):
            after = hidden[near] + covered(boxes[near], area)
            if (after <= _MOST_COVERED).all() and not covered(taken, area).any():
                lettering.write(text, size, *place[:2], mark.colour)
                placed[i], hidden[near] = place, after
                break
    return placed


def _choices(
    lettering: Lettering, mark: Mark, box: Rectangle
) -> Iterator[tuple[Rectangle, str, int]]:
    """Each way to label a box within the picture, best first: the place, the text and its size."""
    x1, y1, x2, y2 = box
    area, longer = (x2 - x1) * (y2 - y1), max(x2 - x1, y2 - y1)
    fitting = min(max(round(sqrt(area) / 7), lettering.smallest), lettering.largest)
    sizes = dict.fromkeys([fitting, (fitting + lettering.smallest) // 2, lettering.smallest])
    for text in dict.fromkeys([mark.text, mark.legend or mark.text]):
        for size in sizes:
            width, height = lettering.extent(text, size)
            if width > min(_WIDEST * longer, lettering.width) or height > longer:
                continue
            lefts = [max(0, min(left, lettering.width - width)) for left in (x1, x2 - width)]
            inside = [y1, y2 - height] if width <= x2 - x1 and height < y2 - y1 else []
            for top in [y1 - height, *inside, y2]:
                if 0 <= top <= lettering.height - height:
                    for left in lefts:
                        yield (left, top, left + width, top + height), text, size


def _draw_legend(lettering: Lettering, marks: Sequence[Mark], drawn: Array) -> None:
    """The commonest entries first, at the edge of the picture where they hide least of `drawn`.

    It takes at most half of the height, and is left out where no line of it fits.
    """
    size = max(lettering.smallest, round(0.6 * lettering.largest))
    line = lettering.extent("", size)[1]
    counts = Counter((mark.legend, mark.colour) for mark in marks)
    entries = [entry for entry, _ in counts.most_common()]
    most = lettering.height // 2 // line
    if len(entries) > most > 1:
        entries[most - 1 :] = [(f"{len(entries) - most + 1} more", BACKGROUND)]
    entries = entries[:most]
    width = line + max((lettering.extent(text, size)[0] for text, _ in entries), default=0)
    if not entries or width > lettering.width:
        return
    height, inset = line * len(entries), line // 5
    left, top = _emptiest(lettering, width, height, drawn)
    lettering.pen.rectangle((left, top, left + width - 1, top + height - 1), fill=BACKGROUND)
    for row, (text, colour) in enumerate(entries):
        y = top + row * line
        swatch = left + inset, y + inset, left + line - inset - 1, y + line - inset - 1
        lettering.pen.rectangle(swatch, fill=colour)
        lettering.write(text, size, left + line, y, BACKGROUND)


def _emptiest(lettering: Lettering, width: int, height: int, drawn: Array) -> tuple[int, int]:
    right, bottom = lettering.width - width, lettering.height - height
    places = []
    for eighths in (0, 8, 1, 7, 2, 6, 3, 5, 4):  # corners first
        x, y = right * eighths // 8, bottom * eighths // 8
        places += [(x, 0), (x, bottom), (0, y), (right, y)]
    hidden = [covered(drawn, np.array([x, y, x + width, y + height])).sum() for x, y in places]
    return places[int(np.argmin(hidden))]


def with_key(image: Image.Image, entries: Sequence[tuple[str, Colour]]) -> Image.Image:
    """A taller image. Each text is written on its colour, and a narrow picture wraps them."""
    measure = Lettering(image, [])
    size = max(10, round(0.8 * measure.largest))
    gap, line = size // 3, measure.extent("", size)[1]
    left, top, right = gap, image.height + gap, image.width
    corners: list[tuple[int, int]] = []
    for text, _ in entries:
        width = measure.extent(text, size)[0]
        if corners and left + width > image.width:
            left, top = gap, top + line + gap
        corners.append((left, top))
        right = max(right, left + width)
        left += width + gap
    taller = Image.new("RGB", (right, top + line + gap), BACKGROUND)
    taller.paste(image)
    lettering = Lettering(taller, [])
    for (text, colour), corner in zip(entries, corners):
        lettering.write(text, size, *corner, colour)
    return taller
