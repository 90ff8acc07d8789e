"""Layers that join, add or multiply other layers' outputs, and the constant that they may use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Choice, Float, Int, Ints, Reference, words
from darkcli.darknet.dialects import AB, NOT_PJ, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, Param, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.convolutional import mark_merged
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape

_WEIGHTINGS = {**words(NOT_PJ, "none", "per_feature", "per_channel"), "per_layer": AB}
_NORMALIZATIONS = words(NOT_PJ, "none", "relu", "avg_relu", "softmax")


@layer("route")
class Route(Layer):
    """Concatenates the channels of the layers in `layers`.

    The layer just before it is not read unless it is listed. If the layers differ in height or
    width, the output is a flat vector, which only a layer such as `[connected]` can read.
    """

    layers = Ints((), "the layers to join; required")
    groups = Int(1, "split each source's channels into this many parts", minimum=1, forks=NOT_PJ)
    group_id = Int(0, "the part to take", minimum=0, forks=NOT_PJ)
    stream = Int(-1, forks=NOT_PJ)
    wait_stream = Int(-1, forks=NOT_PJ)

    may_be_flat = False

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        self.may_be_flat = all(n.takes_flat for n in layers[self.index + 1 : self.index + 2])
        sources = self.resolve("layers", self.layers)
        mark_merged(layers, sources)
        return sources

    @property
    def flat(self) -> bool:
        return any(shape.area != self.x.area for shape in self.inputs)

    def out_shape(self) -> Shape:
        if self.flat and not self.may_be_flat:
            index, odd = next(p for p in zip(self.sources, self.inputs) if p[1].area != self.x.area)
            message = (
                f"the route joins {self.x.w}x{self.x.h} (layer {self.sources[0]}) with "
                f"{odd.w}x{odd.h} (layer {index}); width and height must be equal"
            )
            hint = "check the layer numbers, and that the network's stride divides its size"
            raise self.refuse("sizes-differ", "layers", message, hint)
        if self.flat:
            shape = Shape(sum(source.size // self.groups for source in self.inputs))
        else:
            shape = Shape(sum(source.c for source in self.inputs) // self.groups, *self.x.area)
        if not shape.c:
            message = f"groups={self.groups} is more than the channels that there are to split"
            raise self.refuse("groups", "groups", message, "use fewer groups")
        return shape

    def faults(self) -> Iterator[Fault]:
        if self.group_id >= self.groups:
            message = f"group_id={self.group_id} must be below groups={self.groups}"
            yield self.fault("bad-value", "group_id", message, f"use 0 to {self.groups - 1}")
        for index, shape in zip(self.sources, self.inputs):
            if shape.c % self.groups:
                message = f"groups={self.groups} must divide layer {index}'s {shape.c} channels"
                yield self.fault("groups", "groups", message, "change groups, or those filters")

    def detail(self) -> str:
        return f"part {self.group_id}/{self.groups}" if self.groups > 1 else ""

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        parts = []
        for x in xs:
            count = x.shape.c // self.groups
            part = g.take(x, self.group_id * count, count)
            parts.append(g.reshape(part, Shape(part.shape.size)) if self.flat else part)
        return g.concat(parts)


@layer("shortcut")
class Shortcut(Layer):
    """Adds the layers in `from` to the previous layer, whose shape it keeps.

    If such a layer has more channels, the surplus is dropped. If it has fewer, nothing is added to
    the rest. pjreddie's fork adds only one layer, whose width and height may be a whole number of
    times larger or smaller.
    """

    from_ = Ints((), "the layers to add; required", key="from")
    activation = activation_option("linear")
    weights_type = Choice(
        _WEIGHTINGS, "none", "learn a weight per source or per channel", unknown=None, forks=NOT_PJ
    )
    weights_normalization = Choice(
        _NORMALIZATIONS, "none", "how the weights are made to sum to 1", unknown=None, forks=NOT_PJ
    )
    alpha = Float(1.0, "multiplies the previous layer", forks=PJ)
    beta = Float(1.0, "multiplies the source", forks=PJ)

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        named = self.resolve("from", self.from_[:1] if self.resamples else self.from_)
        mark_merged(layers, [self.index - 1, named[0]])
        return (self.index - 1, *named)

    @property
    def resamples(self) -> bool:
        return self.dialect.shortcut_resamples

    @property
    def weighted(self) -> bool:
        return self.weights_type != "none"

    def out_shape(self) -> Shape:
        x = self.x
        for index, source in zip(self.sources, self.inputs):
            in_proportion = (source.w // x.w, x.w // source.w) == (source.h // x.h, x.h // source.h)
            if source.area != x.area and not (self.resamples and in_proportion):
                need = "AlexeyAB needs equal width and height"
                if self.resamples:
                    need = "their widths and heights are not in the same proportion"
                elif in_proportion:
                    need += " (pjreddie's fork accepts this)"
                message = (
                    f"the shortcut adds layer {index} ({source.w}x{source.h}) "
                    f"to a {x.w}x{x.h} input; {need}"
                )
                hint = "check from=, and the strides of the layers between"
                raise self.refuse("sizes-differ", "from", message, hint)
        return x

    def params(self) -> list[Param]:
        columns = self.x.c if self.weights_type == "per_channel" else 1
        return [Param("weights", (len(self.sources), columns))] if self.weighted else []

    def flops(self) -> int:
        return self.x.size * (len(self.sources) - 1) * (2 if self.weighted else 1)

    def detail(self) -> str:
        return "weighted" if self.weighted else ""

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        if self.resamples and xs[0].shape != xs[1].shape:
            return g.activate(self._resample(g, *xs), self.activation)
        terms = [g.with_channels(x, self.x.c) for x in xs]
        if self.weighted:
            stored = ops.Stored(self.index, "weights")
            how = self.weights_normalization.removeprefix("avg_")
            terms = [g.affine(x, ops.MixingWeight(stored, row, how)) for row, x in enumerate(terms)]
        elif self.resamples:
            terms = [g.affine(terms[0], self.alpha), g.affine(terms[1], self.beta)]
        return g.activate(g.add(*terms), self.activation)

    def _resample(self, g: Builder, x: Value, source: Value) -> Value:
        """Mix the cells where the two grids meet, and leave the others unscaled."""
        common = Shape(*map(min, x.shape, source.shape))
        q, r = max(1, source.shape.w // x.shape.w), max(1, x.shape.w // source.shape.w)
        change = g.affine(g.emit(ops.Slice((0, 0, 0), (1, q, q)), common, source), self.beta)
        if self.alpha != 1:
            own = g.emit(ops.Slice((0, 0, 0), (1, r, r)), common, x)
            change = g.add(change, g.affine(own, self.alpha - 1))
        if common != x.shape:
            change = g.emit(ops.Embed((1, r, r)), x.shape, change)
        return g.add(x, change)


class Gate(Layer):
    """Multiplies an earlier layer, whose shape it takes, by the one before it."""

    from_ = Reference(None, "the layer to multiply; required", key="from")
    activation = activation_option("linear")

    def gate_shape(self) -> Shape:
        raise NotImplementedError

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        named = self.resolve("from", [] if self.from_ is None else [self.from_])
        sources = (self.index - 1, *named)
        mark_merged(layers, sources)
        return sources

    def out_shape(self) -> Shape:
        if self.x.area != self.gate_shape().area:
            raise self.refuse("sizes-differ", "from", *self._mismatch())
        return self.inputs[1]

    def faults(self) -> Iterator[Fault]:
        if self.x.c != self.gate_shape().c:
            yield self.fault("channels-differ", "from", *self._mismatch())

    def _mismatch(self) -> tuple[str, str]:
        message = (
            f"[{self.kind}] multiplies layer {self.sources[1]} ({self.inputs[1]}, as CxHxW), so "
            f"the layer before it must give {self.gate_shape()}, not {self.x}"
        )
        return message, "check from=, and the filters of the layer before"

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.activate(g.mul(xs[1], xs[0]), self.activation)


@layer("scale_channels", forks=NOT_PJ)
class ScaleChannels(Gate):
    """Multiplies each channel of the layer in `from` by one value of the previous layer."""

    scale_wh = Int(0, "one factor per position instead of one per channel")

    def gate_shape(self) -> Shape:
        return self.inputs[1]._replace(c=1) if self.scale_wh else Shape(self.inputs[1].c)


@layer("sam", forks=NOT_PJ)
class Sam(Gate):
    """Multiplies the layer in `from` by the previous layer, value by value."""

    def gate_shape(self) -> Shape:
        return self.inputs[1]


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
