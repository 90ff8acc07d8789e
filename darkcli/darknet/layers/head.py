"""What detection heads have in common, and how their output becomes boxes.

The `decode_` methods are lowered to ops, like a layer. Detection, every exporter and the gradient
of a score all run those ops, so a head that differs from `[yolo]` overrides a method and no more.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from darkcli.darknet.cfg.options import Float, Floats, Int
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer
from darkcli.darknet.layers.builder import Builder, per_channel
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Pair, Shape

MAX_ANCHORS = 4096


class RawBoxes(NamedTuple):
    """Boxes to decode. Each value is channels x 1 x boxes.

    NumPy passes only the boxes that can reach the threshold, so ops on them must not depend on how
    many there are: use `take`, `concat`, `gather` and `is_max` on channels, and element-wise
    ones. `cells` and `anchors` are for `decode_box` alone, as the second input of `add` or `mul`.
    """

    entries: Value  # a box's channels of the head's output, with the classes last
    objectness: Value
    cells: Value  # column and row
    anchors: Value  # width and height, as fractions of the network's input


class Head(Layer):
    """A layer whose output stands for boxes: for each cell of a grid, `boxes_per_cell` of them."""

    count_key: ClassVar[str] = "filters"  # the key of the layer above that sets its input's size
    cells_first: ClassVar[bool] = False  # boxes are numbered cell by cell, not anchor by anchor

    classes = Int(20, "number of classes", minimum=0)
    jitter = Float(0.2)
    random = Float(0.0)

    feeder: Layer | None = None  # the layer above, if `count_key` is one of its keys

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        if self.index and self.count_key in layers[self.index - 1].declared:
            self.feeder = layers[self.index - 1]
        return super().link(layers)

    @property
    def grid(self) -> Pair:
        return self.x.area

    @property
    def boxes_per_cell(self) -> int:
        raise NotImplementedError

    def needed(self, classes: int) -> int:
        """What `count_key` must be for this many classes."""
        raise NotImplementedError

    def formula(self) -> str:
        """`needed`, spelled out with this head's values."""
        raise NotImplementedError

    @property
    def given(self) -> int:
        return self.x.c

    @property
    def well_fed(self) -> bool:
        """Whether its input has the size that its classes need."""
        return self.given == self.needed(self.classes)

    def faults(self) -> Iterator[Fault]:
        if not self.well_fed:
            owner, key, needed = self.feeder or self, self.count_key, self.needed(self.classes)
            what = f"{key}={self.given}" if self.feeder else f"the size {self.given} of the layer"
            message = f"{what} before [{self.kind}] must be {needed} = {self.formula()}"
            hint = f"set {key}={needed}, or change classes= on line {self.line_of('classes')}"
            yield owner.fault("head-size", key, message, hint)

    def decoding_faults(self) -> Iterator[Fault]:
        """Reasons why the output cannot be turned into boxes, although it can be computed."""
        return iter(())

    def overlap(self) -> float | None:
        """The exponent of the distance penalty in this head's NMS, or None for plain IoU."""
        return None

    def detail(self) -> str:
        return f"{self.classes} cls"

    @property
    def needs_objectness(self) -> bool:
        """Whether a box is dropped unless its objectness, too, is above the threshold."""
        return True

    @property
    def scores_include_objectness(self) -> bool:
        """If not, an exported file has to give the objectness as well."""
        return True

    def anchor_fractions(self, canvas: Shape) -> list[tuple[float, float]]:
        """Width and height of each anchor, as fractions of the network's input."""
        return [(1.0, 1.0)] * self.boxes_per_cell

    def decode_table(self, g: Builder, output: Value) -> Value:
        """The output as anchors x entries x cells; with `cells_first`, the other way round."""
        raise NotImplementedError

    def decode_objectness(self, g: Builder, table: Value) -> Value:
        return g.take(table, table.shape.h - self.classes - 1, 1, axis=1)

    def decode_box(self, g: Builder, raw: RawBoxes) -> tuple[Value, Value]:
        """Centres and sizes, as fractions of the network's input."""
        rows, cols = self.grid
        in_cells = g.add(g.take(raw.entries, 0, 2), raw.cells)
        centres = g.affine(in_cells, per_channel([1 / cols, 1 / rows]))
        return centres, g.mul(self.decode_size(g, g.take(raw.entries, 2, 2)), raw.anchors)

    def decode_size(self, g: Builder, size: Value) -> Value:
        """From the entries for width and height to multiples of the anchor."""
        return g.activate(size, "exp")

    def decode_classes(self, g: Builder, raw: RawBoxes) -> Value:
        """Each class's probability, given that there is an object."""
        return g.take(raw.entries, raw.entries.shape.c - self.classes, self.classes)

    def decode_scores(self, g: Builder, raw: RawBoxes, classes: Value) -> Value:
        return g.mul(classes, raw.objectness)


class AnchorHead(Head):
    """A head whose channels are, for each anchor, `box_entries` values and then the classes."""

    anchors_in_cells: ClassVar[bool] = False  # or else in pixels of the input

    num = Int(1, "number of anchors", minimum=1, maximum=MAX_ANCHORS)
    anchors = Floats((), "width, height of each anchor; missing values are 0.5")

    @property
    def anchor_ids(self) -> Sequence[int]:
        return range(self.num)

    @property
    def box_entries(self) -> int:
        """Channels of one anchor that are not classes. Objectness is the last of them."""
        raise NotImplementedError

    @property
    def boxes_per_cell(self) -> int:
        return len(self.anchor_ids)

    def anchor_sizes(self) -> list[tuple[float, float]]:
        """Width and height of each anchor that this head uses."""

        def value(i: int) -> float:
            return self.anchors[i] if 0 <= i < min(len(self.anchors), 2 * self.num) else 0.5

        return [(value(2 * i), value(2 * i + 1)) for i in self.anchor_ids]

    def needed(self, classes: int) -> int:
        return (classes + self.box_entries) * self.boxes_per_cell

    @property
    def by_anchor(self) -> Shape:
        """The input seen as anchors x entries x cells."""
        return Shape(self.boxes_per_cell, self.box_entries + self.classes, self.x.h * self.x.w)

    def anchor_fractions(self, canvas: Shape) -> list[tuple[float, float]]:
        unit = self.x if self.anchors_in_cells else canvas
        return [(width / unit.w, height / unit.h) for width, height in self.anchor_sizes()]

    def decode_table(self, g: Builder, output: Value) -> Value:
        return g.reshape(output, self.by_anchor)
