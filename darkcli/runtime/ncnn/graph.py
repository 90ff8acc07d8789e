"""The layers of an ncnn model, as its docs/developer-guide/operators.md numbers their parameters.

Every blob but an output is C x H x W. The model's bytes are the .param, and then the .bin.

Parameter 31 cannot keep a layer in float32: ncnn then hands it a 16-bit input unconverted, and
corrupts its memory.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import ClassVar

import numpy as np

from darkcli.common.wording import option
from darkcli.darknet import ops
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError
from darkcli.runtime.devices import rules
from darkcli.runtime.devices.graph import CHW, Axes, Graph, Operand, Operator, Slide, Tensor
from darkcli.runtime.ncnn.predictor import MAGIC
from darkcli.tensor import Array

Parameters = Mapping[int, float | Sequence[float]]
_BINARY = ("add", "sub", "mul", "div", "max", "min", "pow", "rsub", "rdiv")  # by their numbers
_TAGS = {"<f4": 0, "<f2": 0x01306B47}  # before a convolution's weights
_LONGEST_NAME = 200  # bytes; ncnn reads 255, and a split adds to them


class NcnnGraph(Graph):
    RULES: ClassVar = rules.RULES
    FUSED: ClassVar = {"linear": 0, "relu": 1, "leaky": 2, "logistic": 4, "mish": 5}

    def op(
        self,
        kind: str,
        inputs: Sequence[Tensor],
        shape: Shape,
        parameters: Parameters,
        *arrays: Array,
    ) -> Tensor:
        return Tensor(self.add(kind, [x.id for x in inputs], shape, parameters, arrays), shape)

    def serialise(
        self, operators: dict[int, Operator], outputs: list[int], metadata: bytes
    ) -> bytes:
        """A blob may have only one reader, so a `Split` gives each its own."""
        readers = Counter(place for operator in operators.values() for place in operator.inputs)
        lines, blobs, unread = [], 0, dict[int, list[str]]()
        for place, own in operators.items():
            inputs, unread[place] = [unread[i].pop(0) for i in own.inputs], [own.name]
            lines.append(_line(own.kind, own.name, inputs, [own.name], own.options))
            blobs += 1
            if (count := readers[place]) > 1:
                unread[place] = [f"{own.name}_split_{i}" for i in range(count)]
                lines.append(_line("Split", f"{own.name}_split", [own.name], unread[place], {}))
                blobs += count
        text = "\n".join([MAGIC, f"{len(lines)} {blobs}", *lines, "# "])
        arrays = (array.tobytes() for own in operators.values() for array in own.arrays)
        # Each array starts at a multiple of four bytes.
        return b"".join([text.encode(), metadata, *(a + bytes(-len(a) % 4) for a in arrays)])

    def declare_input(self, name: str, shape: Shape) -> Tensor:
        if " " in name or len(name.encode()) > _LONGEST_NAME:
            message = f"a name in ncnn has no spaces, and at most {_LONGEST_NAME} bytes"
            raise DarkcliError(message, hint=f"choose another {option('input_name')}")
        return Tensor(self.add("Input", [], shape, _sizes(shape), name=name), shape)

    def declare_output(self, name: str, x: Tensor, dims: Sequence[int]) -> int:
        return self.add("Reshape", [x.id], dims, _sizes(dims), name=name)

    def constant(self, array: Array) -> Tensor:
        shape = Shape(*array.shape)
        return self.op("MemoryData", [], shape, _sizes(shape), np.asarray(array, "<f4"))

    def convolve(
        self, x: Tensor, weights: Array, biases: Array, slide: Slide, activation: ops.Activation
    ) -> Tensor:
        (kernel, stride, pad, dilation), after = slide.window, slide.after
        parameters: dict[int, float | Sequence[float]] = {0: len(weights), 5: 1, 6: weights.size}
        parameters |= {1: kernel[1], 2: dilation[1], 3: stride[1], 4: pad[1], 15: after[1]}
        parameters |= {11: kernel[0], 12: dilation[0], 13: stride[0], 14: pad[0], 16: after[0]}
        parameters[9] = self.FUSED[activation.name]
        if activation.name == "leaky":
            parameters[10] = [float(activation.a)]
        if (groups := x.shape.c // weights.shape[1]) > 1:
            parameters[7] = groups
        kind = "ConvolutionDepthWise" if groups > 1 else "Convolution"
        tag = np.array(_TAGS[self.weights_type], "<u4")
        arrays = tag, np.asarray(weights, self.weights_type), np.asarray(biases, "<f4")
        return self.op(kind, [x], slide.shape, parameters, *arrays)

    def pool(self, kind: str, x: Tensor, slide: Slide) -> Tensor:
        (kernel, stride, pad, _), after = slide.window, slide.after
        parameters = {0: 0 if kind == "max" else 1, 5: 1}  # only the padding that is given
        parameters |= {1: kernel[1], 2: stride[1], 3: pad[1], 14: after[1]}
        parameters |= {11: kernel[0], 12: stride[0], 13: pad[0], 15: after[0]}
        return self.op("Pooling", [x], slide.shape, parameters)

    def upsample(self, x: Tensor, shape: Shape) -> Tensor:
        return self.op("Interp", [x], shape, {0: 1, 3: shape.h, 4: shape.w})

    def function(self, x: Tensor, activation: ops.Activation) -> Tensor | None:
        a = float(activation.a)
        layers: dict[str, tuple[str, Parameters]] = {
            "relu": ("ReLU", {}),
            "leaky": ("ReLU", {0: a}),
            "relu6": ("Clip", {0: 0.0, 1: 6.0}),
            "logistic": ("Sigmoid", {}),
            "swish": ("Swish", {}),
            "mish": ("Mish", {}),
            "elu": ("ELU", {0: 1.0}),
            "threshold": ("Threshold", {0: a}),
            "tanh": ("TanH", {}),
            "floor": ("UnaryOp", {0: 2}),
            "exp": ("UnaryOp", {0: 7}),
        }
        if activation.name not in layers:
            return None
        kind, parameters = layers[activation.name]
        return self.op(kind, [x], x.shape, parameters)

    def binary(self, kind: str, x: Tensor, other: Operand) -> Tensor:
        if isinstance(other, np.ndarray):
            other = self.constant(other)
        if isinstance(other, Tensor):
            return self.op("BinaryOp", [x, other], x.shape, {0: _BINARY.index(kind)})
        return self.op("BinaryOp", [x], x.shape, {0: _BINARY.index(kind), 1: 1, 2: float(other)})

    def softmax(self, x: Tensor) -> Tensor:
        return self.op("Softmax", [x], x.shape, {0: 1, 1: 1})

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        source = self.operators[x.id]
        first = source.inputs[0] if source.kind == "Reshape" else x.id
        return Tensor(self.add("Reshape", [first], shape, _sizes(shape)), shape)

    def transpose(self, x: Tensor, axes: Axes) -> Tensor:
        shape = Shape(*(x.shape[axis] for axis in axes))
        return self.op("Permute", [x], shape, {0: list(permutations(CHW)).index(axes)})

    def crop(self, x: Tensor, start: Axes, shape: Shape) -> Tensor:
        ends = [first + count for first, count in zip(start, shape)]
        return self.op("Crop", [x], shape, {9: start, 10: ends, 11: CHW})

    def pad(self, x: Tensor, before: Axes, shape: Shape, fill: float) -> Tensor:
        front, top, left = before
        behind, below, right = (n - m - first for n, m, first in zip(shape, x.shape, before))
        margins = {0: top, 1: below, 2: left, 3: right, 7: front, 8: behind}
        return self.op("Padding", [x], shape, {**margins, 5: float(fill)})

    def concat(self, parts: Sequence[Tensor], axis: int, shape: Shape) -> Tensor:
        return self.op("Concat", parts, shape, {0: axis})


def _sizes(dims: Sequence[int]) -> Parameters:
    """Width, height and channels, as far as there are any."""
    return dict(enumerate(reversed(dims)))


def _line(kind: str, name: str, inputs: list[str], outputs: list[str], given: Parameters) -> str:
    words = [kind, name, str(len(inputs)), str(len(outputs)), *inputs, *outputs]
    for key, value in sorted(given.items()):
        if isinstance(value, Sequence):
            words.append(f"{-23300 - key}={','.join(map(_number, [len(value), *value]))}")
        else:
            words.append(f"{key}={_number(value)}")
    return " ".join(words)


def _number(value: float) -> str:
    """ncnn tells a float by its point, and reads no more than 15 characters."""
    return f"{value:.8e}" if isinstance(value, float) else str(value)
