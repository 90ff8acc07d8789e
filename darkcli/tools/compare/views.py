"""The ways in which a port's tensor can be read as a layer's output, and finding the close ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array

_PROBES = 2048  # values that stand for a whole tensor while many pairs are tried
_MARKS = 32  # of those, the ones by which a tensor is looked up


class View(NamedTuple):
    tensor: str
    layout: str  # chw or hwc
    values: Array  # as N x C x H x W
    shaped: bool  # its own shape suggests this reading, not merely its size
    probes: Array

    def error(self, reference: Array) -> float:
        return relative_error(self.values, reference)

    def distance(self, reference: Array) -> float:
        """|a - b| / |a| over the probes, where a is the port's."""
        with np.errstate(all="ignore"):
            apart = np.linalg.norm(self.probes - probe(reference))
            return float(apart / (np.linalg.norm(self.probes) or 1))


@lru_cache(64)
def _places(shape: tuple[int, ...]) -> tuple[Array, ...]:
    size, rng = int(np.prod(shape)), np.random.default_rng(0)
    flat = rng.integers(size, size=_PROBES) if size > _PROBES else rng.permutation(size)
    return np.unravel_index(flat, shape)


def probe(array: Array) -> Array:
    values = array[_places(array.shape)].astype(np.float64)
    values[~np.isfinite(values)] = 0
    return values


def largest(array: Array) -> float:
    """What `relative_error` divides by."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) or 1


def direction(probes: Array) -> Array:
    """Centred and of length one, so that the product of two is their correlation."""
    with np.errstate(all="ignore"):
        centred = probes - probes.mean()
        return np.asarray(np.nan_to_num(centred / np.sqrt(centred @ centred)), np.float32)


class Index:
    """Finds the close ones among tensors of one shape, without looking at each."""

    def __init__(self, probes: Sequence[Array]) -> None:
        marks = np.array([some[:_MARKS] for some in probes])
        self._key = max(range(marks.shape[1]), key=lambda k: len(np.unique(marks[:, k])))
        self._order = np.argsort(marks[:, self._key], kind="stable")
        self._marks = marks[self._order]
        self._keys = self._marks[:, self._key].copy()

    def within(self, probes: Array, limit: float) -> list[int]:
        """The positions of those that may be within `limit` everywhere, the closest first."""
        low = np.searchsorted(self._keys, probes[self._key] - limit, "left")
        high = np.searchsorted(self._keys, probes[self._key] + limit, "right")
        apart = np.abs(self._marks[low:high] - probes[:_MARKS]).max(axis=1)
        order = np.argsort(apart, kind="stable")
        return list(self._order[low:high][order[apart[order] <= limit]].tolist())


class Views:
    """Every reading of a port's tensors, by the shape of the reference."""

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self._tensors = tensors
        self._names: dict[int, list[str]] = {}  # by size
        for name, array in tensors.items():
            self._names.setdefault(array.size, []).append(name)
        self._read: dict[tuple[str, tuple[int, ...]], list[View]] = {}
        self._indexed: dict[tuple[int, ...], tuple[list[View], Index]] = {}

    def of(self, name: str, reference: Array) -> list[View]:
        """Of one tensor. There are none if it has another size."""
        key = name, reference.shape
        if key not in self._read:
            self._read[key] = list(self._readings(*key))
        return self._read[key]

    def like(self, reference: Array) -> list[View]:
        """Of every tensor, in order."""
        names = self._names.get(reference.size, ())
        return [view for name in names for view in self.of(name, reference)]

    def nearest(self, reference: Array, tol: float) -> list[View]:
        """Those that may agree with the reference, judging by a few values; the closest first."""
        if reference.size not in self._names:
            return []
        if reference.shape not in self._indexed:
            views = self.like(reference)
            self._indexed[reference.shape] = views, Index([view.probes for view in views])
        views, index = self._indexed[reference.shape]
        limit = tol if tol == inf else tol * largest(reference)
        return [views[i] for i in index.within(probe(reference), limit)]

    def named(self, name: str, reference: Array, tol: float) -> View | None:
        """The likeliest reading of a tensor that is known to stand for the reference."""

        def rank(view: View) -> tuple[bool, bool, float]:
            alike = float(direction(view.probes) @ direction(probe(reference)))
            return view.error(reference) > tol, not view.shaped, -alike

        return min(self.of(name, reference), key=rank, default=None)

    def _readings(self, name: str, shape: tuple[int, ...]) -> Iterator[View]:
        n, c, h, w = shape
        array = self._tensors.get(name)
        if array is None or array.size != n * c * h * w:
            return
        readings = {"chw": (shape, (0, 1, 2, 3))}
        if c > 1 and h * w > 1:  # or else both are the same
            readings["hwc"] = ((n, h, w, c), (0, 3, 1, 2))
        for layout, (own, axes) in readings.items():
            shaped = _axes(array.shape) in (_axes(own), _axes((n, c * h * w)))
            values = array.reshape(own).transpose(axes)
            yield View(name, layout, values, shaped, probe(values))


def _axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
