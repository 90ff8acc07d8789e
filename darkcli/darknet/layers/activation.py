"""Layers that only apply an activation or a softmax."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import FileName, Float, Int
from darkcli.darknet.dialects import NOT_HK, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.trees import tree_runs
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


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


@layer("softmax", "soft")
class Softmax(Layer):
    """Turns the flattened input into probabilities.

    There is one softmax over all values, or one for each of the `groups`, or one for each set of
    siblings in a `tree`.
    """

    takes_flat = sets_area = True

    groups = Int(1, "split the input into this many equal parts", minimum=1)
    temperature = Float(1.0, "the input is divided by this first")
    tree = FileName(None, "a class hierarchy, with one softmax per set of siblings")
    spatial = Int()
    noloss = Int()

    def out_shape(self) -> Shape:
        return Shape(self.x.size)

    def faults(self) -> Iterator[Fault]:
        if self.x.size % self.groups:
            message = f"groups={self.groups} must divide the {self.x.size} inputs"
            yield self.fault("groups", "groups", message, "use groups=1 for one softmax over all")
        if not self.temperature:
            message = "the input is divided by the temperature, so it must not be 0"
            yield self.fault("bad-value", "temperature", message, "the default is 1")

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        runs = tree_runs(self, g, self.x.size) if self.tree else ()
        groups = 1 if self.tree else self.groups
        x = g.reshape(g.affine(xs[0], 1 / self.temperature), Shape(groups, self.x.size // groups))
        return g.reshape(g.softmax(x, runs), self.shape)
