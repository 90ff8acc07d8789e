from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Choice, Float, Ints, words
from darkcli.darknet.dialects import AB, NOT_PJ, PJ
from darkcli.darknet.layers.base import Layer, Param, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.convolutional import mark_merged
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape

_WEIGHTINGS = {**words(NOT_PJ, "none", "per_feature", "per_channel"), "per_layer": AB}
_NORMALIZATIONS = words(NOT_PJ, "none", "relu", "avg_relu", "softmax")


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
