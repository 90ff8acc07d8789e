from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Float, Int
from darkcli.darknet.dialects import NOT_HK
from darkcli.darknet.faults import Fault
from darkcli.darknet.layers.base import Layer, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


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
