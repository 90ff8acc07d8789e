from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import FileName, Float, Floats, Int
from darkcli.darknet.dialects import NOT_PJ, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.head import AnchorHead, RawBoxes
from darkcli.darknet.layers.trees import last_likely, multiply_down, tree_runs, walk_down
from darkcli.darknet.ops import Value

_BELOW_HALF = 0.5 - 2**-25  # the float32 before 0.5


@layer("region")
class Region(AnchorHead):
    """YOLOv2's head. In every dialect its output has `[yolo]`'s layout, with activations applied.

    Without `softmax`, the class scores are left as they are in AlexeyAB's fork, and go through a
    sigmoid in pjreddie's.
    """

    anchors_in_cells = True

    anchors = Floats((), "width, height of each anchor in grid cells; missing values are 0.5")
    coords = Int(4, "coordinates of a box; 4 in practice", minimum=2)
    softmax = Int(0, "a softmax over the classes")
    tree = FileName(None, "a class hierarchy, with one softmax per set of siblings")
    classfix_ = Int(
        0, "-1 drops boxes with an objectness below 0.5 (not in pjreddie's fork)", key="classfix"
    )
    background = Int(0, "objectness joins the softmax as a background class", forks=PJ)
    map_ = FileName(None, key="map")
    log = Int()
    sqrt = Int()
    max_ = Int(200, key="max", pjreddie_default=30)
    rescore = Int()
    thresh = Float(0.5)
    absolute = Int()
    bias_match = Int()
    coord_scale = Float(1.0)
    object_scale = Float(1.0)
    noobject_scale = Float(1.0)
    mask_scale = Float(1.0)
    class_scale = Float(1.0)
    focal_loss = Int(forks=NOT_PJ)
    resize = Float(1.0, forks=NOT_PJ)

    @property
    def classfix(self) -> int:
        """pjreddie's fork reads the key, but never uses it."""
        return self.classfix_ if self.dialect.uses_classfix else 0

    @property
    def box_entries(self) -> int:
        return self.coords + 1

    def formula(self) -> str:
        return f"({self.classes} classes + {self.coords} coords + 1) x num {self.num}"

    def decoding_faults(self) -> Iterator[Fault]:
        if self.coords < 4:
            message = f"coords={self.coords} is too few for a box"
            yield self.fault("bad-value", "coords", message, "use coords=4")

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        x = g.reshape(xs[0], self.by_anchor)
        parts = [g.activate(g.take(x, 0, 2, axis=1), "logistic")]
        if self.coords > 2:
            parts.append(g.take(x, 2, self.coords - 2, axis=1))
        start = self.coords
        if not (self.background and self.softmax and not self.tree):
            objectness = g.take(x, start, 1, axis=1)
            parts.append(g.activate(objectness, "linear" if self.background else "logistic"))
            start += 1
        if count := self.by_anchor.h - start:
            parts.append(self._lower_classes(g, g.take(x, start, count, axis=1)))
        return g.reshape(g.concat(parts, axis=1), self.shape)

    def _lower_classes(self, g: Builder, x: Value) -> Value:
        if self.tree:
            return g.softmax(x, tree_runs(self, g, self.classes))
        return g.softmax(x) if self.softmax else g.activate(x, self.dialect.region_class_activation)

    @property
    def needs_objectness(self) -> bool:
        # Raw class scores can exceed 1, and lift a box with a low objectness over the threshold.
        return bool(self.softmax or self.tree) or self.dialect.region_class_activation != "linear"

    @property
    def scores_include_objectness(self) -> bool:
        return not self.tree or self.dialect.walks_tree_down

    def decode_objectness(self, g: Builder, table: Value) -> Value:
        objectness = super().decode_objectness(g, table)
        if self.background:  # always 1; `above` keeps an infinity from becoming NaN
            return g.affine(g.above(objectness, 0.0), 0.0, 1.0)
        if self.classfix == -1:
            return g.mul(objectness, g.above(objectness, _BELOW_HALF))
        return objectness

    def decode_classes(self, g: Builder, raw: RawBoxes) -> Value:
        classes = super().decode_classes(g, raw)
        return multiply_down(g, classes, g.tree()) if self.tree else classes

    def decode_scores(self, g: Builder, raw: RawBoxes, classes: Value) -> Value:
        if not self.tree:
            return super().decode_scores(g, raw, classes)
        if self.dialect.walks_tree_down:
            return g.mul(walk_down(g, classes, g.tree()), raw.objectness)
        return g.mul(last_likely(g, classes), classes)
