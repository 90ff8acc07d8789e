"""The rule of each op, in the few operators of a `Graph`. No tensor has more than three axes."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, product
from math import prod

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.shape import Shape, Window
from darkcli.runtime.devices.graph import CHW, Axes, Graph, Slide, Tensor
from darkcli.runtime.kernels.columns import gather
from darkcli.tensor import Array

Rule = Callable[..., Tensor]  # of the graph, the op, its node, and a tensor for each input
RULES: dict[type[ops.Op], Rule] = {}
_CORNER = (0, 0, 0)


def _rule(op: type[ops.Op]) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.setdefault(op, rule)


def _with(shape: Axes, axis: int, count: int) -> Shape:
    return Shape(*(count if own == axis else size for own, size in enumerate(shape)))


def _reshape(g: Graph, x: Tensor, *shape: int) -> Tensor:
    return x if x.shape == Shape(*shape) else g.reshape(x, Shape(*shape))


def _crop(g: Graph, x: Tensor, start: Axes, shape: Shape) -> Tensor:
    return x if x.shape == shape else g.crop(x, start, shape)


def _resize(g: Graph, x: Tensor, shape: Shape, fill: float = 0.0) -> Tensor:
    """Cut or filled at the end of each axis."""
    x = _crop(g, x, _CORNER, Shape(*map(min, x.shape, shape)))
    return x if x.shape == shape else g.pad(x, _CORNER, shape, fill)


def _around(shape: Shape, axis: int) -> Shape:
    """The cells before an axis, along it, and after it."""
    return Shape(prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :]))


def _pick(g: Graph, x: Tensor, start: Axes, steps: Axes, shape: Shape) -> Tensor:
    """`x[start::step]` on each axis: each step becomes a row, of which the start is kept."""
    spans = ((count - 1) * step + 1 for count, step in zip(shape, steps))
    x = _crop(g, x, start, Shape(*spans))
    for axis, (count, step) in enumerate(zip(shape, steps)):
        if x.shape[axis] > count:
            picked = _with(x.shape, axis, count)
            rows = _around(picked, axis)
            x = _resize(g, x, _with(picked, axis, count * step))
            x = _resize(g, _reshape(g, x, rows.c, rows.h, rows.w * step), rows)
            x = _reshape(g, x, *picked)
    return x


def _spread(g: Graph, x: Tensor, steps: Axes, fill: float = 0.0) -> Tensor:
    """The other way round: each cell is followed by `step - 1` of the fill."""
    for axis, step in enumerate(steps):
        if step > 1:
            rows, spread = _around(x.shape, axis), _with(x.shape, axis, x.shape[axis] * step)
            x = _resize(g, _reshape(g, x, *rows), rows._replace(w=rows.w * step), fill)
            x = _reshape(g, x, *spread)
    return x


def _slide(x: Tensor, window: Window, out: Shape) -> Slide:
    """It may have more positions than Darknet declares."""
    below, right = (max(cells, 0) for cells in window.pad_after(x.shape.area, out.area))
    rows, cols = (
        (x.shape.area[i] + window.pad[i] + after - window.span[i]) // window.stride[i] + 1
        for i, after in enumerate((below, right))
    )
    return Slide(window, (below, right), Shape(out.c, rows, cols))


def padded(g: Graph, x: Tensor, slide: Slide, fill: float) -> tuple[Tensor, Slide]:
    """The input with its padding, and the slide that needs no more."""
    (top, left), (below, right) = slide.window.pad, slide.after
    shape = Shape(x.shape.c, top + x.shape.h + below, left + x.shape.w + right)
    x = x if shape == x.shape else g.pad(x, (0, top, left), shape, fill)
    return x, Slide(slide.window._replace(pad=(0, 0)), (0, 0), slide.shape)


def _multiply(g: Graph, x: Tensor, weights: Array, biases: Array) -> Tensor:
    """Rows of weights times the flattened input, or times their group's part of it."""
    slide = Slide(Window((1, 1)), (0, 0), Shape(len(weights)))
    flat = _reshape(g, x, x.shape.size)
    return g.convolve(flat, weights.reshape(len(weights), -1, 1, 1), biases, slide, ops.LINEAR)


@_rule(ops.Conv)
def _conv(g: Graph, op: ops.Conv, node: ops.Node, x: Tensor) -> Tensor:
    slide = _slide(x, op.window, node.output.shape)
    if op.pad_value:
        x, slide = padded(g, x, slide, op.pad_value)
    fused = op.activation if op.activation.name in g.FUSED else ops.LINEAR
    y = g.convolve(x, g.constants[op.weights], g.constants[op.biases], slide, fused)
    y = _resize(g, y, node.output.shape)
    return y if fused == op.activation else activate(g, y, op.activation)


@_rule(ops.Deconv)
def _deconv(g: Graph, op: ops.Deconv, node: ops.Node, x: Tensor) -> Tensor:
    """A convolution of the spread input with the mirrored weights."""
    (kh, kw), stride, (top, left), _ = op.window
    out, x = node.output.shape, _spread(g, x, (1, *stride))
    slide = _slide(
        x, Window((kh, kw), pad=(kh - 1, kw - 1)), Shape(out.c, top + out.h, left + out.w)
    )
    weights = g.constants[op.weights].swapaxes(0, 1)[:, :, ::-1, ::-1]
    y = g.convolve(x, weights, g.constants[op.biases], slide, ops.LINEAR)
    return _crop(g, y, (0, top, left), out)


@_rule(ops.Local)
def _local(g: Graph, op: ops.Local, node: ops.Node, x: Tensor) -> Tensor:
    """The windows are laid end to end, and each is a group of one convolution."""
    out, window, channels = node.output.shape, op.window, x.shape.c
    x, _ = padded(g, x, _slide(x, window, out), 0.0)
    places, taps = out.h * out.w, []
    for row, col in product(*map(range, window.kernel)):
        tap = _pick(g, x, (0, row, col), (1, *window.stride), out._replace(c=channels))
        taps.append(_reshape(g, tap, channels, 1, places))
    columns = g.transpose(join(g, taps, 1), (2, 0, 1))
    weights = g.constants[op.weights].reshape(out.size, -1)
    biases = g.constants[op.biases].reshape(out.c, places).T.ravel()
    y = _reshape(g, _multiply(g, columns, weights, biases), places, out.c, 1)
    return _reshape(g, g.transpose(y, (1, 0, 2)), *out)


@_rule(ops.Dense)
def _dense(g: Graph, op: ops.Dense, node: ops.Node, x: Tensor) -> Tensor:
    return _multiply(g, x, g.constants[op.weights], g.constants[op.biases])


@_rule(ops.MaxPool)
def _max_pool(g: Graph, op: ops.MaxPool, node: ops.Node, x: Tensor) -> Tensor:
    return _resize(g, g.pool("max", x, _slide(x, op.window, node.output.shape)), node.output.shape)


@_rule(ops.AvgPool)
def _average_pool(g: Graph, op: ops.AvgPool, node: ops.Node, x: Tensor) -> Tensor:
    """The mean with a padding of zeros, divided by the part of each window that is inside."""
    out = node.output.shape
    y = _resize(g, g.pool("mean", *padded(g, x, _slide(x, op.window, out), 0.0)), out)
    inside = gather(np.ones((1, *x.shape.area)), op.window, out.area).mean(axis=0)
    return y if inside.min() == 1 else g.binary("div", y, inside.reshape(1, *out.area))


@_rule(ops.Upsample)
def _upsample(g: Graph, op: ops.Upsample, node: ops.Node, x: Tensor) -> Tensor:
    return g.upsample(x, node.output.shape)


@_rule(ops.Activate)
def _activate(g: Graph, op: ops.Activate, node: ops.Node, x: Tensor) -> Tensor:
    return activate(g, x, op.activation)


@_rule(ops.Affine)
def _affine(g: Graph, op: ops.Affine, node: ops.Node, x: Tensor) -> Tensor:
    for kind, const, neutral in ("mul", op.gain, 1), ("add", op.shift, 0):
        values = g.constants[const].reshape(-1, 1, 1)
        if (values != neutral).any():
            x = g.binary(kind, x, values if values.size > 1 else values.item())
    return x


@_rule(ops.Add)
def _add(g: Graph, op: ops.Add, node: ops.Node, x: Tensor, other: Tensor) -> Tensor:
    return g.binary("add", x, other)


@_rule(ops.Mul)
def _mul(g: Graph, op: ops.Mul, node: ops.Node, x: Tensor, other: Tensor) -> Tensor:
    return g.binary("mul", x, other)


@_rule(ops.Concat)
def _concat(g: Graph, op: ops.Concat, node: ops.Node, *parts: Tensor) -> Tensor:
    return join(g, list(parts), op.axis)


def join(g: Graph, parts: list[Tensor], axis: int) -> Tensor:
    shape = _with(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return parts[0] if len(parts) == 1 else g.concat(parts, axis, shape)


@_rule(ops.Slice)
def _slice(g: Graph, op: ops.Slice, node: ops.Node, x: Tensor) -> Tensor:
    return _pick(g, x, op.start, op.step, node.output.shape)


@_rule(ops.Embed)
def _embed(g: Graph, op: ops.Embed, node: ops.Node, x: Tensor) -> Tensor:
    return _resize(g, _spread(g, x, op.step, op.fill), node.output.shape, op.fill)


@_rule(ops.Rearrange)
def _rearrange(g: Graph, op: ops.Rearrange, node: ops.Node, x: Tensor) -> Tensor:
    if len(op.view) == len(CHW):
        return _reshape(g, g.transpose(_reshape(g, x, *op.view), op.axes), *node.output.shape)
    order = list(range(len(op.view)))
    for done, axis in enumerate(op.axes):  # each in turn passes those that it has to precede
        if (place := order.index(axis)) != done:
            sizes = [op.view[own] for own in order]
            before, passed, after = prod(sizes[:done]), prod(sizes[done:place]), sizes[place + 1 :]
            x = _swap(g, x, before, passed, sizes[place], prod(after))
            order.insert(done, order.pop(place))
    return _reshape(g, x, *node.output.shape)


def _swap(g: Graph, x: Tensor, before: int, first: int, second: int, after: int) -> Tensor:
    """Of four axes, the middle two change places: the first goes last, and is then passed."""
    x = g.transpose(_reshape(g, x, before, first, second * after), (0, 2, 1))
    if after == 1:
        return x
    return g.transpose(_reshape(g, x, before * second, after, first), (0, 2, 1))


@_rule(ops.Softmax)
def _softmax(g: Graph, op: ops.Softmax, node: ops.Node, x: Tensor) -> Tensor:
    runs = zip(accumulate(op.runs, initial=0), op.runs)
    parts = [_crop(g, x, (0, start, 0), x.shape._replace(h=length)) for start, length in runs]
    return join(g, [g.softmax(part) for part in parts], 1)


@_rule(ops.Constant)
def _constant(g: Graph, op: ops.Constant, node: ops.Node) -> Tensor:
    return g.constant(g.constants[op.value].reshape(node.output.shape))


def activate(g: Graph, x: Tensor, activation: ops.Activation) -> Tensor:
    return g.function(x, activation) or FUNCTIONS[activation.name](g, x, activation.a)


def _apply(g: Graph, name: str, x: Tensor) -> Tensor:
    return activate(g, x, ops.Activation(name))


def _line(g: Graph, x: Tensor, slope: float, offset: float) -> Tensor:
    return g.binary("add", g.binary("mul", x, slope), offset)


def _clip(g: Graph, x: Tensor, low: float, high: float) -> Tensor:
    return g.binary("min", g.binary("max", x, low), high)


def _bent(g: Graph, x: Tensor, low: float, high: float, inside: float, outside: float) -> Tensor:
    """Through the origin, with one slope from `low` to `high` and another beyond."""
    middle = g.binary("mul", _clip(g, x, low, high), inside - outside)
    return g.binary("add", middle, g.binary("mul", x, outside))


def _stair(g: Graph, x: Tensor, _: float) -> Tensor:
    step = _apply(g, "floor", g.binary("mul", x, 0.5))
    return g.binary("add", step, _apply(g, "relu", g.binary("sub", x, _line(g, step, 2, 1))))


def _gelu(g: Graph, x: Tensor, _: float) -> Tensor:
    inner = g.binary("mul", x, _line(g, g.binary("mul", x, x), 0.035677, 0.797885))
    return g.binary("mul", x, _line(g, _apply(g, "tanh", inner), 0.5, 0.5))


def _mish(g: Graph, x: Tensor, _: float) -> Tensor:
    """With p = sigmoid(x) and n = p (2 - p), tanh(softplus(x)) is n / (2 - n)."""
    p = _apply(g, "logistic", x)
    n = g.binary("mul", p, g.binary("rsub", p, 2))
    return g.binary("mul", x, g.binary("div", n, g.binary("rsub", n, 2)))


def _selu(g: Graph, x: Tensor, _: float) -> Tensor:
    below = g.binary("mul", _apply(g, "elu", g.binary("min", x, 0)), 1.6732)
    return g.binary("mul", g.binary("add", _apply(g, "relu", x), below), 1.0507)


# Every format has leaky, relu, logistic, tanh, exp, elu, floor and threshold.
FUNCTIONS: dict[str, Callable[[Graph, Tensor, float], Tensor]] = {
    "linear": lambda g, x, _: x,
    "swish": lambda g, x, _: g.binary("mul", x, _apply(g, "logistic", x)),
    "mish": _mish,
    "hard_mish": lambda g, x, _: g.binary("mul", x, _clip(g, _line(g, x, 0.5, 1), 0, 1)),
    "relu6": lambda g, x, _: _clip(g, x, 0, 6),
    "clip": lambda g, x, limit: _clip(g, x, -limit, limit),
    "loggy": lambda g, x, _: _apply(g, "tanh", g.binary("mul", x, 0.5)),
    "power": lambda g, x, a: g.binary("rdiv", x, 1) if a == -1 else g.binary("pow", x, a),
    "sign": lambda g, x, _: _line(g, _apply(g, "threshold", x), 2, -1),
    "ramp": lambda g, x, _: g.binary("add", _apply(g, "relu", x), g.binary("mul", x, 0.1)),
    "selu": _selu,
    "plse": lambda g, x, _: g.binary("add", _bent(g, x, -4, 4, 0.125, 0.01), 0.5),
    "lhtan": lambda g, x, _: _bent(g, x, 0, 1, 1, 0.001),
    "stair": _stair,
    "gelu": _gelu,
}
