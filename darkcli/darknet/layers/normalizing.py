from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import Float, Int
from darkcli.darknet.dialects import NOT_HK, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, Param, layer
from darkcli.darknet.layers.builder import Builder, scalar
from darkcli.darknet.layers.units import BiasAndNorm
from darkcli.darknet.ops import Activation, Value
from darkcli.darknet.shape import Shape, Window


@layer("batchnorm", forks=NOT_HK)
class BatchNorm(Layer):
    """Batch norm on its own. In pjreddie's fork it has no bias."""

    @property
    def tail(self) -> BiasAndNorm:
        return BiasAndNorm(self, "", self.x.c, normalized=True)

    def params(self) -> list[Param]:
        biases = [self.tail.bias_param()] if self.dialect.batchnorm_has_bias else []
        return [*biases, *self.tail.norm_params()]

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        gain, shift = self.tail.gain(), self.tail.shift()
        if not self.dialect.batchnorm_has_bias:
            shift = ops.NormShift(scalar(0.0), self.tail.stored("mean"), gain)
        return g.affine(xs[0], gain, shift)


@layer("normalization", "lrn", forks=NOT_HK)
class Normalization(Layer):
    """Local response normalisation across channels.

    Each value is multiplied by (kappa + alpha * S) ^ -beta, where S is the sum of the squares in
    `size` neighbouring channels. By a bug, Darknet subtracts the square of channel number size // 2
    from every S. Trained weights depend on that, so darkcli does the same.
    """

    size = Int(5, "channels in each sum", minimum=1)
    alpha = Float(0.0001, "multiplies the sum")
    beta = Float(0.75, "the exponent")
    kappa = Float(1.0, "added to the sum")

    def faults(self) -> Iterator[Fault]:
        if self.x.c < self.size // 2:
            message = f"size={self.size} reaches past the input's {self.x.c} channels"
            yield self.fault("too-few-channels", "size", message, f"use {2 * self.x.c} or less")

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        x, lost = xs[0], self.size // 2
        squares = g.mul(x, x)
        rows = Shape(1, self.x.c, self.x.h * self.x.w)  # so that a window slides over channels
        window = Window((self.size, 1), pad=((self.size - 1) // 2, 0))
        weights = ops.Literal((1, 1, self.size, 1), (self.alpha,))
        base = g.emit(ops.Conv(weights, scalar(self.kappa), window), rows, g.reshape(squares, rows))
        base = g.reshape(base, self.x)
        if lost < self.x.c:
            base = g.add(base, g.affine(g.take(squares, lost, 1), -self.alpha))
        return g.mul(x, g.apply(base, Activation("power", -self.beta)))


@layer("l2norm", forks=PJ)
class L2Norm(Layer):
    """Scales each position's channels to unit length. All zeros stay zeros."""

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        x = xs[0]
        squares = g.channel_sum(g.mul(x, x), plus=1e-24)  # its gradient still fits in float32
        return g.mul(x, g.apply(squares, Activation("power", -0.5)))
