"""A graph that decodes boxes in a way that survives 8 bits, in which a tensor has one scale.

A head joins offsets, sizes and scores in one tensor, and decoding takes them out again. Here
decoding reads the parts, so that nothing needs the joined tensor. The floats are the same.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.shape import Shape
from darkcli.runtime.devices import rules
from darkcli.runtime.devices.graph import Axes, Operand, Tensor
from darkcli.runtime.tflite.flatbuffer import CONSTANT
from darkcli.runtime.tflite.graph import TfliteGraph
from darkcli.runtime.translation import DECODE
from darkcli.runtime.weights.constants import Constants

LEAST_SIZE = 1 / 512  # of a box, as a fraction of the input; a byte rounds any less to 0


class IntegerGraph(TfliteGraph):
    def __init__(self, constants: Constants) -> None:
        super().__init__(constants)
        self._parts: dict[Tensor, tuple[Sequence[Tensor], int]] = {}  # with the axis
        self._before_reshape: dict[Tensor, Tensor] = {}

    def _parts_of(self, x: Tensor) -> tuple[Sequence[Tensor], int]:
        return self._parts.get(x, ((), 0)) if self.scope == DECODE else ((), 0)

    def concat(self, parts: Sequence[Tensor], axis: int, shape: Shape) -> Tensor:
        joined = super().concat(parts, axis, shape)
        self._parts[joined] = parts, axis
        return joined

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        x = self._before_reshape.get(x, x)
        if x.shape == shape:
            return x
        parts, axis = self._parts_of(x)
        if parts and axis == 0 and shape.c == x.shape.c:
            reshaped = [self.reshape(part, shape._replace(c=part.shape.c)) for part in parts]
            return self.concat(reshaped, axis, shape)
        y = super().reshape(x, shape)
        self._before_reshape[y] = x
        return y

    def transpose(self, x: Tensor, axes: Axes) -> Tensor:
        parts, axis = self._parts_of(x)
        if not parts:
            return super().transpose(x, axes)
        return rules.join(self, [self.transpose(part, axes) for part in parts], axes.index(axis))

    def crop(self, x: Tensor, start: Axes, shape: Shape) -> Tensor:
        if x.shape == shape:
            return x
        parts, axis = self._parts_of(x)
        if not parts:
            return super().crop(x, start, shape)
        pieces, first = [], start[axis]  # counted from the start of each part
        for part in parts:
            corner, sizes = list(start), list(shape)
            corner[axis] = max(first, 0)
            sizes[axis] = min(first + shape[axis], part.shape[axis]) - corner[axis]
            if sizes[axis] > 0:
                pieces.append(self.crop(part, tuple(corner), Shape(*sizes)))
            first -= part.shape[axis]
        return rules.join(self, pieces, axis)

    def binary(self, kind: str, x: Tensor, other: Operand) -> Tensor:
        """exp(x) has no bound, but exp(x + log(anchor)) is a fraction of the input."""
        if isinstance(other, Tensor) and self.operators[other.id].kind == CONSTANT:
            other = self.operators[other.id].arrays[0][0]
        source = self.operators[x.id]
        if kind == "mul" and source.kind == "EXP" and isinstance(other, np.ndarray):
            logarithms = np.log(np.maximum(other, LEAST_SIZE))
            exponent = super().binary("add", x._replace(id=source.inputs[0]), logarithms)
            return rules.activate(self, exponent, ops.Activation("exp"))
        return super().binary(kind, x, other)
