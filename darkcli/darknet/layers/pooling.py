from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Int
from darkcli.darknet.dialects import NOT_PJ
from darkcli.darknet.layers.base import Layer, Reach, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.geometry import (
    blur_window,
    blurred_shape,
    positions,
    window_reach,
    window_text,
)
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Pair, Shape, Window


class Pool(Layer):
    """The geometry that both sliding pools share."""

    stride = Int(1, "step between windows", minimum=1)
    stride_x = Int(lambda p: p.stride, "step across; by default, stride", minimum=1, forks=NOT_PJ)
    stride_y = Int(lambda p: p.stride, "step down; by default, stride", minimum=1, forks=NOT_PJ)
    size = Int(lambda p: p.stride, "height and width of a window; by default, stride", minimum=1)
    padding = Int(
        lambda p: p.size - 1, "padding of both sides together; by default, size - 1", minimum=0
    )

    @property
    def strides(self) -> Pair:
        return self.stride_y, self.stride_x

    @property
    def window(self) -> Window:
        return Window((self.size, self.size), self.strides, (self.padding // 2,) * 2)

    def pooled_shape(self) -> Shape:
        area = positions(self, self.x.area, self.size, self.window.stride, self.padding)
        return Shape(self.x.c, *area)

    def out_shape(self) -> Shape:
        return self.pooled_shape()

    def flops(self) -> int:
        return self.size**2 * self.x.c * self.pooled_shape().h * self.pooled_shape().w

    def reach(self) -> Reach:
        return window_reach(self.window)

    def detail(self) -> str:
        return window_text(self.size, self.strides)


@layer("maxpool", "max")
class MaxPool(Pool):
    """The largest value in each window. Cells outside the input are ignored.

    With `maxpool_depth`, `antialiasing` shrinks the shape but, as in Darknet, blurs nothing.
    """

    maxpool_depth = Int(0, "pool across channels instead", forks=NOT_PJ)
    out_channels = Int(1, "output channels, with maxpool_depth", minimum=1, forks=NOT_PJ)
    antialiasing = Int(0, "if not 0, a blur does the striding: 2x2 if 2, else 3x3", forks=NOT_PJ)
    maxpool_zero_nonmax = Int(forks=NOT_PJ)

    @property
    def blur(self) -> Window | None:
        return blur_window(self.antialiasing, self.strides) if self.antialiasing else None

    @property
    def window(self) -> Window:
        if self.maxpool_depth:
            return Window((1, 1))
        return super().window._replace(stride=(1, 1)) if self.antialiasing else super().window

    def pooled_shape(self) -> Shape:
        return (
            self.x._replace(c=self.out_channels) if self.maxpool_depth else super().pooled_shape()
        )

    def out_shape(self) -> Shape:
        shape = self.pooled_shape()
        return blurred_shape(self, shape, self.blur) if self.blur else shape

    def reach(self) -> Reach:
        return window_reach(self.window, self.blur)

    def detail(self) -> str:
        return "depth" if self.maxpool_depth else super().detail()

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        if self.maxpool_depth:  # Darknet never gets to the blur, in training either
            return g.reread(g.channel_max(xs[0], self.out_channels), self.shape)
        y = g.emit(ops.MaxPool(self.window), self.pooled_shape(), xs[0])
        return g.blur(y, self.blur, self.shape) if self.blur else y


@layer("local_avgpool", "local_avg", forks=NOT_PJ)
class LocalAvgPool(Pool):
    """The mean of each window. Cells outside the input do not count."""

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.emit(ops.AvgPool(self.window), self.shape, xs[0])


@layer("avgpool", "avg")
class AvgPool(Layer):
    """The mean of each channel."""

    sets_area = True

    def out_shape(self) -> Shape:
        return Shape(self.x.c)

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.emit(ops.AvgPool(Window(self.x.area)), self.shape, xs[0])
