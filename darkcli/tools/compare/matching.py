"""Which tensor of a port stands for which layer: by name, then by equal values, then by likeness.

A port holds many tensors that are no layer's output, such as a convolution before its activation,
and may lack some that are. So where a later layer agrees, only a close likeness counts.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np

from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.base import ACTIVATIONS
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.darknet.selection import upstream
from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array
from darkcli.tools.ports.base import Port
from darkcli.tools.tensor import activate

_IN_GRAPH = re.compile(r"layer[_.-]?([0-9]{1,6})", re.IGNORECASE)  # a bare number is a serial
_IN_DUMP = re.compile(r"(?:layers?|l)?[_.-]?([0-9]{1,6})(?:[_-][a-z_]+)?", re.IGNORECASE)
# Errors below which a tensor can hardly be anything but that layer. A graph has more look-alikes.
_NEAR_IN_GRAPH, _NEAR_IN_DUMP = 0.03, 0.1
_NEAR_TOLERANCES = 5  # or this many times the tolerance, if that is more
_VERY_ALIKE = 0.99  # a correlation
_CHOICES = 8  # the tensors that are tried in full for one layer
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
            apart = np.linalg.norm(self.probes - _probe(reference))
            return float(apart / (np.linalg.norm(self.probes) or 1))


@lru_cache(64)
def _places(shape: tuple[int, ...]) -> tuple[Array, ...]:
    size, rng = int(np.prod(shape)), np.random.default_rng(0)
    flat = rng.integers(size, size=_PROBES) if size > _PROBES else rng.permutation(size)
    return np.unravel_index(flat, shape)


def _probe(array: Array) -> Array:
    values = array[_places(array.shape)].astype(np.float64)
    values[~np.isfinite(values)] = 0
    return values


def _direction(probes: Array) -> Array:
    """Centred and of length one, so that the product of two is their correlation."""
    with np.errstate(all="ignore"):
        centred = probes - probes.mean()
        return np.asarray(np.nan_to_num(centred / np.sqrt(centred @ centred)), np.float32)


class Views:
    """Every reading of a port's tensors, by the shape of the reference."""

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self._tensors = tensors
        self._names: dict[int, list[str]] = {}  # by size
        for name, array in tensors.items():
            self._names.setdefault(array.size, []).append(name)
        self._read: dict[tuple[str, tuple[int, ...]], list[View]] = {}
        self._indexed: dict[tuple[int, ...], tuple[list[View], Array]] = {}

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
            self._indexed[reference.shape] = views, np.array([v.probes[:_MARKS] for v in views])
        views, marks = self._indexed[reference.shape]
        scale = float(np.abs(reference[np.isfinite(reference)]).max(initial=0)) or 1
        apart = np.abs(marks - _probe(reference)[:_MARKS]).max(axis=1)
        close = np.flatnonzero(apart <= tol * scale)
        return [views[i] for i in close[np.argsort(apart[close], kind="stable")]]

    def named(self, name: str, reference: Array, tol: float) -> View | None:
        """The likeliest reading of a tensor that is known to stand for the reference."""

        def rank(view: View) -> tuple[bool, bool, float]:
            alike = float(_direction(view.probes) @ _direction(_probe(reference)))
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
            yield View(name, layout, values, shaped, _probe(values))


def _axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


class Match(NamedTuple):
    tensor: str
    by: str  # name or values
    view: View | None  # None if the tensor that has the layer's name has another size

    def error(self, reference: Array) -> float:
        return self.view.error(reference) if self.view else inf


class Matcher:
    def __init__(self, network: Network, port: Port, tol: float) -> None:
        self.network, self.port, self.tol = network, port, tol
        self.views = Views(port.tensors)
        self._place = {name: place for place, name in enumerate(port.tensors)}
        # A dump with one tensor for each layer has no room for inner steps.
        self._complete = len(port.tensors.keys() - {"input"}) == len(network.layers)

    def match(self, reference: Sequence[Array]) -> dict[int, Match]:
        """`reference` has each layer's output as N x C x H x W."""
        nearest = [self.views.nearest(output, self.tol) for output in reference]
        earliest: dict[str, int] = {}  # for each tensor, the first layer that it agrees with
        for index, output in enumerate(reference):
            for close in nearest[index]:
                if close.tensor not in earliest and close.error(output) <= self.tol:
                    earliest[close.tensor] = index
        matches = self._by_name(reference, earliest)
        owners = {match.tensor: index for index, match in matches.items()}
        for index, output in enumerate(reference):
            if index not in matches and (view := self._equal(output, nearest[index], owners)):
                matches[index] = Match(view.tensor, "values", view)
                owners.setdefault(view.tensor, index)
        if self.port.is_graph:
            self._share_with_copies(reference, matches)
        agreeing = {i for i, match in matches.items() if match.error(reference[i]) <= self.tol}
        excused = upstream(self.network, agreeing)
        known = matches
        if self.port.is_graph:  # a converter leaves out what no output needs
            excused |= set(range(len(reference))) - upstream(self.network, self.network.outputs)
        else:  # a route that shares its source's tensor may have one of its own that is off
            known = {i: match for i, match in matches.items() if owners[match.tensor] == i}
        taken = {*owners, *earliest, "input"}
        pairs = self._likely_pairs(reference, known, taken)
        for index, match in self._by_likeness(reference, pairs, excused).items():
            shared = matches.get(index)
            matches[index] = match
            if shared and self._place[match.tensor] < self._place[shared.tensor]:
                source = owners[shared.tensor]  # the dump's order says that the source is off
                if matches[source].by == "values":
                    matches[index], matches[source] = shared, match
        return dict(sorted(matches.items()))

    def _share_with_copies(self, reference: Sequence[Array], matches: dict[int, Match]) -> None:
        """A graph needs no tensor for a layer that only passes another on, as dropout does."""
        for layer in self.network.layers[: len(reference)]:
            if layer.index in matches or len(layer.sources) != 1:
                continue
            match = matches.get(source := layer.sources[0])
            if match and match.view and np.array_equal(reference[layer.index], reference[source]):
                matches[layer.index] = match._replace(by="values")

    def _equal(self, output: Array, close: list[View], used: dict[str, int]) -> View | None:
        """The closest view that agrees with a layer; if possible, of a tensor not yet used."""
        for wanted in (False, True):
            errors = ((v.error(output), v) for v in close if (v.tensor in used) == wanted)
            agreeing = list(islice((pair for pair in errors if pair[0] <= self.tol), _CHOICES))
            if agreeing:
                return min(agreeing, key=lambda pair: (pair[0], self._place[pair[1].tensor]))[1]
        return None

    def _by_name(self, reference: Sequence[Array], earliest: dict[str, int]) -> dict[int, Match]:
        """Names may count from 0 or 1, or count something else, so they have to be borne out."""
        pattern = _IN_GRAPH if self.port.is_graph else _IN_DUMP
        numbers = {n: int(found[1]) for n in self.port.tensors if (found := pattern.fullmatch(n))}
        repeats = Counter(numbers.values())
        best: dict[int, Match] = {}
        best_score = 0, 0
        for first in (0, 1):
            matches = {}
            for name, number in numbers.items():
                if repeats[number] == 1 and 0 <= (index := number - first) < len(reference):
                    view = self.views.named(name, reference[index], self.tol)
                    matches[index] = Match(name, "name", view)
            sized = sum(match.view is not None for match in matches.values())
            wrong = {i: m.tensor for i, m in matches.items() if m.error(reference[i]) > self.tol}
            right = len(matches) - len(wrong)
            astray = len(earliest.keys() & numbers) - right
            borne_out = right >= astray if right or astray else 2 * sized > len(numbers)
            # A skipped step leaves an earlier layer's values, but no mistake gives a later one's.
            ahead = any(earliest.get(name, 0) > i for i, name in wrong.items())
            if borne_out and not ahead and (right, sized) > best_score:
                best, best_score = matches, (right, sized)
        return best

    def _likely_pairs(
        self, reference: Sequence[Array], known: dict[int, Match], taken: set[str]
    ) -> Iterator[tuple[float, int, View]]:
        """For each free layer, the free tensors of its size that correlate best with it."""
        after = {INPUT: -1}  # in a graph, a layer's tensor comes after those of its sources
        for layer in self.network.layers[: len(reference)]:
            after[layer.index] = max((after[source] for source in layer.sources), default=-1)
            if self.port.is_graph and layer.index in known:
                after[layer.index] = self._place[known[layer.index].tensor]
        by_shape = defaultdict(list)
        for index, output in enumerate(reference):
            if index not in known:
                by_shape[output.shape].append(index)
        for free in by_shape.values():
            views = [v for v in self.views.like(reference[free[0]]) if v.tensor not in taken]
            if not views:
                continue
            directions = np.array([_direction(view.probes) for view in views])
            places = np.array([self._place[view.tensor] for view in views])
            shaped = np.array([view.shaped for view in views])
            for index in free:
                alike = directions @ _direction(_probe(reference[index]))
                possible = places > after[index]
                # Ports decode in many ways, and few ever hold a head as Darknet does.
                is_head = isinstance(self.network.layers[index], Head)
                possible &= (alike >= _VERY_ALIKE) | (shaped & (not is_head))
                choices = np.flatnonzero(possible)
                for i in choices[np.argsort(-alike[choices], kind="stable")[:_CHOICES]]:
                    yield float(alike[i]), index, views[i]

    def _by_likeness(
        self,
        reference: Sequence[Array],
        pairs: Iterator[tuple[float, int, View]],
        excused: set[int],
    ) -> dict[int, Match]:
        """The most alike are paired first. A port need not have the `excused` layers."""
        matches: dict[int, Match] = {}
        owners: dict[str, int] = {}
        sharing: dict[int, float | None] = {}  # how alike a route is to its source's tensor
        for alike, index, view in sorted(pairs, key=lambda pair: (-pair[0], pair[1])):
            owner = owners.get(view.tensor, index)
            has_own_copy = view.tensor not in owners and sharing.get(index) == alike
            if index in matches and not has_own_copy:
                continue
            if owner != index and not np.array_equal(reference[owner], reference[index]):
                continue  # only a route may share its source's tensor
            owners[view.tensor] = owner
            sharing[index] = None if owner == index else alike
            likely = view.shaped and index not in excused
            if likely or self._is_near(view, alike, index, reference[index]):
                matches[index] = Match(view.tensor, "values", view)
        return matches

    def _is_near(self, view: View, alike: float, index: int, output: Array) -> bool:
        """Whether a tensor is a layer's output that is a little off, and not something else."""
        near = _NEAR_IN_GRAPH if self.port.is_graph else _NEAR_IN_DUMP
        small = view.error(output) < max(near, _NEAR_TOLERANCES * self.tol)
        if not small and (self.port.is_graph or not (self._complete or alike >= _VERY_ALIKE)):
            return False
        activation = getattr(self.network.layers[index], "activation", None)
        if activation not in ACTIVATIONS:
            return True
        activated = np.array([activate(sample, activation) for sample in view.values])
        return relative_error(activated, output) > self.tol  # or it is the step before
