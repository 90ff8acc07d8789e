"""Layers that remember. Each is a set of named units: U maps the input, W the state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from darkcli.darknet.cfg.options import Choice, Float, Int
from darkcli.darknet.dialects import AB, NOT_HK, NOT_PJ, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import ACTIVATIONS, Layer, Param, Reach, activation_option, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.geometry import positions, window_text
from darkcli.darknet.layers.units import BiasAndNorm, ConvUnit, DenseUnit
from darkcli.darknet.ops import Activation, Value
from darkcli.darknet.shape import Shape, Window

Units = Mapping[str, DenseUnit | ConvUnit]


class Recurrent(Layer):
    sets_channels = True

    output = Int(1, "number of outputs, or of output channels", minimum=1)
    batch_normalize = Int(0, "batch norm in every sublayer")

    def units(self) -> Units:
        """In the order of the weights file."""
        raise NotImplementedError

    def tail(self, name: str, count: int) -> BiasAndNorm:
        return BiasAndNorm(self, f"{name}.", count, bool(self.batch_normalize))

    def params(self) -> list[Param]:
        return [param for unit in self.units().values() for param in unit.params()]

    def flops(self) -> int:
        return sum(unit.flops() for unit in self.units().values())


class DenseRecurrent(Recurrent):
    sets_area = takes_flat = True

    def out_shape(self) -> Shape:
        return Shape(self.output)

    def gates(self, order: Sequence[str]) -> Units:
        inputs = {"u": self.x.size, "w": self.output}
        return {n: DenseUnit(self.tail(n, self.output), inputs[n[0]], "linear") for n in order}


class ConvRecurrent(Recurrent):
    size = Int(3, "height and width of every kernel", minimum=1, forks=NOT_PJ)
    stride = Int(1, "must keep the input's size", minimum=1, forks=NOT_PJ)
    dilation = Int(1, "spacing of the kernels' cells", minimum=1, forks=NOT_PJ)
    pad = Int(0, "if not 0, pad each side by size // 2", forks=NOT_PJ, pjreddie_default=1)
    padding = Int(0, "cells of padding on each side, unless pad is set", minimum=0, forks=NOT_PJ)
    groups = Int(1, "groups of every convolution", forks=NOT_PJ)
    xnor = Int(0, "binarise inputs and weights", forks=NOT_PJ)

    @property
    def margin(self) -> int:
        return self.size // 2 if self.pad else self.padding

    def applied_padding(self) -> int:
        return self.margin * self.dilation if self.size > 1 else self.margin

    def conv(self, name: str, channels: int, filters: int, activation: str) -> ConvUnit:
        d, stride = 1 if self.size == 1 else self.dilation, (self.stride, self.stride)
        window = Window((self.size, self.size), stride, (self.applied_padding(),) * 2, (d, d))
        shape = Shape(filters, *positions(self, self.x.area, self.size, stride, 2 * self.margin))
        groups, xnor = (1, "plain") if self.xnor else (max(self.groups, 1), "")
        return ConvUnit(self.tail(name, filters), channels, shape, window, groups, activation, xnor)

    def out_shape(self) -> Shape:
        return list(self.units().values())[-1].shape

    def faults(self) -> Iterator[Fault]:
        if self.shape.area != self.x.area:
            message = (
                f"the convolutions of [{self.kind}] must keep their input's size, but turn "
                f"{self.x.w}x{self.x.h} into {self.shape.w}x{self.shape.h}"
            )
            yield self.fault("state-size", "size", message, "use an odd size, pad=1 and stride=1")
        yield from [fault for unit in self.units().values() for fault in unit.faults(self)][:1]

    def reach(self) -> Reach:
        span = self.dilation * (self.size - 1) + 1  # within one step
        return Reach((span, span), (self.stride, self.stride))

    def detail(self) -> str:
        return window_text(self.size, (self.stride, self.stride))


def _lower_rnn(g: Builder, units: Units, x: Value, shortcut: int) -> Value:
    old = g.fresh(units["self"].shape)
    terms = [units["input"].lower(g, x), units["self"].lower(g, old)]
    new = g.add(*terms, old) if shortcut else g.add(*terms)
    g.remember("h", old, new)
    return units["output"].lower(g, new)


def _lower_lstm(g: Builder, units: Units, x: Value, limit: float = 0) -> Value:
    h, c = g.fresh(units["uf"].shape), g.fresh(units["uf"].shape)

    def gate(name: str, activation: str, cell: Value) -> Value:
        feeds = {f"w{name}": h, f"u{name}": x, f"v{name}": cell}
        terms = [units[unit].lower(g, value) for unit, value in feeds.items() if unit in units]
        return g.activate(g.add(*terms), activation)

    kept = g.mul(gate("f", "logistic", c), c)
    cell = g.add(kept, g.mul(gate("i", "logistic", c), gate("g", "tanh", c)))
    y = g.mul(gate("o", "logistic", cell), g.activate(cell, "tanh"))
    g.remember("h", h, y)
    g.remember("c", c, g.apply(cell, Activation("clip", limit)) if limit else cell)
    return y


@layer("rnn")
class Rnn(DenseRecurrent):
    """A plain recurrent layer, made of three connected sublayers: input, self and output.

    The new state is h = input(x) + self(old h), and the result is output(h). Each sublayer applies
    the activation.
    """

    hidden = Int(
        1, "size of the state; pjreddie's fork uses output for it", minimum=1, forks=NOT_PJ
    )
    activation = activation_option("logistic", "applied in each sublayer")
    logistic = Int(0, "the self sublayer uses logistic (1) or loggy (2) instead", forks=NOT_PJ)
    shortcut = Int(0, "add the old state to the new")

    def units(self) -> Units:
        n = self.hidden if self.declared["hidden"].is_read(self) else self.output
        own = {1: "logistic", 2: "loggy"}.get(self.logistic, self.activation)
        return {
            "input": DenseUnit(self.tail("input", n), self.x.size, self.activation),
            "self": DenseUnit(self.tail("self", n), n, own),
            "output": DenseUnit(self.tail("output", self.output), n, self.activation),
        }

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return _lower_rnn(g, self.units(), xs[0], self.shortcut)


@layer("crnn")
class Crnn(ConvRecurrent):
    """Like `[rnn]`, with convolutions as sublayers. pjreddie's are always 3x3 and padded."""

    output_filters = Int(1, "output channels", minimum=1, forks=PJ)
    hidden_filters = Int(1, "channels of the state", minimum=1, forks=PJ)
    output = Int(1, "output channels", minimum=1, forks=NOT_PJ)
    hidden = Int(1, "channels of the state", minimum=1, forks=NOT_PJ)
    activation = activation_option("logistic", "applied in each sublayer")
    shortcut = Int(0, "add the old state to the new")

    def units(self) -> Units:
        # A dialect reads one key of each pair, and the other stays 1.
        n, outputs = self.hidden * self.hidden_filters, self.output * self.output_filters
        sizes = {"input": (self.x.c, n), "self": (n, n), "output": (n, outputs)}
        return {name: self.conv(name, *size, self.activation) for name, size in sizes.items()}

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return _lower_rnn(g, self.units(), xs[0], self.shortcut)


@layer("gru", forks=NOT_HK)
class Gru(DenseRecurrent):
    """A gated recurrent unit, whose candidate state goes through a sigmoid, not tanh."""

    tanh = Int(0, "use tanh for the candidate state", forks=PJ)

    def units(self) -> Units:
        return self.gates(self.dialect.gru_order)

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        units, h = self.units(), g.fresh(self.shape)

        def gate(name: str, state: Value, activation: str) -> Value:
            total = g.add(units[f"u{name}"].lower(g, xs[0]), units[f"w{name}"].lower(g, state))
            return g.activate(total, activation)

        z, r = gate("z", h, "logistic"), gate("r", h, "logistic")
        candidate = gate("h", g.mul(r, h), "tanh" if self.tanh else "logistic")
        y = g.add(g.mul(z, h), g.mul(g.affine(z, -1.0, 1.0), candidate))
        g.remember("h", h, y)
        return y


@layer("lstm")
class Lstm(DenseRecurrent):
    """A long short-term memory.

    Each of its four gates has two connected sublayers, one for the input and one for the state.
    Each sublayer has its own bias, and optionally batch norm.
    """

    def units(self) -> Units:
        return self.gates(self.dialect.lstm_order)

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return _lower_lstm(g, self.units(), xs[0])


@layer("conv_lstm", forks=AB)
class ConvLstm(ConvRecurrent):
    """Like `[lstm]`, but each of its sublayers is a convolution."""

    activation = activation_option("linear", "applied in each sublayer")
    peephole = Int(0, "the gates also read the cell state, through convolutions")
    bottleneck = Int(
        0, "one state convolution instead of four; it needs a GPU, so darkcli refuses it"
    )
    state_constrain = Int(32, "clip the cell state to plus or minus this, unless 0", minimum=0)
    lstm_activation = Choice(ACTIVATIONS, "tanh", unknown="relu")
    shortcut = Int()
    time_normalizer = Float(1.0)

    def units(self) -> Units:
        n = self.output
        channels = dict.fromkeys(("vf", "vi", "vo") if self.peephole else (), n)
        channels |= {"wf": 2 * n} if self.bottleneck else dict.fromkeys(("wf", "wi", "wg", "wo"), n)
        channels |= dict.fromkeys(("uf", "ui", "ug", "uo"), self.x.c)
        return {name: self.conv(name, c, n, self.activation) for name, c in channels.items()}

    def flops(self) -> int:
        return super().flops() + (12 if self.peephole else 9) * self.shape.size

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        if self.bottleneck:
            raise self.cannot_run("bottleneck", "[conv_lstm] with bottleneck=1", "it needs a GPU")
        return _lower_lstm(g, self.units(), xs[0], self.state_constrain)
