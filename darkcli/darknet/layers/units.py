"""Convolutions and matrices with their biases and batch norm, alone or inside a recurrent layer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from darkcli.darknet import ops
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, Param
from darkcli.darknet.layers.builder import Builder, elementwise
from darkcli.darknet.ops import Const, Stored, Value
from darkcli.darknet.shape import Shape, Window

NORM_ROLES = ("scales", "mean", "variance")


class BiasAndNorm(NamedTuple):
    """The biases and optional batch norm of some filters, stored by `owner` under `prefix`."""

    owner: Layer
    prefix: str
    filters: int
    normalized: bool

    def stored(self, role: str) -> Stored:
        return Stored(self.owner.index, self.prefix + role)

    def bias_param(self) -> Param:
        return Param(self.prefix + "biases", (self.filters,))

    def norm_params(self) -> list[Param]:
        return [
            Param(self.prefix + role, (self.filters,)) for role in NORM_ROLES if self.normalized
        ]

    def gain(self) -> Const:
        epsilon = self.owner.dialect.norm_epsilon
        return ops.NormGain(self.stored("scales"), self.stored("variance"), epsilon)

    def shift(self) -> Const:
        biases = self.stored("biases")
        return (
            ops.NormShift(biases, self.stored("mean"), self.gain()) if self.normalized else biases
        )

    def fold(self, weights: Const, axis: int = 0) -> Const:
        return ops.Scaled(weights, self.gain(), axis) if self.normalized else weights


class DenseUnit(NamedTuple):
    tail: BiasAndNorm
    inputs: int
    activation: str

    @property
    def shape(self) -> Shape:
        return Shape(self.tail.filters)

    def params(self) -> list[Param]:
        """Unlike a convolution's, the batch norm follows the weights."""
        shape = (self.tail.filters, self.inputs)
        weights = Param(self.tail.prefix + "weights", shape, self.inputs, dense=True)
        return [self.tail.bias_param(), weights, *self.tail.norm_params()]

    def flops(self) -> int:
        return 2 * self.tail.filters * self.inputs

    def faults(self, layer: Layer) -> Iterator[Fault]:
        return iter(())

    def lower(self, g: Builder, x: Value) -> Value:
        op = ops.Dense(self.tail.fold(self.tail.stored("weights")), self.tail.shift())
        return g.activate(g.emit(op, self.shape, x), self.activation)


class ConvUnit(NamedTuple):
    tail: BiasAndNorm
    channels: int
    shape: Shape
    window: Window
    groups: int
    activation: str
    xnor: str = ""  # "plain", or "packed" for AlexeyAB's bit-packed kernel
    flipped: bool = False

    def weights_param(self) -> Param:
        kh, kw = self.window.kernel
        depth = self.channels // self.groups
        shape = (self.shape.c, depth, kh, kw)
        return Param(self.tail.prefix + "weights", shape, depth * kh * kw, self.flipped)

    def params(self) -> list[Param]:
        return [self.tail.bias_param(), *self.tail.norm_params(), self.weights_param()]

    def flops(self) -> int:
        return 2 * self.weights_param().size * self.shape.h * self.shape.w

    def faults(self, layer: Layer) -> Iterator[Fault]:
        channels, filters = self.channels, self.shape.c
        if channels % self.groups or filters % self.groups:
            message = (
                f"groups={self.groups} must divide both the {channels} input channels "
                f"and the {filters} filters"
            )
            common = [n for n in range(1, min(filters, 4096) + 1) if not channels % n + filters % n]
            best = min(common, key=lambda n: (abs(n - self.groups), -n))
            yield layer.fault("groups", "groups", message, f"the nearest that works is {best}")

    def lower(self, g: Builder, x: Value) -> Value:
        weights: Const = self.tail.stored("weights")
        if self.xnor:
            x = g.apply(x, ops.Activation("sign"))
        if self.xnor == "plain":
            weights = ops.Binarized(weights)
        weights = self.tail.fold(weights)
        if self.xnor == "packed":
            weights = ops.Binarized(weights)
        pad_value = -1.0 if self.xnor == "packed" else 0.0
        fused = elementwise(self.activation)
        op = ops.Conv(
            weights, self.tail.shift(), self.window, self.groups, pad_value, fused or ops.LINEAR
        )
        y = g.emit(op, self.shape, x)
        return y if fused else g.activate(y, self.activation)


class NormalizedLayer(Layer):
    """A layer whose batch-norm arrays `dontloadscales` leaves out of the weights file."""

    def is_loaded(self, param: Param) -> bool:
        return super().is_loaded(param) and not (self.dontloadscales and param.role in NORM_ROLES)
