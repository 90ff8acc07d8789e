"""Labels, each of which touches its box, grows with it, and hides no other label or object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from darkcli.common.text import printable
from darkcli.predict.boxes import covered
from darkcli.predict.records import Box
from darkcli.tensor import Array

Colour = tuple[int, int, int]
Rectangle = tuple[int, int, int, int]  # left, top, and the first column and row beyond it

MOST_LABELS = 300  # boxes for which a place is sought
_MOST_COVERED = 0.2  # of a box, by all labels together
_WIDEST = 4  # a label's width, in its box's longer sides
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")


class Mark(NamedTuple):
    """A box to draw."""

    xyxy: Box  # corners in pixels
    text: str  # its label; with none, only the legend explains it
    colour: Colour
    legend: str  # what the colour means. It is also the label where `text` is too long.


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


def draw_labels(lettering: Lettering, marks: Sequence[Mark], boxes: Array) -> dict[int, Rectangle]:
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
