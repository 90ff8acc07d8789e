"""What detection heads have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from darkcli.darknet.cfg.options import Float, Floats, Int
from darkcli.darknet.faults import Fault
from darkcli.darknet.layers.base import Layer
from darkcli.darknet.shape import Pair, Shape

MAX_ANCHORS = 4096


class Head(Layer):
    """A layer whose output stands for boxes: for each cell of a grid, `boxes_per_cell` of them."""

    count_key: ClassVar[str] = "filters"  # the key of the layer above that sets its input's size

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
