from __future__ import annotations

from collections.abc import Sequence

from darkcli.darknet.dialects import NOT_HK, PJ
from darkcli.darknet.layers.base import Layer, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value


@layer("activation", forks=NOT_HK)
class ActivationLayer(Layer):
    """An activation on its own."""

    activation = activation_option("linear", "the function")

    def detail(self) -> str:
        return self.activation.replace("normalize_channels", "norm")

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.activate(xs[0], self.activation)


@layer("logistic", forks=PJ)
class Logistic(Layer):
    """The sigmoid of every value."""

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.activate(xs[0], "logistic")
