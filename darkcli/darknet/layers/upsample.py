from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Float, Int
from darkcli.darknet.layers.base import Layer, Reach, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape, Window


@layer("upsample")
class Upsample(Layer):
    """Repeats each cell. With a negative stride it sums blocks of cells instead."""

    stride = Int(2, "how many times larger; if negative, smaller")
    scale = Float(1.0, "multiplies the result")

    def out_shape(self) -> Shape:
        c, h, w = self.x
        if self.stride > 0:
            return Shape(c, h * self.stride, w * self.stride)
        if self.stride == 0:
            raise self.refuse("bad-value", "stride", "stride must not be 0", "the usual one is 2")
        block = -self.stride
        if block > min(h, w):
            message = f"a {block}x{block} block does not fit in the {self.x} input"
            raise self.refuse("too-small", "stride", message, "enlarge the input")
        return Shape(c, h // block, w // block)

    def reach(self) -> Reach:
        n = abs(self.stride)
        return Reach(step=(1 / n, 1 / n)) if self.stride > 0 else Reach((n, n), (n, n))

    def detail(self) -> str:
        return f"x{self.stride}" if self.stride > 0 else f"/{-self.stride}"

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        n = abs(self.stride)
        if self.stride > 0:
            return g.emit(ops.Upsample((n, n)), self.shape, g.affine(xs[0], self.scale))
        mean = g.emit(ops.AvgPool(Window((n, n), (n, n))), self.shape, xs[0])
        return g.affine(mean, self.scale * n * n)
