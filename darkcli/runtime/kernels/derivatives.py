"""The slope of each activation, as a new array. At a kink it is the slope of one side."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from darkcli.darknet.ops import Activation
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.tensor import Array

_BLOCK = 1 << 16  # values whose temporaries stay in the cache

# These keep the sign of their argument, so their slope can be read off their result as well.
READ_OFF_RESULT = frozenset({"linear", "leaky", "relu"})


def through(x: Array, activation: Activation, delta: Array, threads: int = 1) -> Array:
    """The gradient at the activation's argument `x`, given `delta` at its result."""
    if activation.name == "linear":
        return delta
    slope, result = SLOPES[activation.name], np.empty(x.shape, delta.dtype)
    values, deltas, results = x.ravel(), delta.ravel(), result.ravel()

    def work(part: slice) -> None:
        np.multiply(deltas[part], slope(values[part], activation.a), out=results[part])

    run_parallel(work, split(x.size, x.size // _BLOCK), min(threads, x.size // (4 * _BLOCK) + 1))
    return result


def _leaky(x: Array, slope: float) -> Array:
    result: Array = (x > 0).astype(x.dtype)
    result *= 1 - slope
    result += slope
    return result


def _logistic(x: Array, _: float = 0) -> Array:
    e: Array = np.exp(-np.abs(x))  # y (1 - y) would round to 0 for a confident score
    e /= np.square(1 + e)
    return e


def _swish(x: Array, _: float) -> Array:
    gate = 1 / (1 + np.exp(-x))
    return np.asarray(gate * (1 + x * (1 - gate)))


def _mish(x: Array, _: float) -> Array:
    # With e = exp(x) and d = e (e + 2) + 2, mish is x (d - 2) / d, and d' is 2 e (e + 1).
    x = np.minimum(x, 20)  # from where the slope is 1, and before e overflows
    e = np.exp(x)
    result: Array = e + 2
    d = e * result
    d += 2
    x *= e + 1
    x *= 4
    x /= d
    result += x
    result *= e
    result /= d
    return result


def _gelu(x: Array, _: float) -> Array:
    inner = x * (0.797885 + 0.035677 * x * x)
    rise = 2 * _logistic(2 * inner) * (0.797885 + 3 * 0.035677 * x * x)
    return np.asarray(0.5 * (1 + np.tanh(inner)) + x * rise)


SLOPES: dict[str, Callable[[Array, float], Array]] = {
    "linear": lambda x, _: np.ones_like(x),
    "leaky": _leaky,
    "logistic": _logistic,
    "swish": _swish,
    "mish": _mish,
    "gelu": _gelu,
    "relu": lambda x, _: x > 0,
    "relu6": lambda x, _: (x > 0) & (x < 6),
    "clip": lambda x, limit: np.abs(x) < limit,
    "tanh": lambda x, _: 4 * _logistic(2 * x),
    "loggy": lambda x, _: 2 * _logistic(x),
    "exp": lambda x, _: np.exp(x),
    "power": lambda x, exponent: exponent * np.power(x, exponent - 1),
    "stair": lambda x, _: np.floor(x) % 2 == 1,
    "plse": lambda x, _: np.where(np.abs(x) > 4, 0.01, 0.125),
    "sign": lambda x, _: np.zeros_like(x),
    "threshold": lambda x, _: np.zeros_like(x),
    "ramp": lambda x, _: (x > 0) + 0.1,
    "elu": lambda x, _: np.exp(np.minimum(x, 0)),
    "selu": lambda x, _: 1.0507 * np.where(x >= 0, 1, 1.6732 * np.exp(x)),
    "lhtan": lambda x, _: np.where((x < 0) | (x > 1), 0.001, 1),
    "hard_mish": lambda x, _: np.select([x > 0, x <= -2], [1, 0], x + 1),
}
