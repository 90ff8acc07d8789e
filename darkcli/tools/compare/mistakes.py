"""The usual mistakes of a port, and running a network as a port would that makes some of them.

Each is a change to the input, the weights or the nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.dialects import DIALECTS
from darkcli.darknet.network import Network
from darkcli.darknet.ops import Program
from darkcli.darknet.shape import Shape
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.weights.arrays import Weights
from darkcli.runtime.weights.constants import evaluate
from darkcli.tensor import Array

Change = Callable[[Array], Array]


class Mistake(NamedTuple):
    code: str
    message: str
    on_input: Change | None = None  # of N x C x H x W
    on_node: Callable[[ops.Node], ops.Op] | None = None
    on_stored: Change | None = None  # of the weights, as their file has them
    on_folded: Change | None = None  # of the weights, with batch norm folded in
    on_output: Change | None = None  # of every node

    @property
    def kind(self) -> str:
        """A port makes only one mistake of a kind."""
        return "input-range" if self.code == "input-mean" else self.code


@dataclass
class Foreign(ops.Op):
    """What a port may compute, but no Darknet layer does."""

    step: Callable[..., Array]


_EPSILONS = {
    (1e-6, 0.0): "OpenCV's",
    (1e-3, 0.0): "Keras's",
    (1e-4, 0.0): "that of some YOLOv3 ports",
    **{dialect.norm_epsilon: f"{name}'s Darknet's" for name, dialect in DIALECTS.items()},
}
_SLOPES = {
    0.01: "PyTorch's and ONNX's default",
    0.2: "TensorFlow's default",
    0.3: "Keras's default",
    0.125: "a fixed-point shift",
    0.0: "a plain ReLU",
}
_SAMPLING: dict[str, Callable[[Array, int, int], Array]] = {  # output cells to input positions
    "half-pixel centres": lambda i, size, stride: (i + 0.5) / stride - 0.5,
    "corners aligned": lambda i, size, stride: i * (size - 1) / max(size * stride - 1, 1),
    "TensorFlow 1's grid": lambda i, size, stride: i / stride,
}
# The order in which a port prepares its input. A dump's own input is the result of them all.
_ORDER = {"resize": 0, "input-range": 1, "bgr": 2, "input": 4}
_IMAGENET_MEAN = np.reshape([0.485, 0.456, 0.406], (3, 1, 1))
_IMAGENET_STD = np.reshape([0.229, 0.224, 0.225], (3, 1, 1))
_CAFFE_MEAN = np.reshape([123.68, 116.779, 103.939], (3, 1, 1))


def to_half(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(values.dtype)


FLOAT16 = Mistake(
    "float16",
    "the port rounds to float16, which causes errors of this size",
    on_input=to_half,
    on_folded=to_half,
    on_output=to_half,
)


def usual_mistakes(network: Network) -> Iterator[Mistake]:
    yield from _of_the_input(network.input_shape.c)
    yield from _of_the_layers()
    message = "routes join their sources in reverse order; Darknet keeps the order of `layers`"
    routes = {layer.index for layer in network.layers if layer.kind == "route"}
    yield Mistake("concat-order", message, on_node=partial(_reversed, routes))
    message = "the port's weights are rounded to float16"
    yield Mistake("float16", message, on_stored=to_half)
    yield Mistake("float16", f"{message}, with batch norm folded in", on_folded=to_half)


def one_route(index: int) -> Mistake:
    message = f"the route at layer {index} joins its sources in reverse order"
    return Mistake("concat-order", message, on_node=partial(_reversed, {index}))


def _of_the_input(channels: int) -> Iterator[Mistake]:
    def scaling(code: str, what: str, change: Change) -> Mistake:
        return Mistake(code, f"the port {what}; the network takes 0 to 1", on_input=change)

    yield scaling("input-range", "works on values from 0 to 255", lambda x: x * 255)
    yield scaling("input-range", "divides by 255, so it wants 0 to 255", lambda x: x / 255)
    yield scaling("input-range", "works on values from -1 to 1", lambda x: x * 2 - 1)
    yield scaling("input-range", "works on values from -0.5 to 0.5", lambda x: x - 0.5)
    if channels != 3:
        return
    message = "the port has the channels as BGR; the network takes RGB"
    yield Mistake("bgr", message, on_input=lambda x: x[:, ::-1])
    mean, std = _IMAGENET_MEAN, _IMAGENET_STD
    means: dict[str, Change] = {
        "normalises by ImageNet's means and deviations": lambda x: (x - mean) / std,
        "normalises by ImageNet's means and deviations, with red's and blue's swapped": (
            lambda x: (x - mean[::-1]) / std[::-1]
        ),
        "subtracts ImageNet's means": lambda x: x - mean,
        "subtracts ImageNet's means from 0 to 255, as Caffe does": lambda x: x * 255 - _CAFFE_MEAN,
    }
    for what, change in means.items():
        yield scaling("input-mean", what, change)


def _of_the_layers() -> Iterator[Mistake]:
    for epsilon, whose in _EPSILONS.items():
        place = "outside" if epsilon[1] else "inside"
        message = f"batch norm's epsilon is {max(epsilon):g}, {place} the square root: {whose}"
        yield Mistake("epsilon", message, on_node=partial(_epsilon, epsilon))
    for slope, whose in _SLOPES.items():
        message = f"leaky's slope is {slope:g} ({whose}); Darknet's is 0.1"
        yield Mistake("leaky-slope", message, on_node=partial(_slope, slope))
    message = (
        "strided convolutions pad below and to the right, as TensorFlow's SAME does; "
        "Darknet pads above and to the left first"
    )
    yield Mistake("conv-padding", message, on_node=partial(_other_side, ops.Conv))
    message = "maxpool pads the opposite sides to Darknet, which has padding // 2 above and left"
    yield Mistake("maxpool-padding", message, on_node=partial(_other_side, ops.MaxPool))
    message = "maxpool pads with zeros; Darknet ignores the cells outside"
    yield Mistake("maxpool-padding", message, on_node=_zero_padded)
    for name, positions in _SAMPLING.items():
        message = f"upsampling is bilinear ({name}); Darknet repeats each cell"
        yield Mistake("bilinear", message, on_node=partial(_bilinear, positions))


def _reversed(routes: Collection[int], node: ops.Node) -> ops.Op:
    if node.layer in routes and isinstance(node.op, ops.Concat):
        return Foreign(lambda *parts: np.concatenate(parts[::-1]))
    return node.op


def _epsilon(epsilon: tuple[float, float], node: ops.Node) -> ops.Op:
    def changed(owner: Any) -> Any:
        if isinstance(owner, ops.NormGain):
            return replace(owner, epsilon=epsilon)
        consts = {k: changed(v) for k, v in vars(owner).items() if isinstance(v, ops.Const)}
        return replace(owner, **consts) if consts else owner

    op: ops.Op = changed(node.op)
    return op


def _slope(slope: float, node: ops.Node) -> ops.Op:
    op = node.op
    if isinstance(op, ops.Conv | ops.Activate) and op.activation == ("leaky", 0.1):
        return replace(op, activation=ops.Activation("leaky", slope))
    return op


def _other_side(kind: type[ops.Conv | ops.MaxPool], node: ops.Node) -> ops.Op:
    op = node.op
    if not isinstance(op, kind) or (kind is ops.Conv and op.window.stride == (1, 1)):
        return op
    below, right = op.window.pad_after(node.inputs[0].shape.area, node.output.shape.area)
    return replace(op, window=op.window._replace(pad=(max(below, 0), max(right, 0))))


def _zero_padded(node: ops.Node) -> ops.Op:
    if not isinstance(node.op, ops.MaxPool):
        return node.op
    window, source = node.op.window, node.inputs[0]
    after = (max(n, 0) for n in window.pad_after(source.shape.area, node.output.shape.area))
    margins = [(0, 0), *zip(window.pad, after)]
    if not np.any(margins):
        return node.op
    larger = source._replace(shape=Shape(*(n + sum(m) for n, m in zip(source.shape, margins))))
    inner = node._replace(op=ops.MaxPool(window._replace(pad=(0, 0))), inputs=(larger,))
    return Foreign(lambda x: prepare(inner, {})(np.pad(x, margins)))


def _bilinear(positions: Callable[[Array, int, int], Array], node: ops.Node) -> ops.Op:
    if not isinstance(op := node.op, ops.Upsample):
        return op

    def mixing(size: int, stride: int) -> Array:
        at = np.clip(positions(np.arange(size * stride), size, stride), 0, size - 1)
        return np.asarray(np.maximum(1 - np.abs(at[:, None] - np.arange(size)), 0), np.float32)

    strides = op.stride
    return Foreign(lambda x: mixing(x.shape[1], strides[0]) @ x @ mixing(x.shape[2], strides[1]).T)


class Trial(NamedTuple):
    mistake: Mistake
    start: int = 0  # the first layer that makes it


class Replay(NamedTuple):
    program: Program
    weights: Weights
    samples: Array  # N x C x H x W; for a recurrent network, a sequence

    def touched(self, mistake: Mistake, last: int) -> list[int]:
        """The layers up to `last` that this mistake would change."""
        if not (change := mistake.on_node):
            return []
        nodes = (node for node in self.program.nodes if node.layer <= last)
        return sorted({node.layer for node in nodes if change(node) != node.op})

    def run(
        self,
        trials: Sequence[Trial] = (),
        last: int | None = None,
        pinned: Mapping[int, Array] | None = None,
        own: bool = False,
    ) -> list[Array]:
        """The outputs of layers 0 to `last`, each as N x C x H x W. `pinned` gives some of them.

        With `own`, later layers read the pinned ones, but each output is what its layer computed.
        """
        program, weights, samples = self
        layers = program.layers[: None if last is None else last + 1]
        nodes = [node for node in program.nodes if node.layer < len(layers)]
        states = [state for state in program.states if state.layer < len(layers)]
        pins = sorted((pinned or {}).items(), reverse=own)  # a route may share its source's value
        given = {program.layers[index].id: array for index, array in pins}
        on_folded = on_output = None
        for mistake, start in sorted(trials, key=lambda trial: _ORDER.get(trial.mistake.kind, 3)):
            if mistake.on_input:
                samples = np.ascontiguousarray(mistake.on_input(samples), np.float32)
            if change := mistake.on_node:
                nodes = [n._replace(op=change(n)) if n.layer >= start else n for n in nodes]
            if mistake.on_stored:
                needed = weights.buffer[: weights.network.floats_through(len(layers) - 1)]
                weights = Weights(weights.network, weights.header, mistake.on_stored(needed))
            on_folded, on_output = mistake.on_folded or on_folded, mistake.on_output or on_output
        constants = evaluate(program._replace(nodes=tuple(nodes)), weights)
        if on_folded:
            constants = {const: on_folded(array) for const, array in constants.items()}
        steps = [n.op.step if isinstance(n.op, Foreign) else prepare(n, constants) for n in nodes]
        memory = {state.old.id: np.zeros(state.old.shape, np.float32) for state in states}
        outputs = [np.empty((len(samples), *value.shape), np.float32) for value in layers]
        for number, x in enumerate(samples):
            values = {program.input.id: x, **memory}
            computed = {}
            with np.errstate(all="ignore"):
                for node, step in zip(nodes, steps):
                    y = step(*[values[value.id] for value in node.inputs])
                    if node.output.id in given:
                        if own:
                            computed[node.layer, node.output.id] = y
                        y = np.array(given[node.output.id][number], np.float32, order="C")
                    values[node.output.id] = on_output(y) if on_output else y
            memory = {state.old.id: values[state.new.id] for state in states}
            for index, (output, value) in enumerate(zip(outputs, layers)):
                output[number] = computed.get((index, value.id), values[value.id])
        return outputs
