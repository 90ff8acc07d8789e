from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import Int, Ints
from darkcli.darknet.dialects import NOT_PJ
from darkcli.darknet.faults import Fault
from darkcli.darknet.layers.base import Layer, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.convolutional import mark_merged
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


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
