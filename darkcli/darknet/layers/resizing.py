"""Layers without weights that repeat, rearrange or cut off cells."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Float, Int
from darkcli.darknet.dialects import NOT_HK, NOT_PJ, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, Reach, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape, Window

_TO_DEPTH, _TO_SPACE = (2, 4, 0, 1, 3), (2, 3, 0, 4, 1)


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


class Shuffle(Layer):
    """Trades height and width for channels, or the reverse, by a view and an order of axes."""

    stride = Int(1, "side of the blocks that are moved", minimum=1)
    reverse = Int(0, "move channels into space instead")

    def channel_factor(self) -> int:
        """The number that must divide the input's channels."""
        raise NotImplementedError

    def rearrangement(self) -> ops.Rearrange:
        raise NotImplementedError

    def out_shape(self) -> Shape:
        (c, h, w), s = self.x, self.stride
        shape = Shape(c // s**2, h * s, w * s) if self.reverse else Shape(c * s**2, h // s, w // s)
        if not shape.size:
            message = f"stride={s} leaves nothing of the {self.x} input"
            kind = "channels-indivisible" if self.reverse else "too-small"
            raise self.refuse(kind, "stride", message, "use a smaller stride")
        return shape

    def faults(self) -> Iterator[Fault]:
        (c, h, w), s = self.x, self.stride
        if c % self.channel_factor():
            message = f"stride={s} needs a multiple of {self.channel_factor()} channels, not {c}"
            yield self.fault("channels-indivisible", "stride", message, "change the filters above")
        if not self.reverse and (h % s or w % s):
            message = f"stride={s} does not divide this layer's input, {w} wide and {h} high"
            yield self.fault("size-indivisible", "stride", message, "change the network's size")

    def reach(self) -> Reach | None:
        s = self.stride
        return Reach(step=(1 / s, 1 / s)) if self.reverse else Reach((s, s), (s, s))

    def detail(self) -> str:
        return f"x{self.stride}" if self.reverse else f"/{self.stride}"

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.emit(self.rearrangement(), self.shape, xs[0])


@layer("reorg", forks=NOT_HK)
class Reorg(Shuffle):
    """YOLOv2's way of trading width and height for channels.

    With `stride=2`, 64x26x26 becomes 256x13x13. That is the shape that space-to-depth gives, but
    the values are in another order.
    """

    flatten = Int(0, "permute CHW to HWC (back, with reverse) instead", forks=PJ)
    extra = Int(0, "output the input flat, followed by this many zeros", minimum=0, forks=PJ)

    def channel_factor(self) -> int:
        return self.stride**2

    def rearrangement(self) -> ops.Rearrange:
        (c, h, w), s = self.x, self.stride
        if self.reverse:
            return ops.Rearrange((s, s, c // s**2, h, w), _TO_SPACE)
        return ops.Rearrange((c // s**2, h, s, w, s), _TO_DEPTH)

    def out_shape(self) -> Shape:
        return Shape(self.x.size + self.extra) if self.extra else super().out_shape()

    def faults(self) -> Iterator[Fault]:
        if not self.extra and not (self.flatten and self.shape.size == self.x.size):
            yield from super().faults()

    def reach(self) -> Reach | None:
        return None if self.extra or self.flatten else super().reach()

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        if not (self.flatten or self.extra):
            return super().lower(g, xs)
        flat, x = Shape(self.x.size), xs[0]
        if self.flatten:
            view = (self.x.c, self.x.h * self.x.w)
            x = g.emit(ops.Rearrange(view[::-1] if self.reverse else view, (1, 0)), flat, x)
        return g.reread(x, self.shape)


@layer("reorg3d", forks=NOT_PJ)
class Reorg3d(Shuffle):
    """True space-to-depth, unlike `[reorg]`. But `reverse=1` does not undo it."""

    def channel_factor(self) -> int:
        return self.stride**4 if self.reverse else 1

    def rearrangement(self) -> ops.Rearrange:
        (c, h, w), s = self.x, self.stride
        if self.reverse:
            return ops.Rearrange((s, s, c // s**4, h * s, w * s), _TO_SPACE)
        return ops.Rearrange((c, h // s, s, w // s, s), _TO_DEPTH)


@layer("crop", forks=NOT_HK)
class Crop(Layer):
    """The centre of the input, with 0..1 stretched to -1..1."""

    crop_height = Int(1, "rows kept", minimum=1)
    crop_width = Int(1, "columns kept", minimum=1)
    noadjust = Int(0, "do not rescale the values")
    flip = Int()
    angle = Float(0.0)
    saturation = Float(1.0)
    exposure = Float(1.0)
    shift = Float(0.0)

    def out_shape(self) -> Shape:
        return Shape(self.x.c, self.crop_height, self.crop_width)

    def faults(self) -> Iterator[Fault]:
        for key, available in (("crop_height", self.x.h), ("crop_width", self.x.w)):
            if self.value(key) > available:
                message = f"{key}={self.value(key)} is more than the input's {available}"
                yield self.fault("too-small", key, message, f"use {available} or less")

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        corner = (0, (self.x.h - self.crop_height) // 2, (self.x.w - self.crop_width) // 2)
        y = g.emit(ops.Slice(corner), self.shape, xs[0])
        return y if self.noadjust else g.affine(y, 2.0, -1.0)
