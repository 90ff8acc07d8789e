"""Convolutions: the usual one, its transpose, and one with its own filters at each position."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Float, Int, Reference
from darkcli.darknet.dialects import NOT_HK, NOT_PJ, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, Param, Reach, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.geometry import (
    blur_window,
    blurred_shape,
    positions,
    window_reach,
    window_text,
)
from darkcli.darknet.layers.units import BiasAndNorm, ConvUnit, NormalizedLayer
from darkcli.darknet.ops import Stored, Value
from darkcli.darknet.shape import Pair, Shape, Window


@layer("convolutional", "conv")
class Convolutional(NormalizedLayer):
    """A convolution, then batch norm or a bias, then the activation.

    Dilation does not change the output's size, because the padding grows with it.
    """

    sets_channels = True

    filters = Int(1, "output channels", minimum=1)
    size = Int(1, "height and width of the kernel", minimum=1)
    stride = Int(1, "step between positions", minimum=1)
    stride_x = Int(lambda c: c.stride, "step across; by default, stride", forks=NOT_PJ)
    stride_y = Int(lambda c: c.stride, "step down; by default, stride", forks=NOT_PJ)
    pad = Int(0, "if not 0, pad each side by size // 2")
    padding = Int(0, "cells of padding on each side, unless pad is set", minimum=0)
    dilation = Int(1, "spacing of the kernel's cells", minimum=1, forks=NOT_PJ)
    groups = Int(1, "split channels and filters into this many separate convolutions")
    batch_normalize = Int(0, "batch norm instead of a plain bias")
    cbn = Int(0, "also turns batch norm on", forks=NOT_PJ)
    activation = activation_option("logistic")
    antialiasing = Int(0, "if not 0, a blur does the striding: 2x2 if 2, else 3x3", forks=NOT_PJ)
    share_index = Reference(None, "use the weights of that earlier convolution", forks=NOT_PJ)
    xnor = Int(0, "binarise inputs and weights")
    bin_output = Int(
        0,
        "with xnor, skip the activation, unless a route, shortcut or the like reads this layer",
        forks=NOT_PJ,
    )
    flipped = Int(0, "the weights are stored transposed")
    binary = Int()
    dot = Float(0.0)
    sway = Int(forks=NOT_PJ)
    rotate = Int(forks=NOT_PJ)
    stretch = Int(forks=NOT_PJ)
    stretch_sway = Int(forks=NOT_PJ)
    angle = Float(15.0, forks=NOT_PJ)
    assisted_excitation = Int(forks=NOT_PJ)
    grad_centr = Int(forks=NOT_PJ)
    reverse = Float(0.0, forks=NOT_PJ)
    coordconv = Int(forks=NOT_PJ)
    stream = Int(-1, forks=NOT_PJ)
    wait_stream = Int(-1, forks=NOT_PJ)

    shared: Convolutional | None = None  # the layer that stores this one's parameters
    feeds_merge = False  # set by the route, shortcut or gate that reads it

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        if self.share_index is not None:
            source = layers[self.resolve("share_index", [self.share_index])[0]]
            if not isinstance(source, Convolutional):
                message = f"layer {source.index} is a [{source.kind}] and has no filters to share"
                raise self.refuse("bad-reference", "share_index", message, "name a convolution")
            self.shared = source.shared or source
        return super().link(layers)

    @property
    def strides(self) -> Pair:
        down, across = (s if s > 0 else self.stride for s in (self.stride_y, self.stride_x))
        return down, across

    @property
    def margin(self) -> int:
        return self.size // 2 if self.pad else self.padding

    def applied_padding(self) -> int:
        return self.unit().window.pad[0]

    @property
    def normalized(self) -> bool:
        return bool(self.batch_normalize or self.cbn)

    @property
    def blur(self) -> Window | None:
        return blur_window(self.antialiasing, self.strides) if self.antialiasing else None

    @property
    def packed(self) -> bool:
        return bool(self.xnor) and self.dialect.packed_xnor

    def unit(self) -> ConvUnit:
        linear = self.packed and self.bin_output and not self.feeds_merge  # later layers decide
        return self._unit._replace(activation="linear") if linear else self._unit

    @cached_property
    def _unit(self) -> ConvUnit:
        stride = (1, 1) if self.antialiasing else self.strides
        xnor = "plain" if self.xnor else ""
        if self.packed:  # its kernel needs one stride; with two, it is an ordinary convolution
            xnor = "packed" if stride[0] == stride[1] else ""
        d = 1 if self.size == 1 or xnor == "packed" else self.dilation
        window = Window((self.size, self.size), stride, (self.margin * d,) * 2, (d, d))
        area = positions(self, self.x.area, self.size, stride, 2 * self.margin)
        owner = self.shared or self
        return ConvUnit(
            BiasAndNorm(owner, "", self.filters, owner.normalized),
            self.x.c,
            Shape(self.filters, *area),
            window,
            self.group_count,
            self.activation,
            xnor,
            bool(self.flipped),
        )

    @property
    def group_count(self) -> int:
        return 1 if self.packed else max(self.groups, 1)

    def out_shape(self) -> Shape:
        shape = self.unit().shape
        return blurred_shape(self, shape, self.blur) if self.blur else shape

    def faults(self) -> Iterator[Fault]:
        yield from self.unit().faults(self)
        if self.shared and self.shared._filter_text() != self._filter_text():
            message = (
                f"layer {self.shared.index} has {self.shared._filter_text()}, "
                f"but this one needs {self._filter_text()}"
            )
            hint = "filters, size, groups and input channels must be equal"
            yield self.fault("shared-filters", "share_index", message, hint)

    def _filter_text(self) -> str:
        groups = f" in {self.group_count} groups" if self.group_count > 1 else ""
        return f"{self.filters} {self.size}x{self.size} filters over {self.x.c} channels{groups}"

    def params(self) -> list[Param]:
        return [] if self.shared else self.unit().params()

    def flops(self) -> int:
        return self.unit().flops() // (32 if self.packed else 1)

    def reach(self) -> Reach:
        return window_reach(self.unit().window, self.blur)

    def detail(self) -> str:
        text = window_text(self.size, self.strides)
        if (dilation := self.unit().window.dilation[0]) > 1:
            text += f" d{dilation}"
        if self.group_count > 1:
            text += " dw" if self.group_count == self.x.c else f" g{self.group_count}"
        return text

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        y = self.unit().lower(g, xs[0])
        if self.blur and self.packed:  # Darknet never gets to the blur
            return g.reread(y, self.shape)
        return g.blur(y, self.blur, self.shape) if self.blur else y


def mark_merged(layers: Sequence[Layer], indices: Sequence[int]) -> None:
    """Darknet keeps the activation of a `bin_output` layer whose real values a merge needs."""
    for index in indices:
        if index >= 0 and isinstance(source := layers[index], Convolutional):
            source.feeds_merge = True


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
