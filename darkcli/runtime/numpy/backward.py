"""A forward pass that keeps every value, the walk back through it, and each op's gradient rule.

A rule goes from the delta at an op's output to one for each of its inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.layers import INPUT
from darkcli.darknet.shape import Shape
from darkcli.runtime.kernels.activations import READ_OFF_RESULT, through
from darkcli.runtime.kernels.adjoints import (
    average_pool_back,
    convolve_back,
    max_pool_back,
    softmax_back,
)
from darkcli.runtime.kernels.columns import gather, scatter
from darkcli.runtime.kernels.threads import default_threads, serial_blas
from darkcli.runtime.numpy.steps import cells, prepare
from darkcli.runtime.numpy.tuning import Tuning
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array


def unfused(program: ops.Program, keep: Collection[str] = READ_OFF_RESULT) -> ops.Program:
    """The same program, with a node of its own for each activation but those to `keep` fused.

    By default they are those whose gradient does not need their argument.
    """
    nodes, ids = [], count(-1, -1)  # the builder counts upwards
    for node in program.nodes:
        op = node.op
        if isinstance(op, ops.Conv) and op.activation.name not in keep:
            sums = ops.Value(next(ids), node.output.shape)
            nodes.append(node._replace(op=replace(op, activation=ops.LINEAR), output=sums))
            node = node._replace(op=ops.Activate(op.activation), inputs=(sums,))
        nodes.append(node)
    return program._replace(nodes=tuple(nodes))


class Tape:
    """One sample's run through a program, in which recurrent layers start from zero.

    Layers that share a value also share a gradient, so lower the program with `distinct`.
    """

    def __init__(
        self, program: ops.Program, constants: Constants, x: Array, threads: int | None = None
    ) -> None:
        self.program, self._constants = unfused(program), constants
        self._threads = threads or default_threads()
        self._values = {
            state.old.id: np.zeros(state.old.shape, x.dtype) for state in program.states
        }
        self._values[program.input.id] = x
        with serial_blas(), np.errstate(all="ignore"):
            for node in self.program.nodes:
                step = prepare(node, constants, Tuning(self._threads))
                self._values[node.output.id] = np.ascontiguousarray(step(*self._inputs(node)))

    def _inputs(self, node: ops.Node) -> list[Array]:
        return [self._values[value.id] for value in node.inputs]

    def _id(self, layer: int) -> int:
        return (self.program.input if layer == INPUT else self.program.layers[layer]).id

    def output(self, layer: int) -> Array:
        """Of a layer, or the input for INPUT. It must not be changed."""
        return self._values[self._id(layer)]

    def backward(self, last: int, seed: Array) -> Iterator[tuple[int, Array]]:
        """The gradient of `sum(seed * output(last))` at each layer's output, then at INPUT.

        Layers come last first, and those that do not lead to `last` are left out. The arrays must
        not be changed.
        """
        deltas, nodes = {self._id(last): seed}, list(self.program.nodes)
        with serial_blas():
            for layer in range(last, INPUT - 1, -1):
                with np.errstate(all="ignore"):
                    while nodes and nodes[-1].layer > layer:
                        step_back(nodes.pop(), self._values, deltas, self._constants, self._threads)
                if self._id(layer) in deltas:
                    yield layer, deltas[self._id(layer)]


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
