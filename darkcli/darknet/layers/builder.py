"""What a layer calls to lower itself: each method adds ops to a program and returns their value."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from darkcli.darknet import ops
from darkcli.darknet.cfg.options import FLT_MAX
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.ops import Activation, Const, Literal, Value
from darkcli.darknet.shape import Shape, Window

# Darknet's names for members of a family of functions.
_FAMILIES = {
    "leaky": Activation("leaky", 0.1),
    "revleaky": Activation("leaky", 0.1),
    "relie": Activation("leaky", 0.01),
    "hardtan": Activation("clip", 1.0),
}


def elementwise(name: str) -> Activation | None:
    """The function that Darknet calls `name`, unless it works across channels."""
    return None if name.startswith("normalize_channels") else _FAMILIES.get(name, Activation(name))


def scalar(value: float) -> Literal:
    return Literal((1,), (value,))


def per_channel(values: Sequence[float]) -> Literal:
    return Literal((len(values),), tuple(values))


class Builder:
    """Collects a program. `find_tree` reads the tree file that the current layer names."""

    def __init__(self, shape: Shape, find_tree: Callable[[int], Tree] | None = None) -> None:
        self.input = Value(0, shape)
        self.outputs: list[Value] = []
        self._find_tree = find_tree
        self._count = 1
        self._nodes: list[ops.Node] = []
        self._states: list[ops.State] = []
        self._trees: dict[int, Tree] = {}

    @property
    def layer(self) -> int:
        return len(self.outputs)

    def finish(self) -> ops.Program:
        nodes, layers, states = tuple(self._nodes), tuple(self.outputs), tuple(self._states)
        return ops.Program(self.input, nodes, layers, states, self._trees)

    def fragment(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> ops.Fragment:
        """The nodes so far that the outputs need."""
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):
            if node.output in needed:
                needed.update(node.inputs)
                nodes.append(node)
        return ops.Fragment(tuple(inputs), tuple(reversed(nodes)), tuple(outputs))

    def emit(self, op: ops.Op, shape: Shape, *inputs: Value) -> Value:
        output = self.fresh(shape)
        self._nodes.append(ops.Node(op, inputs, output, self.layer))
        return output

    def fresh(self, shape: Shape) -> Value:
        """A value that no node computes yet, such as a state that `remember` will complete."""
        self._count += 1
        return Value(self._count - 1, shape)

    def remember(self, name: str, old: Value, new: Value) -> None:
        self._states.append(ops.State(self.layer, name, old, new))

    def tree(self) -> Tree:
        assert self._find_tree
        self._trees[self.layer] = self._find_tree(self.layer)
        return self._trees[self.layer]

    def add(self, x: Value, *others: Value) -> Value:
        for other in others:
            x = self.emit(ops.Add(), x.shape, x, other)
        return x

    def mul(self, x: Value, other: Value) -> Value:
        return self.emit(ops.Mul(), x.shape, x, other)

    def affine(self, x: Value, gain: Const | float, shift: Const | float = 0.0) -> Value:
        if (gain, shift) == (1, 0):
            return x
        gain, shift = (v if isinstance(v, Const) else scalar(v) for v in (gain, shift))
        return self.emit(ops.Affine(gain, shift), x.shape, x)

    def apply(self, x: Value, activation: Activation) -> Value:
        return x if activation == ops.LINEAR else self.emit(ops.Activate(activation), x.shape, x)

    def above(self, x: Value, limit: float) -> Value:
        """1 where `x` is above the limit, and 0 elsewhere."""
        return self.apply(x, Activation("threshold", limit))

    def activate(self, x: Value, name: str) -> Value:
        """Apply the activation that a cfg calls `name`."""
        if activation := elementwise(name):
            return self.apply(x, activation)
        if name.endswith("maxval"):
            x = self.add(x, self.affine(self.channel_max(x, 1), -1.0))
        x = self.apply(x, Activation("exp" if "softmax" in name else "relu"))
        return self.mul(x, self.apply(self.channel_sum(x, 1e-4), Activation("power", -1.0)))

    def reshape(self, x: Value, shape: Shape) -> Value:
        return x if x.shape == shape else self.emit(ops.Rearrange(), shape, x)

    def transpose(self, x: Value, *axes: int) -> Value:
        shape = Shape(*(x.shape[axis] for axis in axes))
        return self.emit(ops.Rearrange(tuple(x.shape), axes), shape, x)

    def gather(self, x: Value, channels: Sequence[int]) -> Value:
        return self.emit(ops.Gather(tuple(channels)), x.shape._replace(c=len(channels)), x)

    def is_max(self, x: Value) -> Value:
        return self.emit(ops.IsMax(), x.shape, x)

    def concat(self, parts: Sequence[Value], axis: int = 0) -> Value:
        if len(parts) == 1:
            return parts[0]
        shape = _resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        return self.emit(ops.Concat(axis), shape, *parts)

    def take(self, x: Value, start: int, count: int, axis: int = 0, step: int = 1) -> Value:
        """`count` cells along one axis, `step` apart."""
        if count == x.shape[axis]:
            return x
        corner, steps = _resized(Shape(0, 0, 0), axis, start), _resized(Shape(1, 1, 1), axis, step)
        return self.emit(ops.Slice(corner, steps), _resized(x.shape, axis, count), x)

    def reread(self, x: Value, shape: Shape) -> Value:
        """The start of `x`'s buffer as `shape`, with zeros after it if it is too short."""
        if x.shape.size != shape.size:
            x = self.with_channels(self.reshape(x, Shape(x.shape.size)), shape.size)
        return self.reshape(x, shape)

    def with_channels(self, x: Value, count: int, fill: float = 0.0) -> Value:
        """Surplus channels dropped, or missing ones filled."""
        if count <= x.shape.c:
            return self.take(x, 0, count)
        return self.emit(ops.Embed(fill=fill), x.shape._replace(c=count), x)

    def softmax(self, x: Value, runs: Sequence[int] = ()) -> Value:
        return self.emit(ops.Softmax(tuple(runs) or (x.shape.h,)), x.shape, x)

    def channel_sum(self, x: Value, plus: float) -> Value:
        ones = Literal((1, x.shape.c, 1, 1), (1.0,))
        return self.emit(ops.Conv(ones, scalar(plus), Window((1, 1))), x.shape._replace(c=1), x)

    def channel_max(self, x: Value, count: int) -> Value:
        """Channel q of the result is the maximum of channels q, q + count, q + 2 count, ..."""
        shape, rounds = x.shape._replace(c=count), -(-x.shape.c // count)
        x = self.with_channels(x, rounds * count, -FLT_MAX)
        x = self.reshape(x, Shape(1, rounds, shape.size))
        x = self.emit(ops.MaxPool(Window((rounds, 1))), Shape(1, 1, shape.size), x)
        return self.reshape(x, shape)

    def blur(self, x: Value, window: Window, shape: Shape) -> Value:
        """The fixed low-pass filter of `antialiasing`, on each channel."""
        taps = (0.5, 0.5) if window.kernel == (2, 2) else (0.25, 0.5, 0.25)
        weights = Literal((shape.c, 1, *window.kernel), tuple(a * b for a in taps for b in taps))
        biases = Literal((shape.c,), (0.0,))
        return self.emit(ops.Conv(weights, biases, window, groups=shape.c), shape, x)


def _resized(shape: Shape, axis: int, count: int) -> Shape:
    return shape._replace(**{Shape._fields[axis]: count})
