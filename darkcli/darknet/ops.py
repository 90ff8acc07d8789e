"""The few operations to which every layer is lowered, and the program that they make up.

The NumPy engine, its gradients and each table of export rules implement every op once. All values
are C x H x W, and a node's output shape is given, never inferred. Nothing here holds an array:
a `Const` is a recipe that `darkcli.runtime.weights.constants` evaluates.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.shape import Pair, Shape, Window


class Const:
    """An array that does not depend on the input."""


@dataclass(frozen=True)
class Stored(Const):
    """A parameter as the weights file has it."""

    layer: int
    name: str


@dataclass(frozen=True)
class Literal(Const):
    """Fixed values, repeated until they fill the shape."""

    shape: tuple[int, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class NormGain(Const):
    """Batch norm's factor: `scales / (sqrt(variance + epsilon[0]) + epsilon[1])`."""

    scales: Const
    variance: Const
    epsilon: tuple[float, float]


@dataclass(frozen=True)
class NormShift(Const):
    """Batch norm's offset: `biases - gain * mean`."""

    biases: Const
    mean: Const
    gain: Const


@dataclass(frozen=True)
class Scaled(Const):
    """Weights with each filter, along `axis`, multiplied by its gain."""

    weights: Const
    gain: Const
    axis: int = 0


@dataclass(frozen=True)
class Binarized(Const):
    """Each weight as plus or minus the mean magnitude of its filter."""

    weights: Const


@dataclass(frozen=True)
class MixingWeight(Const):
    """One row of a weighted shortcut's weights, normalised across the rows."""

    weights: Const
    row: int
    normalization: str  # none, relu or softmax


class Activation(NamedTuple):
    """An element-wise function.

    `a` is leaky's slope, clip's limit, power's exponent, or the value above which threshold gives
    1 and not 0.
    """

    name: str = "linear"
    a: float = 0.0


LINEAR = Activation()
DISCONTINUOUS = frozenset({"sign", "stair", "threshold"})  # a rounding error becomes a whole step


class Op:
    """One step of a program."""


@dataclass(frozen=True)
class Conv(Op):
    """`activation(weights * x + biases)`. Weights are (filters, C / groups, kh, kw)."""

    weights: Const
    biases: Const
    window: Window
    groups: int = 1
    pad_value: float = 0.0
    activation: Activation = LINEAR


@dataclass(frozen=True)
class Deconv(Op):
    """The adjoint of a convolution, plus biases. Weights are (C, filters, kh, kw)."""

    weights: Const
    biases: Const
    window: Window


@dataclass(frozen=True)
class Local(Op):
    """A convolution with its own filters at each position.

    Weights are (positions, filters, C, kh, kw); biases have the output's shape.
    """

    weights: Const
    biases: Const
    window: Window


@dataclass(frozen=True)
class Dense(Op):
    """`weights @ x.ravel() + biases`, as N x 1 x 1."""

    weights: Const
    biases: Const


@dataclass(frozen=True)
class MaxPool(Op):
    """The largest cell of each window that lies inside the input, or -FLT_MAX if none does."""

    window: Window


@dataclass(frozen=True)
class AvgPool(Op):
    """The mean of the cells of each window that lie inside the input."""

    window: Window


@dataclass(frozen=True)
class Upsample(Op):
    """Each cell repeated `stride` times down and across."""

    stride: Pair


@dataclass(frozen=True)
class Activate(Op):
    activation: Activation


@dataclass(frozen=True)
class Affine(Op):
    """`x * gain + shift`; each has one value, or one per channel."""

    gain: Const
    shift: Const


@dataclass(frozen=True)
class Add(Op):
    """The sum of two inputs. The first has the output's shape, and the second broadcasts."""


@dataclass(frozen=True)
class Mul(Op):
    """The product of two inputs. The first has the output's shape, and the second broadcasts."""


@dataclass(frozen=True)
class Concat(Op):
    axis: int


@dataclass(frozen=True)
class Slice(Op):
    """`x[start::step]` on each axis, for as many cells as the output has."""

    start: tuple[int, int, int]
    step: tuple[int, int, int] = (1, 1, 1)


@dataclass(frozen=True)
class Embed(Op):
    """The input set at every `step`-th cell of a larger output, from its corner; `fill` between."""

    step: tuple[int, int, int] = (1, 1, 1)
    fill: float = 0.0


@dataclass(frozen=True)
class Rearrange(Op):
    """`x.reshape(view).transpose(axes).reshape(output)`. Without a view, a plain reshape."""

    view: tuple[int, ...] = ()
    axes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Softmax(Op):
    """A softmax along axis 1, separately in consecutive runs of the given lengths."""

    runs: tuple[int, ...]


@dataclass(frozen=True)
class Gather(Op):
    """The given channels, in that order. Only class trees need it."""

    channels: tuple[int, ...]


@dataclass(frozen=True)
class IsMax(Op):
    """1 where no other channel is larger, and 0 elsewhere. Only class trees need it."""


@dataclass(frozen=True)
class Constant(Op):
    """Takes no input."""

    value: Const


class Value(NamedTuple):
    """An activation of a program. Each is computed by one node, or is the input or a state."""

    id: int
    shape: Shape


class Node(NamedTuple):
    op: Op
    inputs: tuple[Value, ...]
    output: Value
    layer: int


class State(NamedTuple):
    """What a recurrent layer remembers: `old` starts at zero, then is the last step's `new`."""

    layer: int
    name: str
    old: Value
    new: Value


class Program(NamedTuple):
    input: Value
    nodes: tuple[Node, ...]  # in running order, which is also the layers' order
    layers: tuple[Value, ...]  # each layer's output; one that passes its input on shares its value
    states: tuple[State, ...]
    trees: dict[int, Tree]  # by layer


class Fragment(NamedTuple):
    """Ops outside the layers, such as those that decode boxes. Their constants are `Literal`s."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]  # in running order
    outputs: tuple[Value, ...]


def constants_of(owner: Op | Const) -> list[Const]:
    """The constants that an op or a recipe uses directly."""
    return [field for field in vars(owner).values() if isinstance(field, Const)]


def first_jump(nodes: Iterable[Node]) -> Node | None:
    """The first node in which a rounding error can become a whole step."""
    for node in nodes:
        activation = getattr(node.op, "activation", LINEAR)
        if isinstance(node.op, IsMax) or activation.name in DISCONTINUOUS:
            return node
    return None
