"""Element-wise functions. Each overwrites its argument, so that a block can stay in the cache."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from darkcli.darknet.ops import Activation
from darkcli.tensor import Array

InPlace = Callable[[Array, float], object]
FUNCTIONS: dict[str, InPlace] = {}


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
