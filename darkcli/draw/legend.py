"""What the colours mean, for the boxes that had no room for a label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from darkcli.draw.labels import Lettering, Mark
from darkcli.predict.boxes import covered
from darkcli.tensor import Array

BACKGROUND = (24, 24, 24)


def draw_legend(lettering: Lettering, marks: Sequence[Mark], drawn: Array) -> None:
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
