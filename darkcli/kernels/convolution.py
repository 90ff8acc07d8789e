"""Convolution as a matrix product with the input's columns."""

from __future__ import annotations

from darkcli.kernels import Array
from darkcli.kernels.activations import activate
from darkcli.kernels.columns import gather
from darkcli.ops import Conv
from darkcli.shape import Shape


def convolve(x: Array, weights: Array, biases: Array, op: Conv, shape: Shape) -> Array:
    columns = gather(x, op.window, shape.area, op.pad_value)
    filters = weights.reshape(op.groups, shape.c // op.groups, -1)
    y = (filters @ columns.reshape(op.groups, -1, shape.h * shape.w)).reshape(shape)
    y += biases.reshape(-1, 1, 1)
    return activate(y, op.activation)
