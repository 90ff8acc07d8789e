"""The NumPy rule of each op. A rule prepares a step once, and the step runs on every input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.shape import Shape
from darkcli.runtime.kernels.activations import activate
from darkcli.runtime.kernels.columns import allocate, band, gather, is_channels_last, scatter
from darkcli.runtime.kernels.pooling import average_pool, max_pool, softmax
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.runtime.numpy.tuning import PLAIN, Tuning, choose_convolution
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

Step = Callable[..., Array]  # never changes its arguments, but may return a view of one
Rule = Callable[[Any, Shape, Constants, Tuning], Step]
RULES: dict[type[ops.Op], Rule] = {}
_WORTH_A_THREAD = 1 << 17  # values to copy or add


def prepare(node: ops.Node, constants: Constants, tuning: Tuning = PLAIN) -> Step:
    """The function from a node's inputs to its output, in the float type of the constants."""
    return RULES[type(node.op)](node.op, node.output.shape, constants, tuning)


def _rule(op: type[ops.Op]) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(op, rule)


def cells(
    start: tuple[int, ...], step: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[slice, ...]:
    """The index of `shape` cells, `step` apart from `start`."""
    return tuple(slice(a, a + (n - 1) * s + 1, s) for a, s, n in zip(start, step, shape))


def _banded(fill: Callable[..., object], shape: Shape, tuning: Tuning) -> Step:
    """A step that has `fill(part of the output, its rows, *inputs)` called on several threads."""
    bands = split(shape.h, min(tuning.threads, shape.size // _WORTH_A_THREAD))

    def step(*xs: Array) -> Array:
        y = allocate(shape, xs[0].dtype, is_channels_last(xs[0]))
        run_parallel(lambda rows: fill(y[:, rows], rows, *xs), bands, tuning.threads)
        return y

    return step


def _elementwise(function: np.ufunc, shape: Shape, tuning: Tuning) -> Step:
    def fill(y: Array, rows: slice, a: Array, b: Array) -> None:
        function(a[:, rows], b if b.shape[1] == 1 else b[:, rows], out=y)

    plain = tuning == PLAIN or shape.size < 2 * _WORTH_A_THREAD
    return function if plain else _banded(fill, shape, tuning)


@_rule(ops.Conv)
def _conv(op: ops.Conv, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    weights, biases = constants[op.weights], constants[op.biases]
    kernel = choose_convolution(op, weights.shape, shape, tuning)
    return kernel(op, weights, biases, shape, tuning.threads, tuning.rearranges(shape))


@_rule(ops.Deconv)
def _deconv(op: ops.Deconv, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    weights, biases = constants[op.weights], constants[op.biases].reshape(-1, 1, 1)
    matrix = weights.reshape(len(weights), -1).T
    return lambda x: scatter(matrix @ x.reshape(len(x), -1), shape, op.window, x.shape[1:]) + biases


@_rule(ops.Local)
def _local(op: ops.Local, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    weights = constants[op.weights].reshape(shape.h * shape.w, shape.c, -1)

    def step(x: Array) -> Array:
        columns = np.ascontiguousarray(gather(x, op.window, shape.area).T)
        sums = (weights @ columns[:, :, None])[:, :, 0].T
        return np.ascontiguousarray(sums.reshape(shape) + constants[op.biases])

    return step


@_rule(ops.Dense)
def _dense(op: ops.Dense, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    weights, biases = constants[op.weights], constants[op.biases]
    return lambda x: (weights @ x.ravel() + biases).reshape(shape)


@_rule(ops.MaxPool)
def _max_pool(op: ops.MaxPool, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    def fill(y: Array, rows: slice, x: Array) -> None:
        y[...] = max_pool(*band(x, op.window, rows), (y.shape[1], shape.w))

    # Bands of overlapping windows would repeat each other's work.
    separate = op.window.kernel[0] <= op.window.stride[0] + 1
    return (
        _banded(fill, shape, tuning) if separate else lambda x: max_pool(x, op.window, shape.area)
    )


@_rule(ops.AvgPool)
def _average_pool(op: ops.AvgPool, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return lambda x: average_pool(x, op.window, shape.area)


@_rule(ops.Upsample)
def _upsample(op: ops.Upsample, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    def step(x: Array) -> Array:
        if not is_channels_last(x):
            return x.repeat(op.stride[1], axis=2).repeat(op.stride[0], axis=1)
        pixels = x.transpose(1, 2, 0).repeat(op.stride[1], axis=1).repeat(op.stride[0], axis=0)
        return pixels.transpose(2, 0, 1)

    return step


@_rule(ops.Activate)
def _activate(op: ops.Activate, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return lambda x: activate(x.copy(order="K"), op.activation)


@_rule(ops.Affine)
def _affine(op: ops.Affine, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    gain, shift = (constants[const].reshape(-1, 1, 1) for const in (op.gain, op.shift))
    return lambda x: x * gain + shift


@_rule(ops.Add)
def _add(op: ops.Add, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return _elementwise(np.add, shape, tuning)


@_rule(ops.Mul)
def _mul(op: ops.Mul, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return _elementwise(np.multiply, shape, tuning)


@_rule(ops.Concat)
def _concat(op: ops.Concat, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    def fill(y: Array, rows: slice, *parts: Array) -> None:
        np.concatenate([part[:, rows] for part in parts], out=y)

    if op.axis == 0 and tuning != PLAIN:
        return _banded(fill, shape, tuning)
    return lambda *parts: np.concatenate(parts, op.axis)


@_rule(ops.Slice)
def _slice(op: ops.Slice, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    index = cells(op.start, op.step, shape)
    return lambda x: x[index]


@_rule(ops.Embed)
def _embed(op: ops.Embed, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    def step(x: Array) -> Array:
        y = np.full(shape, op.fill, x.dtype)
        y[cells((0, 0, 0), op.step, x.shape)] = x
        return y

    return step


@_rule(ops.Rearrange)
def _rearrange(op: ops.Rearrange, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    if not op.view:
        return lambda x: x.reshape(shape)
    return lambda x: x.reshape(op.view).transpose(op.axes).reshape(shape)


@_rule(ops.Softmax)
def _softmax(op: ops.Softmax, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return lambda x: softmax(x, op.runs)


@_rule(ops.Gather)
def _gather(op: ops.Gather, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    channels = np.array(op.channels)
    return lambda x: x.T.take(channels, axis=2).T if is_channels_last(x) else x[channels]


@_rule(ops.IsMax)
def _is_max(op: ops.IsMax, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return lambda x: (x == x.max(axis=0, keepdims=True)).astype(x.dtype)


@_rule(ops.Constant)
def _constant(op: ops.Constant, shape: Shape, constants: Constants, tuning: Tuning) -> Step:
    return lambda: constants[op.value].reshape(shape).copy()
