"""What the colours mean, on a strip below a picture, where it hides nothing."""

from __future__ import annotations

from collections.abc import Sequence

from PIL import Image

from darkcli.draw.labels import Colour, Lettering
from darkcli.draw.legend import BACKGROUND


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
