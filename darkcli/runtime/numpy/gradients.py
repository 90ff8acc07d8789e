"""The gradient rule of each op: from the delta at its output to one for each of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.shape import Shape
from darkcli.runtime.kernels.adjoints import (
    average_pool_back,
    convolve_back,
    max_pool_back,
    softmax_back,
)
from darkcli.runtime.kernels.columns import gather, scatter
from darkcli.runtime.kernels.derivatives import READ_OFF_RESULT, through
from darkcli.runtime.numpy.steps import cells
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array


class Seen(NamedTuple):
    """What a node was given and gave in the forward pass."""

    inputs: Sequence[Array]
    y: Array
    constants: Constants
    threads: int = 1

    @property
    def x(self) -> Array:
        return self.inputs[0]

    @property
    def shape(self) -> Shape:
        """Of the first input."""
        return Shape(*self.x.shape)


Rule = Callable[[Any, Array, Seen], Sequence[Array]]  # never changes an array; may return views
RULES: dict[type[ops.Op], Rule] = {}


def step_back(
    node: ops.Node,
    values: Mapping[int, Array],
    deltas: dict[int, Array],
    constants: Constants,
    threads: int = 1,
) -> None:
    """Passes the delta of a node's output, if it has one, on to those of its inputs."""
    if node.output.id not in deltas:
        return
    inputs = [values[value.id] for value in node.inputs]
    seen = Seen(inputs, values[node.output.id], constants, threads)
    parts = RULES[type(node.op)](node.op, deltas.pop(node.output.id), seen)
    for value, part in zip(node.inputs, parts, strict=True):
        deltas[value.id] = deltas[value.id] + part if value.id in deltas else part


def _rule(op: type[ops.Op]) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(op, rule)


@_rule(ops.Conv)
def _conv(op: ops.Conv, delta: Array, seen: Seen) -> Sequence[Array]:
    assert op.activation.name in READ_OFF_RESULT, "other activations need a node of their own"
    delta = through(seen.y, op.activation, delta, seen.threads)
    weights = seen.constants[op.weights]
    return [convolve_back(delta, weights, op.window, op.groups, seen.shape, seen.threads)]


@_rule(ops.Deconv)
def _deconv(op: ops.Deconv, delta: Array, seen: Seen) -> Sequence[Array]:
    matrix = seen.constants[op.weights].reshape(seen.shape.c, -1)
    return [(matrix @ gather(delta, op.window, seen.shape.area)).reshape(seen.shape)]


@_rule(ops.Local)
def _local(op: ops.Local, delta: Array, seen: Seen) -> Sequence[Array]:
    out = Shape(*delta.shape)
    weights = seen.constants[op.weights].reshape(out.h * out.w, out.c, -1)
    columns = (delta.reshape(out.c, -1).T[:, None] @ weights)[:, 0].T
    return [scatter(columns, seen.shape, op.window, out.area)]


@_rule(ops.Dense)
def _dense(op: ops.Dense, delta: Array, seen: Seen) -> Sequence[Array]:
    return [(delta.ravel() @ seen.constants[op.weights]).reshape(seen.shape)]


@_rule(ops.MaxPool)
def _max_pool(op: ops.MaxPool, delta: Array, seen: Seen) -> Sequence[Array]:
    return [max_pool_back(delta, seen.x, seen.y, op.window, seen.threads)]


@_rule(ops.AvgPool)
def _average_pool(op: ops.AvgPool, delta: Array, seen: Seen) -> Sequence[Array]:
    return [average_pool_back(delta, op.window, seen.shape)]


@_rule(ops.Upsample)
def _upsample(op: ops.Upsample, delta: Array, seen: Seen) -> Sequence[Array]:
    down, across = op.stride
    rows = reduce(np.add, (delta[:, u::down] for u in range(down)))
    return [reduce(np.add, (rows[:, :, v::across] for v in range(across)))]


@_rule(ops.Activate)
def _activate(op: ops.Activate, delta: Array, seen: Seen) -> Sequence[Array]:
    return [through(seen.x, op.activation, delta, seen.threads)]


@_rule(ops.Affine)
def _affine(op: ops.Affine, delta: Array, seen: Seen) -> Sequence[Array]:
    return [delta * seen.constants[op.gain].reshape(-1, 1, 1)]


def _summed_to(delta: Array, x: Array) -> Array:
    """The adjoint of broadcasting `x`."""
    axes = tuple(axis for axis in range(3) if x.shape[axis] != delta.shape[axis])
    return np.asarray(delta.sum(axes, keepdims=True)) if axes else delta


@_rule(ops.Add)
def _add(op: ops.Add, delta: Array, seen: Seen) -> Sequence[Array]:
    return [delta, _summed_to(delta, seen.inputs[1])]


@_rule(ops.Mul)
def _mul(op: ops.Mul, delta: Array, seen: Seen) -> Sequence[Array]:
    x, other = seen.inputs
    return [delta * other, _summed_to(delta * x, other)]


@_rule(ops.Concat)
def _concat(op: ops.Concat, delta: Array, seen: Seen) -> Sequence[Array]:
    return np.split(delta, np.cumsum([x.shape[op.axis] for x in seen.inputs[:-1]]), op.axis)


@_rule(ops.Slice)
def _slice(op: ops.Slice, delta: Array, seen: Seen) -> Sequence[Array]:
    result = np.zeros(seen.shape, delta.dtype)
    result[cells(op.start, op.step, delta.shape)] = delta
    return [result]


@_rule(ops.Embed)
def _embed(op: ops.Embed, delta: Array, seen: Seen) -> Sequence[Array]:
    return [delta[cells((0, 0, 0), op.step, seen.shape)]]


@_rule(ops.Rearrange)
def _rearrange(op: ops.Rearrange, delta: Array, seen: Seen) -> Sequence[Array]:
    if op.view:
        delta = delta.reshape([op.view[axis] for axis in op.axes]).transpose(np.argsort(op.axes))
    return [delta.reshape(seen.shape)]


@_rule(ops.Softmax)
def _softmax(op: ops.Softmax, delta: Array, seen: Seen) -> Sequence[Array]:
    return [softmax_back(delta, seen.y, op.runs)]


@_rule(ops.Gather)
def _gather(op: ops.Gather, delta: Array, seen: Seen) -> Sequence[Array]:
    result = np.zeros(seen.shape, delta.dtype)
    np.add.at(result, np.array(op.channels), delta)
    return [result]


@_rule(ops.IsMax)
def _is_max(op: ops.IsMax, delta: Array, seen: Seen) -> Sequence[Array]:
    return [np.zeros_like(delta)]


@_rule(ops.Constant)
def _constant(op: ops.Constant, delta: Array, seen: Seen) -> Sequence[Array]:
    return []
