from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet.cfg.options import Int
from darkcli.darknet.layers.base import Param, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.units import BiasAndNorm, DenseUnit, NormalizedLayer
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


@layer("connected", "conn")
class Connected(NormalizedLayer):
    """Every input value feeds every output."""

    sets_channels = sets_area = takes_flat = True

    output = Int(1, "number of outputs", minimum=1)
    batch_normalize = Int(0, "batch norm instead of a plain bias")
    activation = activation_option("logistic")

    def unit(self) -> DenseUnit:
        tail = BiasAndNorm(self, "", self.output, bool(self.batch_normalize))
        return DenseUnit(tail, self.x.size, self.activation)

    def out_shape(self) -> Shape:
        return Shape(self.output)

    def params(self) -> list[Param]:
        return self.unit().params()

    def flops(self) -> int:
        return self.unit().flops()

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return self.unit().lower(g, xs[0])
