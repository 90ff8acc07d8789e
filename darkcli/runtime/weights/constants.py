"""Evaluating the recipes of `darkcli.darknet.ops`: folding batch norm, binarising, normalising."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from darkcli.darknet import ops
from darkcli.errors import warn
from darkcli.runtime.kernels.threads import run_parallel
from darkcli.runtime.weights.arrays import Weights
from darkcli.runtime.weights.initial import as_built
from darkcli.tensor import Array

Constants = Mapping[ops.Const, Array]


def evaluate(
    program: ops.Program,
    weights: Weights,
    *,
    consume: bool = False,
    dtype: DTypeLike = np.float32,
    threads: int = 1,
) -> dict[ops.Const, Array]:
    """Every constant that the program's ops name, as a contiguous array.

    With `consume`, batch norm is folded inside the weights' own buffer, which saves a second copy
    of the model but leaves `weights` unfit for any other use.
    """
    evaluator = _Evaluator(weights, consume)
    needed = dict.fromkeys(const for node in program.nodes for const in ops.constants_of(node.op))
    with np.errstate(all="ignore"):  # a negative variance gives NaN, which `forward` reports
        folds = [
            c for c in needed if isinstance(c, ops.Scaled) and isinstance(c.weights, ops.Stored)
        ]
        run_parallel(evaluator.get, folds, threads)  # most of the work; no two have common arrays
        return {const: np.ascontiguousarray(evaluator.get(const), dtype) for const in needed}


class _Evaluator:
    def __init__(self, weights: Weights, consume: bool) -> None:
        self._layers = weights.network.layers
        self._stored = weights.arrays()
        self._consume = consume
        self._known: dict[ops.Const, Array] = {}  # also keeps shared filters from a second fold

    def get(self, const: ops.Const) -> Array:
        if const not in self._known:
            self._known[const] = self._compute(const)
        return self._known[const]

    def _wide(self, const: ops.Const) -> Array:
        return self.get(const).astype(np.float64)

    def _compute(self, const: ops.Const) -> Array:
        result: Array
        match const:
            case ops.Stored(layer, name):
                found = self._stored.get((layer, name))
                result = self._unloaded(layer, name) if found is None else found
            case ops.Literal(shape, values):
                result = np.resize(np.array(values), shape)
            case ops.NormGain(scales, variance, (inside, outside)):
                result = self._wide(scales) / (np.sqrt(self._wide(variance) + inside) + outside)
            case ops.NormShift(biases, mean, gain):
                result = self._wide(biases) - self.get(gain) * self._wide(mean)
            case ops.Scaled(weights, gain, axis):
                raw = self.get(weights)
                factors = (
                    self.get(gain).astype(np.float32).reshape(-1, *[1] * (raw.ndim - axis - 1))
                )
                result = np.multiply(raw, factors, out=raw if self._consume else None)
            case ops.Binarized(weights):
                raw = self.get(weights)
                magnitude = np.abs(raw).mean(axis=(1, 2, 3), keepdims=True)
                result = np.where(raw > 0, magnitude, -magnitude)
            case ops.MixingWeight(weights, row, normalization):
                result = _normalized(self._wide(weights), normalization)[row]
            case _:
                raise NotImplementedError(f"no recipe for {type(const).__name__}")
        return result

    def _unloaded(self, index: int, name: str) -> Array:
        layer = self._layers[index]
        param = next(param for param in layer.params() if param.name == name)
        assert not layer.is_loaded(param), f"the weights end before layer {index}"
        if param.role == "weights" and layer.kind != "shortcut":  # whose weights start as 1
            warn(f"layer {index} has dontload=1, so it runs with random weights, as in Darknet")
        return as_built(layer, param)


def _normalized(weights: Array, how: str) -> Array:
    if how == "none":
        return weights
    positive = (
        np.maximum(weights, 0.001) if how == "relu" else np.exp(weights - weights.max(axis=0))
    )
    return np.asarray(positive / (1e-4 + positive.sum(axis=0)))
