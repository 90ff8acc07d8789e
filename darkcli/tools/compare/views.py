"""The ways in which a port's tensor can be read as a layer's output."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array

_PROBES = 2048  # values that stand for a whole tensor while many pairs are tried


class View(NamedTuple):
    tensor: str
    layout: str  # chw or hwc
    values: Array  # as N x C x H x W
    shaped: bool  # its own shape suggests this reading, not merely its size
    probes: Array

    def error(self, reference: Array) -> float:
        return relative_error(self.values, reference)


@lru_cache(64)
def _places(shape: tuple[int, ...]) -> tuple[Array, ...]:
    size = int(np.prod(shape))
    flat = np.random.default_rng(0).integers(size, size=_PROBES) if size > _PROBES else range(size)
    return np.unravel_index(flat, shape)


def probe(array: Array) -> Array:
    return np.nan_to_num(array[_places(array.shape)].astype(np.float64), posinf=0, neginf=0)


def likeness(a: Array, b: Array) -> float:
    """The correlation of two tensors' probes."""
    with np.errstate(all="ignore"):
        a, b = a - a.mean(), b - b.mean()
        return float(np.nan_to_num((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum())))


class Views:
    """Every reading of a port's tensors, by the shape of the reference."""

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self._tensors = tensors
        self._known: dict[tuple[int, ...], list[View]] = {}

    def like(self, reference: Array, name: str | None = None) -> list[View]:
        """Of every tensor, in order, or of the one named."""
        if reference.shape not in self._known:
            self._known[reference.shape] = list(self._read(reference.shape))
        return [view for view in self._known[reference.shape] if name in (None, view.tensor)]

    def named(self, name: str, reference: Array, tol: float) -> View | None:
        """The likeliest reading of a tensor that is known to stand for the reference."""

        def rank(view: View) -> tuple[bool, bool, float]:
            alike = likeness(view.probes, probe(reference))
            return view.error(reference) > tol, not view.shaped, -alike

        return min(self.like(reference, name), key=rank, default=None)

    def _read(self, shape: tuple[int, ...]) -> Iterator[View]:
        n, c, h, w = shape
        readings = {"chw": (shape, (0, 1, 2, 3))}
        if c > 1 and h * w > 1:  # or else both are the same
            readings["hwc"] = ((n, h, w, c), (0, 3, 1, 2))
        for name, array in self._tensors.items():
            if array.size == n * c * h * w:
                for layout, (own, axes) in readings.items():
                    shaped = _axes(array.shape) in (_axes(own), _axes((n, c * h * w)))
                    values = array.reshape(own).transpose(axes)
                    yield View(name, layout, values, shaped, probe(values))


def _axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
