"""KITTI's labels: a text file for each picture, with a name and 14 numbers for each object."""

from __future__ import annotations

import re

from darkcli.common.text import read_lines
from darkcli.common.wording import plural
from darkcli.dataset.annotations import Annotation, Shape, label_name, video_tracks
from darkcli.dataset.classes import LabelError, at
from darkcli.dataset.documents import number

_NUMBER = re.compile(r"[+-]?[0-9.][0-9.,e+-]*")


def read_kitti(path: str) -> Annotation:
    found = Annotation(path)
    for place, line in enumerate(read_lines(path, "a label file"), 1):
        if line and not line.startswith("#"):
            with at(path, place):
                found.shapes.append(_object(line.split(), place))
    return found


def _object(words: list[str], place: int) -> Shape:
    """A name may have blanks in it, and a score may follow the 15 columns."""
    if len(words) > 16 and words[0].isdigit() and not _NUMBER.fullmatch(words[2]):
        raise video_tracks("KITTI", "give the labels of its object benchmark, a file a picture")
    start = next((n for n, word in enumerate(words) if n and _NUMBER.fullmatch(word)), len(words))
    if len(words) - start not in (14, 15):
        count = plural(len(words) - start, "number")
        raise LabelError(f"the line has {count} after its name, and KITTI's have 14")
    name, numbers = label_name(" ".join(words[:start])), words[start:]
    corners = list(map(number, numbers[3:7], ("left", "top", "right", "bottom")))
    return Shape(None if name.lower() == "dontcare" else name, corners, place)
