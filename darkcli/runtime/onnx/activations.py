"""The ONNX form of each element-wise function, in the patterns that other runtimes know to fuse."""

from __future__ import annotations

from collections.abc import Callable

from darkcli.darknet.ops import Activation
from darkcli.runtime.onnx.graph import Graph


def activate(g: Graph, x: str, activation: Activation) -> str:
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
