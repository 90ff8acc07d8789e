"""The operators of a TFLite file, all of them built in.

Every activation has four axes, of which the first is a batch of 1. The other three stay in whatever
order they have, until an operator needs another: convolutions want the channels last, and a
reshape wants them first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import FLT_MAX
from darkcli.darknet.shape import Shape
from darkcli.runtime.devices import rules
from darkcli.runtime.devices.graph import CHW, Axes, Graph, Operand, Operator, Slide, Tensor
from darkcli.runtime.tflite.flatbuffer import CONSTANT, INPUT, pack
from darkcli.runtime.tflite.predictor import is_layer
from darkcli.tensor import Array

HWC = (1, 2, 0)
_FUNCTIONS = ("relu", "relu6", "logistic", "tanh", "exp", "elu", "floor")  # the same in capitals
_BINARY = {
    "add": ("ADD", schema.AddOptionsT),
    "sub": ("SUB", schema.SubOptionsT),
    "mul": ("MUL", schema.MulOptionsT),
    "div": ("DIV", schema.DivOptionsT),
    "max": ("MAXIMUM", schema.MaximumMinimumOptionsT),
    "min": ("MINIMUM", schema.MaximumMinimumOptionsT),
    "pow": ("POW", schema.PowOptionsT),
}


def _gather(g: TfliteGraph, op: ops.Gather, node: ops.Node, x: Tensor) -> Tensor:
    options = schema.GatherOptionsT(axis=1 + x.order.index(0))
    return g.op("GATHER", x, node.output.shape, [g.ints(op.channels)], options)


def _is_max(g: TfliteGraph, op: ops.IsMax, node: ops.Node, x: Tensor) -> Tensor:
    axis, options = g.ints([1 + x.order.index(0)]), schema.ReducerOptionsT(keepDims=True)
    largest = g.op("REDUCE_MAX", x, x.shape._replace(c=1), [axis], options)
    return g.op("CAST", g.op("EQUAL", x, x.shape, [largest.id]), x.shape)


class TfliteGraph(Graph):
    RULES: ClassVar = {**rules.RULES, ops.Gather: _gather, ops.IsMax: _is_max}
    FUSED: ClassVar = {
        "linear": schema.ActivationFunctionType.NONE,
        "relu": schema.ActivationFunctionType.RELU,
        "relu6": schema.ActivationFunctionType.RELU6,
    }

    def op(
        self, kind: str, x: Tensor, shape: Shape, others: Sequence[int] = (), options: Any = None
    ) -> Tensor:
        """The result has its axes in the order of `x`."""
        place = self.add(kind, [x.id, *others], _dims(shape, x.order), options)
        return Tensor(place, shape, x.order)

    def array(self, values: object, dtype: str = "<f4") -> int:
        array = np.asarray(values, dtype)
        place = self.add(CONSTANT, [], array.shape, arrays=[array])
        return self.add("DEQUANTIZE", [place], array.shape) if dtype == "<f2" else place

    def ints(self, values: object) -> int:
        return self.array(values, "<i4")

    def _ordered(self, x: Tensor, order: Axes) -> Tensor:
        if x.order == order:
            return x
        dims = _dims(x.shape, order)
        before, after = ([a for a in own if x.shape[a] > 1] for own in (x.order, order))
        if before == after:  # no value moves
            return Tensor(self._reshaped(x, dims), x.shape, order)
        axes = self.ints([0, *(1 + x.order.index(axis) for axis in order)])
        return Tensor(self.add("TRANSPOSE", [x.id, axes], dims), x.shape, order)

    def _reshaped(self, x: Tensor, dims: Sequence[int], name: str = "") -> int:
        source = self.operators[x.id]
        first = source.inputs[0] if source.kind == "RESHAPE" else x.id
        return self.add("RESHAPE", [first, self.ints(dims)], dims, name=name)

    def serialise(
        self, operators: dict[int, Operator], outputs: list[int], metadata: bytes
    ) -> bytes:
        return pack(operators, outputs, metadata)

    def declare_input(self, name: str, shape: Shape) -> Tensor:
        return Tensor(self.add(INPUT, [], _dims(shape, HWC), name=name), shape, HWC)

    def declare_output(self, name: str, x: Tensor, dims: Sequence[int]) -> int:
        if is_layer(name) and len(dims) == len(HWC):
            return self._reshaped(self._ordered(x, HWC), _dims(x.shape, HWC), name)
        return self._reshaped(self._ordered(x, CHW), [1, *dims], name)

    def constant(self, array: Array) -> Tensor:
        return Tensor(self.array(array[None]), Shape(*array.shape))

    def _sliding(self, x: Tensor, slide: Slide, fill: float) -> tuple[Tensor, dict[str, int]]:
        """An operator pads only as TensorFlow's SAME does, which puts an odd cell at the end."""
        x, window = self._ordered(x, HWC), slide.window
        same = all(
            slide.shape.area[i] == -(-x.shape.area[i] // window.stride[i])
            and slide.after[i] - window.pad[i] in (0, 1)
            and window.extent(slide.shape.area)[i] - x.shape.area[i] >= 2 * window.pad[i]
            for i in (0, 1)
        )
        padding = schema.Padding.SAME if same else schema.Padding.VALID
        options = {"padding": padding, "strideH": window.stride[0], "strideW": window.stride[1]}
        return x if same else rules.padded(self, x, slide, fill)[0], options

    def convolve(
        self, x: Tensor, weights: Array, biases: Array, slide: Slide, activation: ops.Activation
    ) -> Tensor:
        x, options = self._sliding(x, slide, 0.0)
        options["dilationHFactor"], options["dilationWFactor"] = slide.window.dilation
        options["fusedActivationFunction"] = self.FUSED[activation.name]
        if weights.shape[1] == 1 < x.shape.c:
            kind, axes = "DEPTHWISE_CONV_2D", (1, 2, 3, 0)
            multiplier = len(weights) // x.shape.c
            table = schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier, **options)
        else:
            kind, axes, table = "CONV_2D", (0, 2, 3, 1), schema.Conv2DOptionsT(**options)
        arrays = [self.array(weights.transpose(axes), self.weights_type), self.array(biases)]
        return self.op(kind, x, slide.shape, arrays, table)

    def pool(self, kind: str, x: Tensor, slide: Slide) -> Tensor:
        x, options = self._sliding(x, slide, -FLT_MAX)
        options["filterHeight"], options["filterWidth"] = slide.window.kernel
        name = "MAX_POOL_2D" if kind == "max" else "AVERAGE_POOL_2D"
        return self.op(name, x, slide.shape, options=schema.Pool2DOptionsT(**options))

    def upsample(self, x: Tensor, shape: Shape) -> Tensor:
        x, options = self._ordered(x, HWC), schema.ResizeNearestNeighborOptionsT()
        return self.op("RESIZE_NEAREST_NEIGHBOR", x, shape, [self.ints(shape.area)], options)

    def function(self, x: Tensor, activation: ops.Activation) -> Tensor | None:
        name, a = activation
        if name == "leaky":
            return self.op("LEAKY_RELU", x, x.shape, options=schema.LeakyReluOptionsT(alpha=a))
        if name == "threshold":
            return self.op("CAST", self.op("GREATER", x, x.shape, [self.array([a])]), x.shape)
        return self.op(name.upper(), x, x.shape) if name in _FUNCTIONS else None

    def binary(self, kind: str, x: Tensor, other: Operand) -> Tensor:
        if isinstance(other, Tensor):
            second = self._ordered(other, x.order).id
        elif isinstance(other, np.ndarray):
            second = self.array(other.transpose(x.order)[None])
        else:
            second = self.array(other)
        name, options = _BINARY[kind.removeprefix("r")]
        inputs = [second, x.id] if kind.startswith("r") else [x.id, second]
        return x._replace(id=self.add(name, inputs, _dims(x.shape, x.order), options()))

    def softmax(self, x: Tensor) -> Tensor:
        x = self._ordered(x, (0, 2, 1))
        return self.op("SOFTMAX", x, x.shape, options=schema.SoftmaxOptionsT(beta=1.0))

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        return Tensor(self._reshaped(self._ordered(x, CHW), _dims(shape, CHW)), shape)

    def transpose(self, x: Tensor, axes: Axes) -> Tensor:
        shape = Shape(*(x.shape[axis] for axis in axes))
        return Tensor(x.id, shape, tuple(axes.index(axis) for axis in x.order))

    def crop(self, x: Tensor, start: Axes, shape: Shape) -> Tensor:
        corner = [0, *(start[axis] for axis in x.order)]
        return self.op("SLICE", x, shape, [self.ints(corner), self.ints(_dims(shape, x.order))])

    def pad(self, x: Tensor, before: Axes, shape: Shape, fill: float) -> Tensor:
        pairs = [(before[axis], shape[axis] - x.shape[axis] - before[axis]) for axis in x.order]
        margins = self.ints([(0, 0), *pairs])
        if fill:
            return self.op("PADV2", x, shape, [margins, self.array(fill)])
        return self.op("PAD", x, shape, [margins])

    def concat(self, parts: Sequence[Tensor], axis: int, shape: Shape) -> Tensor:
        first = parts[0]
        others = [self._ordered(part, first.order).id for part in parts[1:]]
        options = schema.ConcatenationOptionsT(axis=1 + first.order.index(axis))
        return self.op("CONCATENATION", first, shape, others, options)


def _dims(shape: Shape, order: Axes) -> list[int]:
    return [1, *(shape[axis] for axis in order)]
