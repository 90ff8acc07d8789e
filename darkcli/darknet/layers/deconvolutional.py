from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Int
from darkcli.darknet.dialects import PJ
from darkcli.darknet.layers.base import Param, Reach, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.geometry import window_text
from darkcli.darknet.layers.units import BiasAndNorm, NormalizedLayer
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape, Window


@layer("deconvolutional", "deconv", forks=PJ)
class Deconvolutional(NormalizedLayer):
    """A transposed convolution: each input cell adds a scaled kernel to the output."""

    sets_channels = True

    filters = Int(1, "output channels", minimum=1)
    size = Int(1, "height and width of the kernel", minimum=1)
    stride = Int(1, "step between the kernels in the output", minimum=1)
    pad = Int(0, "if not 0, cut size // 2 from each side")
    padding = Int(0, "cells cut from each side, unless pad is set", minimum=0)
    batch_normalize = Int(0, "batch norm instead of a plain bias")
    activation = activation_option("logistic")

    def applied_padding(self) -> int:
        return self.size // 2 if self.pad else self.padding

    @property
    def window(self) -> Window:
        margin = self.applied_padding()
        return Window((self.size, self.size), (self.stride, self.stride), (margin, margin))

    @property
    def tail(self) -> BiasAndNorm:
        return BiasAndNorm(self, "", self.filters, bool(self.batch_normalize))

    def out_shape(self) -> Shape:
        rows, cols = (n - 2 * self.window.pad[0] for n in self.window.extent(self.x.area))
        if rows < 1 or cols < 1:
            message = f"the padding cuts away all that the {self.x} input gives"
            raise self.refuse("too-small", "padding", message, "use less padding")
        return Shape(self.filters, rows, cols)

    def params(self) -> list[Param]:
        shape = (self.x.c, self.filters, self.size, self.size)
        weights = Param("weights", shape, self.x.c * self._overlap**2)
        return [self.tail.bias_param(), *self.tail.norm_params(), weights]

    @property
    def _overlap(self) -> int:
        return -(-self.size // self.stride)

    def flops(self) -> int:
        return 2 * self.x.size * self.filters * self.size**2

    def reach(self) -> Reach:
        return Reach((self._overlap, self._overlap), (1 / self.stride, 1 / self.stride))

    def detail(self) -> str:
        return window_text(self.size, self.window.stride)

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        weights = self.tail.fold(self.tail.stored("weights"), axis=1)
        y = g.emit(ops.Deconv(weights, self.tail.shift(), self.window), self.shape, xs[0])
        return g.activate(y, self.activation)
