from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import Int, Reference
from darkcli.darknet.dialects import NOT_PJ
from darkcli.darknet.faults import Fault
from darkcli.darknet.layers.base import Layer, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.convolutional import mark_merged
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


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
