"""From ops to an ONNX graph.

The rule of an op adds operators to the graph, and returns the tensor of its result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import FLT_MAX
from darkcli.darknet.ops import Program
from darkcli.darknet.shape import Pair, Window
from darkcli.runtime.kernels.columns import gather
from darkcli.runtime.numpy.fragments import literals
from darkcli.runtime.onnx.graph import Graph, Operand, ints
from darkcli.runtime.translation import INPUT, add_program
from darkcli.runtime.weights.constants import Constants

Rule = Callable[..., str]  # of the graph, the op, its node, and a tensor for each input
RULES: dict[type[ops.Op], Rule] = {}


def translate(
    program: Program,
    constants: Constants,
    batch: int | None = 1,
    fed_from: int | None = None,
    for_cpu: bool = False,
    input_name: str = INPUT,
) -> Graph:
    g = Graph(constants, batch, for_cpu)
    add_program(g, RULES, program, fed_from, input_name)
    return g


def translate_fragment(g: Graph, fragment: ops.Fragment, *inputs: str) -> list[str]:
    """Adds its nodes to the graph, and returns the tensors of its outputs."""
    g.constants = {**g.constants, **literals(fragment)}
    known: dict[ops.Value, Operand] = dict(zip(fragment.inputs, inputs, strict=True))
    for node in fragment.nodes:
        if isinstance(node.op, ops.Constant):  # it broadcasts over any batch, with no Expand
            known[node.output] = g.constants[node.op.value][None]
        else:
            operands = [known[value] for value in node.inputs]
            known[node.output] = RULES[type(node.op)](g, node.op, node, *operands)
    return [str(known[value]) for value in fragment.outputs]


def _rule(op: type[ops.Op]) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(op, rule)


def _margins(window: Window, node: ops.Node) -> tuple[Pair, Pair]:
    """Padding after the input, symmetric where that will do, and the positions that it gives."""
    area, out = node.inputs[0].shape.area, node.output.shape.area

    def axis(i: int) -> Pair:
        room = area[i] + window.pad[i] - window.span[i]
        symmetric = (room + window.pad[i]) // window.stride[i] + 1 == out[i]
        after = window.pad[i] if symmetric else max(window.pad_after(area, out)[i], 0)
        return after, (room + after) // window.stride[i] + 1

    (below, rows), (right, cols) = axis(0), axis(1)
    return (below, right), (rows, cols)


def _slide(
    g: Graph,
    kind: str,
    window: Window,
    node: ops.Node,
    fill: float | None,
    x: Operand,
    *operands: Operand,
    **attributes: Any,
) -> str:
    """A sliding operator with its own padding, or after a margin of `fill`."""
    after, positions = _margins(window, node)
    pads = [*window.pad, *after]
    if fill is not None and any(pads):
        x, pads = g.pad(x, (0, *window.pad), (0, *after), fill), [0] * 4
    geometry = {"kernel_shape": window.kernel, "strides": window.stride, "pads": pads}
    y = g.op(kind, x, *operands, **geometry, **attributes)
    for axis, (count, wanted) in enumerate(zip(positions, node.output.shape.area), start=1):
        y = y if count == wanted else g.take(y, axis, 0, wanted)
    return y


def _overhangs(window: Window, node: ops.Node) -> bool:
    """Whether a pool has more padding than runtimes accept."""
    pads = (*window.pad, *_margins(window, node)[0])
    return any(pad >= size for pad, size in zip(pads, window.kernel * 2))


@_rule(ops.Conv)
def _conv(g: Graph, op: ops.Conv, node: ops.Node, x: str) -> str:
    attributes = {"group": op.groups, "dilations": op.window.dilation}
    fill = op.pad_value or None
    y = _slide(g, "Conv", op.window, node, fill, x, op.weights, op.biases, **attributes)
    return activate(g, y, op.activation)


@_rule(ops.Deconv)
def _deconv(g: Graph, op: ops.Deconv, node: ops.Node, x: str) -> str:
    kernel, stride, pad, _ = op.window
    geometry = {"kernel_shape": kernel, "strides": stride, "pads": pad * 2}
    return g.op("ConvTranspose", x, op.weights, op.biases, **geometry)


@_rule(ops.Local)
def _local(g: Graph, op: ops.Local, node: ops.Node, x: str) -> str:
    source, out = node.inputs[0].shape, node.output.shape
    places = np.arange(1, source.size + 1).reshape(source)  # 0 is the padding
    cells = g.pad(g.reshape(x, source.size), [1], [0], 0)
    columns = g.op("Gather", cells, gather(places, op.window, out.area).T[:, :, None], axis=1)
    sums = g.op("MatMul", g.constants[op.weights].reshape(out.h * out.w, out.c, -1), columns)
    return g.op("Add", g.reshape(g.transpose(sums, 1, 0, 2), *out), op.biases)


@_rule(ops.Dense)
def _dense(g: Graph, op: ops.Dense, node: ops.Node, x: str) -> str:
    flat = g.reshape(x, node.inputs[0].shape.size)
    return g.reshape(g.op("Gemm", flat, op.weights, op.biases, transB=1), *node.output.shape)


@_rule(ops.MaxPool)
def _max_pool(g: Graph, op: ops.MaxPool, node: ops.Node, x: str) -> str:
    fill = -FLT_MAX if _overhangs(op.window, node) else None
    return _slide(g, "MaxPool", op.window, node, fill, x)


@_rule(ops.AvgPool)
def _average_pool(g: Graph, op: ops.AvgPool, node: ops.Node, x: str) -> str:
    area = node.inputs[0].shape.area
    if op.window == Window(area) and node.output.shape.area == (1, 1):
        return g.op("GlobalAveragePool", x)
    if not _overhangs(op.window, node):
        return _slide(g, "AveragePool", op.window, node, None, x, count_include_pad=0)

    # A Pad before the pool would not do: onnxruntime 1.19 merges the two, then refuses the result.
    def sums(cells: Operand, channels: int) -> str:
        ones = np.ones((channels, 1, *op.window.kernel))
        return _slide(g, "Conv", op.window, node, None, cells, ones, group=channels)

    return g.op("Div", sums(x, node.output.shape.c), sums(np.ones((1, 1, *area)), 1))


@_rule(ops.Upsample)
def _upsample(g: Graph, op: ops.Upsample, node: ops.Node, x: str) -> str:
    how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.op("Resize", x, "", np.array([1.0, 1.0, *op.stride]), mode="nearest", **how)


@_rule(ops.Activate)
def _activate(g: Graph, op: ops.Activate, node: ops.Node, x: str) -> str:
    return activate(g, x, op.activation)


@_rule(ops.Affine)
def _affine(g: Graph, op: ops.Affine, node: ops.Node, x: str) -> str:
    gain, shift = (g.constants[const].reshape(1, -1, 1, 1) for const in (op.gain, op.shift))
    y = g.op("Mul", x, gain)
    return g.op("Add", y, shift) if shift.any() else y


@_rule(ops.Add)
def _add(g: Graph, op: ops.Add, node: ops.Node, x: str, other: str) -> str:
    return g.op("Add", x, other)


@_rule(ops.Mul)
def _mul(g: Graph, op: ops.Mul, node: ops.Node, x: str, other: str) -> str:
    return g.op("Mul", x, other)


@_rule(ops.Concat)
def _concat(g: Graph, op: ops.Concat, node: ops.Node, *parts: str) -> str:
    return g.concat(parts, op.axis)


@_rule(ops.Slice)
def _slice(g: Graph, op: ops.Slice, node: ops.Node, x: str) -> str:
    for axis, (size, count) in enumerate(zip(node.inputs[0].shape, node.output.shape)):
        if count != size:
            x = g.take(x, axis, op.start[axis], count, op.step[axis])
    return x


@_rule(ops.Embed)
def _embed(g: Graph, op: ops.Embed, node: ops.Node, x: str) -> str:
    source, out = node.inputs[0].shape, node.output.shape
    x = g.pad(x, (0, 0, 0), [count - size for size, count in zip(source, out)], op.fill)
    for axis, (size, count, step) in enumerate(zip(source, out, op.step)):
        if step > 1 and size > 1:
            order = np.full(count, size)  # the first cell of the margin
            order[: size * step : step] = range(size)
            x = g.op("Gather", x, order, axis=axis + 1)
    return x


@_rule(ops.Rearrange)
def _rearrange(g: Graph, op: ops.Rearrange, node: ops.Node, x: str) -> str:
    if op.view == node.inputs[0].shape and node.output.shape == tuple(op.view[a] for a in op.axes):
        return g.transpose(x, *op.axes)
    if op.view:
        x = g.transpose(g.reshape(x, *op.view), *op.axes)
    return g.reshape(x, *node.output.shape)


@_rule(ops.Softmax)
def _softmax(g: Graph, op: ops.Softmax, node: ops.Node, x: str) -> str:
    if len(op.runs) == 1:
        return g.op("Softmax", x, axis=2)
    # A tree has thousands of runs but few lengths, so the runs of each length go together.
    (c, _, w), runs = node.output.shape, np.array(op.runs)
    starts = np.cumsum(runs) - runs
    places = [starts[runs == length, None] + np.arange(length) for length in np.unique(runs)]
    parts = [
        g.reshape(g.op("Softmax", g.op("Gather", x, some, axis=2), axis=3), c, some.size, w)
        for some in places
    ]
    return g.op("Gather", g.concat(parts, 1), np.argsort(np.concatenate(places, None)), axis=2)


@_rule(ops.Gather)
def _gather(g: Graph, op: ops.Gather, node: ops.Node, x: str) -> str:
    return g.op("Gather", x, ints(*op.channels), axis=1)


@_rule(ops.IsMax)
def _is_max(g: Graph, op: ops.IsMax, node: ops.Node, x: str) -> str:
    return g.op("Where", g.op("Equal", x, g.op("ReduceMax", x, axes=[1])), 1, 0)


@_rule(ops.Constant)
def _constant(g: Graph, op: ops.Constant, node: ops.Node) -> str:
    batch = ints(g.batch) if g.batch else g.op("Gather", g.op("Shape", INPUT), ints(0), axis=0)
    sizes = g.op("Concat", batch, ints(*node.output.shape), axis=0)
    return g.op("Expand", g.constants[op.value].reshape(1, *node.output.shape), sizes)


def activate(g: Graph, x: str, activation: ops.Activation) -> str:
    """In the patterns that other runtimes know to fuse."""
    return FUNCTIONS[activation.name](g, x, activation.a)


def _line(g: Graph, x: str, slope: float, offset: float) -> str:
    return g.op("Add", g.op("Mul", x, slope), offset)


def _bent(g: Graph, x: str, low: float, high: float, inside: float, outside: float) -> str:
    """Through the origin, with one slope from `low` to `high` and another beyond."""
    middle = g.op("Clip", x, low, high)
    return g.op("Add", g.op("Mul", middle, inside - outside), g.op("Mul", x, outside))


def _stair(g: Graph, x: str, _: float) -> str:
    step = g.op("Floor", g.op("Mul", x, 0.5))
    return g.op("Add", step, g.op("Relu", g.op("Sub", x, _line(g, step, 2, 1))))


def _gelu(g: Graph, x: str, _: float) -> str:
    inner = g.op("Mul", x, _line(g, g.op("Mul", x, x), 0.035677, 0.797885))
    return g.op("Mul", x, _line(g, g.op("Tanh", inner), 0.5, 0.5))


def _mish(g: Graph, x: str, _: float) -> str:
    if not g.for_cpu:
        return g.op("Mul", x, g.op("Tanh", g.op("Softplus", x)))
    # With p = sigmoid(x) and n = p (2 - p), tanh(softplus(x)) is n / (2 - n).
    p = g.op("Sigmoid", x)
    n = g.op("Mul", p, g.op("Sub", 2, p))
    return g.op("Mul", x, g.op("Div", n, g.op("Sub", 2, n)))


FUNCTIONS: dict[str, Callable[[Graph, str, float], str]] = {
    "linear": lambda g, x, _: x,
    "leaky": lambda g, x, slope: g.op("LeakyRelu", x, alpha=float(slope)),
    "logistic": lambda g, x, _: g.op("Sigmoid", x),
    "swish": lambda g, x, _: g.op("Mul", x, g.op("Sigmoid", x)),
    "mish": _mish,
    "hard_mish": lambda g, x, _: g.op("Mul", x, g.op("HardSigmoid", x, alpha=0.5, beta=1.0)),
    "relu": lambda g, x, _: g.op("Relu", x),
    "relu6": lambda g, x, _: g.op("Clip", x, 0, 6),
    "clip": lambda g, x, limit: g.op("Clip", x, -limit, limit),
    "tanh": lambda g, x, _: g.op("Tanh", x),
    "loggy": lambda g, x, _: g.op("Tanh", g.op("Mul", x, 0.5)),
    "exp": lambda g, x, _: g.op("Exp", x),
    "power": lambda g, x, exponent: g.op("Pow", x, exponent),
    "sign": lambda g, x, _: g.op("Where", g.op("Greater", x, 0), 1, -1),
    "threshold": lambda g, x, limit: g.op("Where", g.op("Greater", x, limit), 1, 0),
    "ramp": lambda g, x, _: g.op("Add", g.op("Relu", x), g.op("Mul", x, 0.1)),
    "elu": lambda g, x, _: g.op("Elu", x, alpha=1.0),
    "selu": lambda g, x, _: g.op("Selu", x, alpha=1.6732, gamma=1.0507),
    "plse": lambda g, x, _: g.op("Add", _bent(g, x, -4, 4, 0.125, 0.01), 0.5),
    "lhtan": lambda g, x, _: _bent(g, x, 0, 1, 1, 0.001),
    "stair": _stair,
    "gelu": _gelu,
}
