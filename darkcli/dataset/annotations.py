"""What a labelling tool says of one picture. VOC, CVAT, LabelMe, Label Studio and KITTI all come
to this record, so that their classes and boxes are treated alike.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import cos, hypot, nan, radians, sin
from typing import NamedTuple

from darkcli.common.files import is_missing
from darkcli.darknet.cfg.sidecars import Names, one_line
from darkcli.dataset.classes import LabelError, at
from darkcli.dataset.documents import number
from darkcli.dataset.geometry import Canvas
from darkcli.dataset.records import Label, LabelledPicture

Point = tuple[float, float]
Corners = Sequence[float]  # left, top, right and bottom


class Shape(NamedTuple):
    name: str | None  # None for a region in which boxes of any class are ignored
    corners: Corners
    place: int | str  # a line, or words that lead to an entry of a JSON file
    difficult: bool = False


@dataclass
class Annotation:
    file: str
    picture: str = ""  # as the file names it
    size: tuple[float, float] = (0, 0)  # width and height, if the file states them
    shapes: list[Shape] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the kind of each mark that gives no box
    classes: Names = ()  # that the file declares, in order
    in_percent: bool = False  # or else the corners are pixels
    versions: int = 1  # how often the picture was labelled; the shapes are of one of those times

    def labelled(self, picture: str, class_of: Callable[[str], int], count: int) -> LabelledPicture:
        """A region to ignore becomes a crowd of each of the `count` classes.

        If neither the file nor a picture gives a size, the boxes are NaN, and can only be counted.
        """
        sized = min(self.size) > 0 or not is_missing(picture)
        canvas = Canvas(picture, *self.size) if self.shapes and sized else None
        labels = []
        for name, corners, place, difficult in self.shapes:
            with at(self.file, place):
                box = canvas.box(corners, self.in_percent) if canvas else [nan] * 4
                if name is None:
                    labels += [Label(class_id, box, crowd=True) for class_id in range(count)]
                else:
                    labels.append(Label(class_of(name), box, difficult))
        found = LabelledPicture.of(picture, self.file, labels)
        return replace(found, stated_size=self.size) if min(self.size) > 0 else found


def label_name(text: object) -> str:
    if not isinstance(text, str | int) or not (name := one_line(str(text))):
        raise LabelError("it has no label")
    return name


def video_tracks(tool: str, hint: str) -> LabelError:
    return LabelError(f"these are {tool}'s video tracks, which darkcli does not read", hint)


def points_of(pairs: Sequence[object], least: int = 2) -> list[Point]:
    points = [pair for pair in pairs if isinstance(pair, list) and len(pair) == 2]
    if len(points) < max(len(pairs), least):
        raise LabelError(f"its points are not {least} or more pairs of x and y")
    return [(number(x, "a point's x"), number(y, "a point's y")) for x, y in points]


def bounds(points: Sequence[Point]) -> Corners:
    xs, ys = zip(*points)
    return min(xs), min(ys), max(xs), max(ys)


def turned_bounds(corners: Corners, degrees: float, pivot: Point) -> Corners:
    """Of a box that is turned clockwise."""
    left, top, right, bottom = corners
    c, s = cos(radians(degrees)), sin(radians(degrees))
    offsets = [(x - pivot[0], y - pivot[1]) for x in (left, right) for y in (top, bottom)]
    return bounds([(pivot[0] + x * c - y * s, pivot[1] + x * s + y * c) for x, y in offsets])


def ellipse_bounds(centre: Point, radii: Point, degrees: float = 0) -> Corners:
    (x, y), (rx, ry) = centre, radii
    c, s = cos(radians(degrees)), sin(radians(degrees))
    across, down = hypot(rx * c, ry * s), hypot(rx * s, ry * c)
    return x - across, y - down, x + across, y + down
