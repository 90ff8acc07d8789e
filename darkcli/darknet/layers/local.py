from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Int
from darkcli.darknet.dialects import NOT_HK
from darkcli.darknet.layers.base import Layer, Param, Reach, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.geometry import positions, window_reach, window_text
from darkcli.darknet.ops import Stored, Value
from darkcli.darknet.shape import Shape, Window


@layer("local", forks=NOT_HK)
class Local(Layer):
    """A convolution with separate weights and biases at each position of the output."""

    sets_channels = True

    filters = Int(1, "output channels", minimum=1)
    size = Int(1, "height and width of the kernel", minimum=1)
    stride = Int(1, "step between positions", minimum=1)
    pad = Int(0, "cells of padding; any but 0 keeps the input's size at stride 1", minimum=0)
    activation = activation_option("logistic")

    @property
    def window(self) -> Window:
        return Window((self.size, self.size), (self.stride, self.stride), (self.pad, self.pad))

    def out_shape(self) -> Shape:
        padding = self.size - 1 if self.pad else 0
        area = positions(self, self.x.area, self.size, self.window.stride, padding)
        return Shape(self.filters, *area)

    def params(self) -> list[Param]:
        shape = (self.shape.h * self.shape.w, self.filters, self.x.c, self.size, self.size)
        fan_in = self.x.c * self.size**2
        return [Param("biases", tuple(self.shape)), Param("weights", shape, fan_in)]

    def flops(self) -> int:
        return 2 * self.params()[1].size

    def reach(self) -> Reach:
        return window_reach(self.window)

    def detail(self) -> str:
        return window_text(self.size, self.window.stride)

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        op = ops.Local(Stored(self.index, "weights"), Stored(self.index, "biases"), self.window)
        return g.activate(g.emit(op, self.shape, xs[0]), self.activation)
