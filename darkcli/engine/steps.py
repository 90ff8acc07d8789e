"""The NumPy rule of each op. A rule prepares a step once, and the step runs on every input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from darkcli import ops
from darkcli.kernels import Array
from darkcli.kernels.activations import activate
from darkcli.kernels.columns import gather, scatter
from darkcli.kernels.convolution import convolve
from darkcli.kernels.pooling import average_pool, max_pool, softmax
from darkcli.shape import Shape
from darkcli.weights.constants import Constants

Step = Callable[..., Array]  # never changes its arguments, but may return a view of one
Rule = Callable[[Any, Shape, Constants], Step]
RULES: dict[type[ops.Op], Rule] = {}


def prepare(node: ops.Node, constants: Constants) -> Step:
    """The function from a node's inputs to its output, in the float type of the constants."""
    return RULES[type(node.op)](node.op, node.output.shape, constants)


def _rule(op: type[ops.Op]) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(op, rule)


def cells(
    start: tuple[int, ...], step: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[slice, ...]:
    """The index of `shape` cells, `step` apart from `start`."""
    return tuple(slice(a, a + (n - 1) * s + 1, s) for a, s, n in zip(start, step, shape))


@_rule(ops.Conv)
def _conv(op: ops.Conv, shape: Shape, constants: Constants) -> Step:
    weights, biases = constants[op.weights], constants[op.biases]
    return lambda x: convolve(x, weights, biases, op, shape)


@_rule(ops.Deconv)
def _deconv(op: ops.Deconv, shape: Shape, constants: Constants) -> Step:
    weights, biases = constants[op.weights], constants[op.biases].reshape(-1, 1, 1)
    matrix = weights.reshape(len(weights), -1).T
    return lambda x: scatter(matrix @ x.reshape(len(x), -1), shape, op.window, x.shape[1:]) + biases


@_rule(ops.Local)
def _local(op: ops.Local, shape: Shape, constants: Constants) -> Step:
    weights = constants[op.weights].reshape(shape.h * shape.w, shape.c, -1)

    def step(x: Array) -> Array:
        columns = np.ascontiguousarray(gather(x, op.window, shape.area).T)
        sums = (weights @ columns[:, :, None])[:, :, 0].T
        return np.ascontiguousarray(sums.reshape(shape) + constants[op.biases])

    return step


@_rule(ops.Dense)
def _dense(op: ops.Dense, shape: Shape, constants: Constants) -> Step:
    weights, biases = constants[op.weights], constants[op.biases]
    return lambda x: (weights @ x.ravel() + biases).reshape(shape)


@_rule(ops.MaxPool)
def _max_pool(op: ops.MaxPool, shape: Shape, constants: Constants) -> Step:
    return lambda x: max_pool(x, op.window, shape.area)


@_rule(ops.AvgPool)
def _average_pool(op: ops.AvgPool, shape: Shape, constants: Constants) -> Step:
    return lambda x: average_pool(x, op.window, shape.area)


@_rule(ops.Upsample)
def _upsample(op: ops.Upsample, shape: Shape, constants: Constants) -> Step:
    return lambda x: x.repeat(op.stride[1], axis=2).repeat(op.stride[0], axis=1)


@_rule(ops.Activate)
def _activate(op: ops.Activate, shape: Shape, constants: Constants) -> Step:
    return lambda x: activate(x.copy(), op.activation)


@_rule(ops.Affine)
def _affine(op: ops.Affine, shape: Shape, constants: Constants) -> Step:
    gain, shift = (constants[const].reshape(-1, 1, 1) for const in (op.gain, op.shift))
    return lambda x: x * gain + shift


@_rule(ops.Add)
def _add(op: ops.Add, shape: Shape, constants: Constants) -> Step:
    return np.add


@_rule(ops.Mul)
def _mul(op: ops.Mul, shape: Shape, constants: Constants) -> Step:
    return np.multiply


@_rule(ops.Concat)
def _concat(op: ops.Concat, shape: Shape, constants: Constants) -> Step:
    return lambda *parts: np.concatenate(parts, op.axis)


@_rule(ops.Slice)
def _slice(op: ops.Slice, shape: Shape, constants: Constants) -> Step:
    index = cells(op.start, op.step, shape)
    return lambda x: x[index]


@_rule(ops.Embed)
def _embed(op: ops.Embed, shape: Shape, constants: Constants) -> Step:
    def step(x: Array) -> Array:
        y = np.full(shape, op.fill, x.dtype)
        y[cells((0, 0, 0), op.step, x.shape)] = x
        return y

    return step


@_rule(ops.Rearrange)
def _rearrange(op: ops.Rearrange, shape: Shape, constants: Constants) -> Step:
    if not op.view:
        return lambda x: x.reshape(shape)
    return lambda x: x.reshape(op.view).transpose(op.axes).reshape(shape)


@_rule(ops.Softmax)
def _softmax(op: ops.Softmax, shape: Shape, constants: Constants) -> Step:
    return lambda x: softmax(x, op.runs)


@_rule(ops.Constant)
def _constant(op: ops.Constant, shape: Shape, constants: Constants) -> Step:
    return lambda: constants[op.value].reshape(shape).copy()
