from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Float, Int
from darkcli.darknet.dialects import AB
from darkcli.darknet.layers.base import Layer, Param, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


@layer("implicit", forks=AB)
class Implicit(Layer):
    """Outputs its own weights, whatever the input."""

    sets_channels = sets_area = True

    filters = Int(128, "output channels", minimum=1)
    atoms = Int(1, "output rows", minimum=1)
    mean = Float(0.0)
    std = Float(0.2)

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        return ()

    def out_shape(self) -> Shape:
        return Shape(self.filters, self.atoms)

    def params(self) -> list[Param]:
        return [Param("weights", (self.filters, self.atoms))]

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.emit(ops.Constant(ops.Stored(self.index, "weights")), self.shape)
