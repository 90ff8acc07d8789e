"""One label file, as the rules see it."""

from __future__ import annotations

from enum import Enum, auto
from functools import cached_property
from math import isfinite

from darkcli.common.text import encoding_of
from darkcli.darknet.dialects import PJ
from darkcli.darknet.findings import Finding
from darkcli.dataset.classes import Classes
from darkcli.tools.check.labelled.list_file import Expectations
from darkcli.tools.check.labelled.scanning import Box, LineFault, line_fault, scan

PJREDDIE_SMALLEST = 0.001
# How far a box may cross the edge through rounding. Darknet's own script for VOC shifts by a pixel.
_SLACK, _SLACK_PIXELS = 0.005, 1.5


class Flaw(Enum):
    """Of a box's four numbers. A box has only the first of these that applies."""

    PIXELS = auto()
    NO_SIZE = auto()
    OUTSIDE = auto()
    OVER_THE_EDGE = auto()
    TINY = auto()


class LabelFile:
    """`picture` is the width and height of its picture, if that could be read."""

    prefixes = ("A",)

    def __init__(
        self, data: bytes, expected: Expectations, training: bool, picture: tuple[int, int] | None
    ) -> None:
        self.expected, self.training, self.picture = expected, training, picture
        self.data = data.rstrip(b"\0\x1a")  # Darknet stops at them, and the file has ended anyway
        self.boxes, self._odd_lines, self.garbled = scan(self.data)
        self._slack = max(_SLACK, _SLACK_PIXELS / max(min(picture), 1)) if picture else 2 * _SLACK
        self._smallest = self._smallest_kept()
        self._flaws = [(flaw, box) for box in self.boxes if (flaw := self._flaw(box))]

    def having(self, flaw: Flaw) -> list[Box]:
        return [box for found, box in self._flaws if found is flaw]

    def source(self, line: int | None) -> str:
        return self._lines[line - 1][:300].decode(errors="replace") if line else ""

    @cached_property
    def _is_wide(self) -> bool:
        return b"\0" in self.data and bool(encoding_of(self.data).wide)

    @cached_property
    def _lines(self) -> list[bytes]:
        data = encoding_of(self.data).decode(self.data).encode() if self._is_wide else self.data
        return data.splitlines()

    @cached_property
    def line_faults(self) -> list[tuple[int, LineFault]]:
        """With their lines."""
        if not self._odd_lines:
            return []
        if self._is_wide:
            fault = LineFault("the file is UTF-16 or binary", "save it as UTF-8 without a BOM")
            return [(1, fault)]
        classes = Classes(self.expected.names)
        return [(line, line_fault(self._lines[line - 1], classes)) for line in self._odd_lines]

    @cached_property
    def meant(self) -> int:
        """How many boxes the file was meant to hold."""
        if not self.line_faults:
            return len(self.boxes)
        words = [len(line.split()) for line in self._lines]
        odd = dict(self.line_faults)
        return sum(
            odd[line].boxes if line in odd else (count + 4) // 5
            for line, count in enumerate(words, 1)
        )

    @property
    def misread(self) -> int:
        """How many of those Darknet does not read."""
        return max(self.meant - len(self.boxes), 0)

    @property
    def max_boxes(self) -> int:
        default = 90 if self.expected.fork is PJ else 200
        return default if self.expected.max_boxes is None else self.expected.max_boxes

    @property
    def surplus(self) -> int:
        return max(len(self.boxes) - self.max_boxes, 0) if self.training else 0

    def lost_to(self, code: str, finding: Finding) -> int:
        """How many boxes a rule's finding costs, where that is not just the one on its line."""
        if code == "A001" and finding.line == self.line_faults[0][0]:
            return self.misread
        return self.surplus if code == "A108" else 0

    def network_pixels(self) -> tuple[float, float] | None:
        """The size of the picture in the network's input."""
        size = self.expected.size
        if size and self.picture and self.expected.letterbox and min(self.picture):
            scale = min(size[0] / self.picture[0], size[1] / self.picture[1])
            return self.picture[0] * scale, self.picture[1] * scale
        return size

    def _smallest_kept(self) -> tuple[float, float]:
        if not self.training:
            return 0, 0
        if self.expected.fork is PJ:
            return PJREDDIE_SMALLEST, PJREDDIE_SMALLEST
        size = self.network_pixels()
        return (1 / size[0], 1 / size[1]) if size else (0, 0)

    def _flaw(self, box: Box) -> Flaw | None:
        _, _, x, y, w, h = box
        if not isfinite(x + y + w + h):
            return Flaw.OUTSIDE
        if sum(value >= 2 for value in (x, y, w, h)) >= 2:
            return Flaw.PIXELS
        if w <= 0 or h <= 0:
            return Flaw.NO_SIZE
        if x == y == 0 or is_outside(box):
            return Flaw.OUTSIDE
        if max(abs(x - 0.5) + w / 2, abs(y - 0.5) + h / 2) > 0.5 + self._slack:
            return Flaw.OVER_THE_EDGE
        return Flaw.TINY if w < self._smallest[0] or h < self._smallest[1] else None


def is_outside(box: Box) -> bool:
    """Whether no part of it is in the picture."""
    return abs(box.x - 0.5) - box.w / 2 >= 0.5 or abs(box.y - 0.5) - box.h / 2 >= 0.5
