"""Element-wise functions, and their slopes.

Each function overwrites its argument, so that a block can stay in the cache. A slope is a new
array; at a kink it is the slope of one side.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from darkcli.darknet.ops import Activation
from darkcli.runtime.kernels.threads import run_parallel, split
from darkcli.tensor import Array

InPlace = Callable[[Array, float], object]
FUNCTIONS: dict[str, InPlace] = {}

_BLOCK = 1 << 16  # values whose temporaries stay in the cache

# These keep the sign of their argument, so their slope can be read off their result as well.
READ_OFF_RESULT = frozenset({"linear", "leaky", "relu"})


def activate(x: Array, activation: Activation) -> Array:
    """Overwrite `x` with its activation, and return it."""
    FUNCTIONS[activation.name](x, activation.a)
    return x


def _in_place(function: InPlace) -> InPlace:
    FUNCTIONS[function.__name__.lstrip("_")] = function
    return function


def _formula(name: str, formula: Callable[[Array], Array]) -> None:
    """For functions too rare to be worth more than their definition."""
    FUNCTIONS[name] = lambda x, _: np.copyto(x, formula(x))


@_in_place
def _linear(x: Array, _: float) -> None:
    pass


@_in_place
def _leaky(x: Array, slope: float) -> None:
    np.maximum(x, x * slope, out=x)


def _one_plus_exp_minus(x: Array, out: Array | None) -> Array:
    result: Array = np.negative(x, out=out)
    np.exp(result, out=result)
    result += 1
    return result


@_in_place
def _logistic(x: Array, _: float) -> None:
    np.divide(1, _one_plus_exp_minus(x, x), out=x)


@_in_place
def _swish(x: Array, _: float) -> None:
    x /= _one_plus_exp_minus(x, None)


@_in_place
def _mish(x: Array, _: float) -> None:
    # tanh(ln(1 + e)) = 1 / (1 + 2 / (e (e + 2))). It needs no guard: an overflow gives x / 1.
    e = np.exp(x)
    e *= e + 2
    np.divide(2, e, out=e)
    e += 1
    x /= e


def _stair(x: Array) -> Array:
    whole = np.floor(x)
    return np.floor(x / 2) + np.where(whole % 2 == 1, x - whole, 0)


def _plse(x: Array) -> Array:
    tails = [0.01 * (x + 4), 0.01 * (x - 4) + 1]
    return np.asarray(np.select([x < -4, x > 4], tails, 0.125 * x + 0.5))


FUNCTIONS["relu"] = lambda x, _: np.maximum(x, 0, out=x)
FUNCTIONS["relu6"] = lambda x, _: np.clip(x, 0, 6, out=x)
FUNCTIONS["clip"] = lambda x, limit: np.clip(x, -limit, limit, out=x)
FUNCTIONS["tanh"] = lambda x, _: np.tanh(x, out=x)
FUNCTIONS["exp"] = lambda x, _: np.exp(x, out=x)
FUNCTIONS["power"] = lambda x, exponent: np.power(x, exponent, out=x)
FUNCTIONS["threshold"] = lambda x, limit: np.greater(x, limit, out=x)
_formula("stair", _stair)
_formula("plse", _plse)
_formula("sign", lambda x: np.where(x > 0, 1.0, -1.0))
_formula("loggy", lambda x: np.tanh(x / 2))
_formula("ramp", lambda x: np.maximum(x, 0) + 0.1 * x)
_formula("elu", lambda x: np.where(x >= 0, x, np.expm1(x)))
_formula("selu", lambda x: 1.0507 * np.where(x >= 0, x, 1.6732 * np.expm1(x)))
_formula("gelu", lambda x: 0.5 * x * (1 + np.tanh(x * (0.797885 + 0.035677 * x * x))))
_formula("lhtan", lambda x: np.select([x < 0, x > 1], [0.001 * x, 0.001 * (x - 1) + 1], x))
_formula("hard_mish", lambda x: np.select([x > 0, x <= -2], [x, 0], x * x / 2 + x))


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


def _leaky_slope(x: Array, slope: float) -> Array:
    result: Array = (x > 0).astype(x.dtype)
    result *= 1 - slope
    result += slope
    return result


def _logistic_slope(x: Array, _: float = 0) -> Array:
    e: Array = np.exp(-np.abs(x))  # y (1 - y) would round to 0 for a confident score
    e /= np.square(1 + e)
    return e


def _swish_slope(x: Array, _: float) -> Array:
    gate = 1 / (1 + np.exp(-x))
    return np.asarray(gate * (1 + x * (1 - gate)))


def _mish_slope(x: Array, _: float) -> Array:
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


def _gelu_slope(x: Array, _: float) -> Array:
    inner = x * (0.797885 + 0.035677 * x * x)
    rise = 2 * _logistic_slope(2 * inner) * (0.797885 + 3 * 0.035677 * x * x)
    return np.asarray(0.5 * (1 + np.tanh(inner)) + x * rise)


SLOPES: dict[str, Callable[[Array, float], Array]] = {
    "linear": lambda x, _: np.ones_like(x),
    "leaky": _leaky_slope,
    "logistic": _logistic_slope,
    "swish": _swish_slope,
    "mish": _mish_slope,
    "gelu": _gelu_slope,
    "relu": lambda x, _: x > 0,
    "relu6": lambda x, _: (x > 0) & (x < 6),
    "clip": lambda x, limit: np.abs(x) < limit,
    "tanh": lambda x, _: 4 * _logistic_slope(2 * x),
    "loggy": lambda x, _: 2 * _logistic_slope(x),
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
