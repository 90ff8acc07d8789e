"""Which tensor of a port stands for which layer: by name, then by equal values, then by likeness.

A port holds many tensors that are no layer's output, such as a convolution before its activation,
and may lack some that are. So where a later layer agrees, only a close likeness counts.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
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
from darkcli.tools.compare.port import Port
from darkcli.tools.compare.views import Index, View, Views, direction, largest, probe
from darkcli.tools.tensor.operations import activate

_IN_GRAPH = re.compile(r"layer[_.-]?([0-9]{1,6})", re.IGNORECASE)  # a bare number is a serial
_IN_DUMP = re.compile(r"(?:layers?|l)?[_.-]?([0-9]{1,6})(?:[_-][a-z_]+)?", re.IGNORECASE)
# Errors below which a tensor can hardly be anything but that layer. A graph has more look-alikes.
_NEAR_IN_GRAPH, _NEAR_IN_DUMP = 0.03, 0.1
_NEAR_TOLERANCES = 5  # or this many times the tolerance, if that is more
_VERY_ALIKE = 0.99  # a correlation
_CHOICES = 8  # the tensors that are tried in full for one layer


class Match(NamedTuple):
    tensor: str
    by: str  # name or values
    view: View | None  # None if the tensor that has the layer's name has another size

    def error(self, reference: Array) -> float:
        return self.view.error(reference) if self.view else inf


class _Layers:
    """The reference, for asking which layers a tensor agrees with."""

    def __init__(self, reference: Sequence[Array], views: Views, tol: float) -> None:
        self._reference, self._views, self._tol = reference, views, tol
        self.by_shape: dict[tuple[int, ...], list[int]] = {}
        for index, output in enumerate(reference):
            self.by_shape.setdefault(output.shape, []).append(index)
        self._by_size: dict[int, list[tuple[list[int], Index]]] = {}
        for layers in self.by_shape.values():
            indexed = layers, Index([probe(reference[i]) for i in layers])
            self._by_size.setdefault(reference[layers[0]].size, []).append(indexed)

    def earliest(self, name: str, size: int) -> int | None:
        found = []
        for layers, index in self._by_size.get(size, ()):
            for view in self._views.of(name, self._reference[layers[0]]):
                # A layer that agrees has at most the tensor's largest value over 1 - tol.
                scale = largest(view.values) / (1 - self._tol) if self._tol < 1 else inf
                close = (layers[i] for i in sorted(index.within(view.probes, self._tol * scale)))
                agreeing = (i for i in close if view.error(self._reference[i]) <= self._tol)
                found += list(islice(agreeing, 1))
        return min(found, default=None)


class Matcher:
    def __init__(self, network: Network, port: Port, tol: float) -> None:
        self.network, self.port, self.tol = network, port, tol
        self.views = Views(port.tensors)
        self._place = {name: place for place, name in enumerate(port.tensors)}
        # A dump with one tensor for each layer has no room for inner steps.
        self._complete = len(port.tensors.keys() - {"input"}) == len(network.layers)

    def match(self, reference: Sequence[Array]) -> dict[int, Match]:
        """`reference` has each layer's output as N x C x H x W."""
        layers = _Layers(reference, self.views, self.tol)
        earliest = {
            name: index
            for name, array in self.port.tensors.items()
            if (index := layers.earliest(name, array.size)) is not None
        }
        matches = self._by_name(reference, earliest)
        owners = {match.tensor: index for index, match in matches.items()}
        for index, output in enumerate(reference):
            if index not in matches and (view := self._equal(output, owners)):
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
        pairs = self._likely_pairs(reference, layers, known, taken)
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

    def _equal(self, output: Array, used: dict[str, int]) -> View | None:
        """The closest view that agrees with a layer; if possible, of a tensor not yet used."""
        close = self.views.nearest(output, self.tol)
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
        self, reference: Sequence[Array], layers: _Layers, known: dict[int, Match], taken: set[str]
    ) -> Iterator[tuple[float, int, View]]:
        """For each free layer, the free tensors of its size that correlate best with it."""
        after = {INPUT: -1}  # in a graph, a layer's tensor comes after those of its sources
        for layer in self.network.layers[: len(reference)]:
            after[layer.index] = max((after[source] for source in layer.sources), default=-1)
            if self.port.is_graph and layer.index in known:
                after[layer.index] = self._place[known[layer.index].tensor]
        for indices in layers.by_shape.values():
            free = [index for index in indices if index not in known]
            views = [v for v in self.views.like(reference[indices[0]]) if v.tensor not in taken]
            if not (free and views):
                continue
            # With very many tensors, fewer values of each keep the product small.
            count = max(2**18 // len(views), 128)
            directions = np.array([direction(view.probes[:count]) for view in views])
            places = np.array([self._place[view.tensor] for view in views])
            shaped = np.array([view.shaped for view in views])
            for index in free:
                alike = directions @ direction(probe(reference[index])[:count])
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
            doubtful = index in excused or not view.shaped
            if not doubtful or self._is_near(view, alike, index, reference[index]):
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
