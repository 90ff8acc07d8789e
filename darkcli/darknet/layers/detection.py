from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import Float, Int
from darkcli.darknet.dialects import AB, NOT_HK
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.head import Head
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Pair, Shape


@layer("detection", forks=NOT_HK)
class Detection(Head):
    """YOLOv1's head.

    Its input is flat. It holds the class scores of all cells, then the confidences of all boxes,
    then their coordinates.
    """

    count_key = "output"
    takes_flat = sets_area = cells_first = True

    classes = Int(1, "number of classes", minimum=1)
    coords = Int(1, "values in a box; 4 in practice", minimum=0)
    num = Int(1, "boxes in each cell", minimum=1)
    side = Int(7, "cells along each side of the grid", minimum=1)
    softmax = Int(0, "a softmax over each cell's classes")
    sqrt = Int(0, "the network predicts the square roots of width and height")
    rescore = Int()
    forced = Int()
    reorg = Int()
    max_ = Int(200, key="max", pjreddie_default=90)
    coord_scale = Float(1.0)
    object_scale = Float(1.0)
    noobject_scale = Float(1.0)
    class_scale = Float(1.0)
    resize = Float(1.0, forks=AB)

    @property
    def grid(self) -> Pair:
        return self.side, self.side

    @property
    def boxes_per_cell(self) -> int:
        return self.num

    @property
    def given(self) -> int:
        return self.x.size

    def needed(self, classes: int) -> int:
        return self.side**2 * ((1 + self.coords) * self.num + classes)

    def formula(self) -> str:
        boxes = f"({self.coords} coords + 1) x num {self.num}"
        return f"{self.side}x{self.side} cells x ({boxes} + {self.classes} classes)"

    def decoding_faults(self) -> Iterator[Fault]:
        if self.coords != 4:
            message = f"a box has 4 values, but coords={self.coords}"
            yield self.fault("bad-value", "coords", message, "use coords=4")

    def out_shape(self) -> Shape:
        return Shape(self.x.size)

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        x = g.reshape(xs[0], self.shape)
        if not self.softmax:
            return x
        cells = Shape(self.side**2, self.classes)
        classes = g.softmax(g.reshape(g.take(x, 0, cells.size), cells))
        rest = g.take(x, cells.size, self.shape.c - cells.size)
        return g.concat([g.reshape(classes, Shape(cells.size)), rest])

    @property
    def needs_objectness(self) -> bool:
        return False

    def decode_table(self, g: Builder, output: Value) -> Value:
        cells = self.side**2

        def part(start: int, shape: Shape) -> Value:
            return g.reshape(g.take(output, start * cells, shape.size), shape)

        classes = part(0, Shape(cells, self.classes, 1))
        confidences = part(self.classes, Shape(cells, 1, self.num))
        boxes = g.transpose(part(self.classes + self.num, Shape(cells, self.num, 4)), 0, 2, 1)
        return g.concat([boxes, confidences, g.concat([classes] * self.num, axis=2)], axis=1)

    def decode_size(self, g: Builder, size: Value) -> Value:
        return g.mul(size, size) if self.sqrt else size
