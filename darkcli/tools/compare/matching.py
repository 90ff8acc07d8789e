"""Which tensor of a port stands for which layer: by name, then by equal values, then by likeness.

A port holds many tensors that are no layer's output, such as a convolution before its activation,
and may lack some that are. So a mere likeness counts only where nothing downstream agrees.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.darknet.selection import upstream
from darkcli.tensor import Array
from darkcli.tools.compare.port import Port
from darkcli.tools.compare.views import View, Views, likeness, probe

_IN_GRAPH = re.compile(r"layer[_.-]?([0-9]{1,6})", re.IGNORECASE)  # a bare number is a serial
_IN_DUMP = re.compile(r"(?:layers?|l)?[_.-]?([0-9]{1,6})(?:[_-][a-z_]+)?", re.IGNORECASE)
_NEAR = 1e-2  # an error below which a tensor can hardly be anything but that layer
_HEAD_LIKENESS = 0.99  # ports decode in many ways, and few ever hold a head as Darknet does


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

    def match(self, reference: Sequence[Array]) -> dict[int, Match]:
        """`reference` has each layer's output as N x C x H x W."""
        equal = [self._equal(output) for output in reference]
        matches = self._by_name(reference, equal)
        named = {match.tensor for match in matches.values()}
        used = set(named)
        for index, views in enumerate(equal):
            if views and index not in matches:
                view = min(views, key=lambda view: view.tensor in used)
                matches[index] = Match(view.tensor, "values", view)
                used.add(view.tensor)
        taken = used | {view.tensor for views in equal for view in views} | {"input"}
        agreeing = {i for i, m in matches.items() if any(v.tensor == m.tensor for v in equal[i])}
        excused = upstream(self.network, agreeing)
        if self.port.is_graph:  # a converter leaves out what no output needs
            excused |= set(range(len(reference))) - upstream(self.network, self.network.outputs)
        matches |= self._by_likeness(reference, matches, excused, taken)
        return dict(sorted(matches.items()))

    def _equal(self, output: Array) -> list[View]:
        """The views that agree with a layer, the closest first."""
        probes = probe(output)
        limit = self.tol * (float(np.abs(output[np.isfinite(output)]).max(initial=0)) or 1)
        close = [v for v in self.views.like(output) if np.abs(v.probes - probes).max() <= limit]
        errors = sorted((view.error(output), i) for i, view in enumerate(close))
        return [close[i] for error, i in errors if error <= self.tol]

    def _by_name(self, reference: Sequence[Array], equal: list[list[View]]) -> dict[int, Match]:
        """Names may count from 0 or 1, or count something else, so they have to be borne out."""
        pattern = _IN_GRAPH if self.port.is_graph else _IN_DUMP
        numbers = {n: int(found[1]) for n in self.port.tensors if (found := pattern.fullmatch(n))}
        repeats = Counter(numbers.values())
        earliest = {v.tensor: i for i, views in reversed(list(enumerate(equal))) for v in views}
        best: dict[int, Match] = {}
        best_score = 0, 0
        for first in (0, 1):
            matches = {}
            for name, number in numbers.items():
                if repeats[number] == 1 and 0 <= (index := number - first) < len(reference):
                    view = self.views.named(name, reference[index], self.tol)
                    matches[index] = Match(name, "name", view)
            sized = sum(match.view is not None for match in matches.values())
            right = sum(any(v.tensor == m.tensor for v in equal[i]) for i, m in matches.items())
            astray = len(earliest.keys() & numbers) - right
            borne_out = right >= astray if right or astray else 2 * sized > len(numbers)
            # A skipped step leaves an earlier layer's values, but no mistake gives a later one's.
            ahead = any(earliest.get(match.tensor, 0) > i for i, match in matches.items())
            if borne_out and not ahead and (right, sized) > best_score:
                best, best_score = matches, (right, sized)
        return best

    def _by_likeness(
        self,
        reference: Sequence[Array],
        known: dict[int, Match],
        excused: set[int],
        taken: set[str],
    ) -> dict[int, Match]:
        """Pairs of a free layer and a free tensor of its shape, the most alike first.

        A port need not have the `excused` layers, so for those only a near tensor counts.
        """
        pairs, after = [], {INPUT: -1}
        for layer, output in zip(self.network.layers, reference):
            index, probes = layer.index, probe(output)
            after[index] = max((after[source] for source in layer.sources), default=-1)
            if index in known:
                after[index] = self._place[known[index].tensor] if self.port.is_graph else -1
                continue
            for view in self.views.like(output):
                in_order = self._place[view.tensor] > after[index]
                if view.shaped and in_order and view.tensor not in taken:
                    alike = likeness(view.probes, probes)
                    if alike >= _HEAD_LIKENESS or not isinstance(layer, Head):
                        pairs.append((alike, index, view))
        matches: dict[int, Match] = {}
        owners: dict[str, int] = {}
        for _, index, view in sorted(pairs, key=lambda pair: -pair[0]):
            if index in matches:
                continue
            owner = owners.setdefault(view.tensor, index)
            if owner == index or np.array_equal(reference[owner], reference[index]):  # a route
                matches[index] = Match(view.tensor, "values", view)
        return {
            index: match
            for index, match in matches.items()
            if index not in excused or match.error(reference[index]) < _NEAR
        }
