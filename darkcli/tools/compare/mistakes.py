"""The usual mistakes of a port, each as a change to the input or to the nodes of a program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from darkcli.darknet import ops
from darkcli.darknet.dialects import DIALECTS
from darkcli.darknet.shape import Shape
from darkcli.runtime.numpy.steps import prepare
from darkcli.tensor import Array


class Mistake(NamedTuple):
    code: str
    message: str
    on_input: Callable[[Array], Array] = lambda x: x  # of N x C x H x W
    on_node: Callable[[ops.Node], ops.Op] = lambda node: node.op


@dataclass
class Foreign(ops.Op):
    """What a port may compute, but no Darknet layer does."""

    step: Callable[[Array], Array]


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


def usual_mistakes(channels: int) -> Iterator[Mistake]:
    if channels == 3:
        message = "the port has the channels as BGR; the network takes RGB"
        yield Mistake("bgr", message, on_input=lambda x: x[:, ::-1])
    message = "the port works on values from 0 to 255; the network takes 0 to 1"
    yield Mistake("input-range", message, on_input=lambda x: x * 255)
    message = "the port divides by 255, so it wants 0 to 255; the network takes 0 to 1"
    yield Mistake("input-range", message, on_input=lambda x: x / 255)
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
