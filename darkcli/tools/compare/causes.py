"""Naming the cause of a divergence, by making each usual mistake until the port agrees."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, product
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array
from darkcli.tools.compare.matching import Match, Matcher
from darkcli.tools.compare.mistakes import FLOAT16, Mistake, one_route, to_half, usual_mistakes
from darkcli.tools.compare.preprocessing import Gap, Resizer, untangle
from darkcli.tools.compare.replay import Replay, Trial
from darkcli.tools.compare.views import View

MOST_CAUSES = 5
_PAIRED_LAYERS = 3  # mistakes are tried in pairs only where no more layers than this need running
_MOST_ROUTES = 8  # that are reversed one at a time
_MOST_RIVALS = 3  # mistakes that explain one layer equally well, and are followed further
_STANDS_OUT = 1.5  # in a quantised port, the error is this many times as large without its cause
_HALF_SLACK = 4  # two ways of rounding to float16 give errors within this factor of each other


class Explanation(NamedTuple):
    causes: list[tuple[Trial, int]]  # each with the layer whose divergence it explains
    matches: dict[int, Match]
    unexplained: int | None  # the first layer that still diverges once all of them are made


class _State(NamedTuple):
    """The network with some mistakes made, held against the port."""

    made: list[Trial]
    pinned: dict[int, Array]  # layers whose output is taken from the port
    reference: Sequence[Array]
    matches: dict[int, Match]

    def first_over(self, limits: Sequence[float]) -> int | None:
        errors = ((i, match.error(self.reference[i])) for i, match in self.matches.items())
        return next((i for i, error in errors if error > limits[i]), None)


def explain(
    replay: Replay,
    matcher: Matcher,
    reference: Sequence[Array],
    own_input: Mistake | None,
    resizer: Resizer | None,
) -> Explanation:
    """Tensors are matched anew after each cause, since equal values are surer than likeness."""
    state = _State([], {}, reference, matcher.match(reference))
    limits = strict = [matcher.tol] * len(reference)
    first = state.first_over(strict)
    if first is not None and _is_half(state.matches[first].view):
        limits = _half_limits(replay, reference, matcher.tol)
    causes: list[tuple[Trial, int]] = []
    while (first := state.first_over(limits)) is not None and len(causes) < MOST_CAUSES:
        search = _Search(replay, matcher, state, first, limits[first])
        rivals = [search.after(found) for found in search.explanations(own_input, resizer)]
        if not rivals and matcher.port.quantised:
            rivals = [search.after([trial], pin=False) for trial in search.under_noise()]
        if not rivals:
            break
        state = max(rivals, key=lambda rival: _reach(rival, limits))
        causes += [(trial, first) for trial in state.made[len(causes) :]]
    rounded = state.first_over(strict)
    if rounded is not None and rounded != first:
        causes.append((Trial(FLOAT16), rounded))
    return Explanation(sorted(causes, key=lambda cause: cause[1]), state.matches, first)


def _reach(state: _State, limits: Sequence[float]) -> int:
    first = state.first_over(limits)
    return len(limits) if first is None else first


def _is_half(view: View | None) -> bool:
    """Whether all its values fit in 16 bits, in whatever type they were saved."""
    return view is not None and np.array_equal(to_half(view.probes), view.probes)


def _half_limits(replay: Replay, reference: Sequence[Array], tol: float) -> list[float]:
    """The error that float16 can cause in each layer. No two ports round in the same places."""
    errors = map(relative_error, replay.run([Trial(FLOAT16)]), reference)
    worst = accumulate((error if isfinite(error) else 0 for error in errors), max)
    return [max(_HALF_SLACK * error, tol) for error in worst]


class _Search:
    """For the further mistakes that bring layer `first` within `limit`."""

    def __init__(
        self, replay: Replay, matcher: Matcher, state: _State, first: int, limit: float
    ) -> None:
        self._replay, self._matcher, self._state = replay, matcher, state
        self._first, self._limit = first, limit
        self._sound = max((index for index in state.matches if index < first), default=-1)
        self._gap = cache(self._measure)

    def explanations(self, own_input: Mistake | None, resizer: Resizer | None) -> list[list[Trial]]:
        """Each is enough by itself."""
        if self._state.matches[self._first].view is None:
            return []
        candidates = list(self._candidates())
        ranked = sorted(candidates, key=lambda trial: self.gap([trial]).distance)
        if singles := [[trial] for trial in ranked if self.gap([trial]).agrees]:
            return singles[:_MOST_RIVALS]
        if self._sound < 0:
            found = untangle(self.gap, candidates, resizer)
            if own_input and self.gap([Trial(own_input)]).agrees:
                return [[Trial(own_input), *found]]
            if found:
                return [found]
            ranked = [Trial(own_input), *ranked] if own_input else ranked
        # Two can meet in one layer: the other side's padding, say, and another epsilon.
        for pair in product(ranked if self._first < _PAIRED_LAYERS else ranked[:1], ranked):
            if pair[0].mistake.kind != pair[1].mistake.kind and self.gap(pair).agrees:
                return [list(pair)]
        return []

    def under_noise(self) -> list[Trial]:
        """A quantised port never agrees, so the mistake that takes away most of the error."""
        if self._state.matches[self._first].view is None:
            return []
        ranked = sorted(self._candidates(), key=lambda trial: self.gap([trial]).distance)
        before = self.gap([]).distance
        return [t for t in ranked[:1] if _STANDS_OUT * self.gap([t]).distance < before]

    def after(self, found: Sequence[Trial], pin: bool = True) -> _State:
        """If a trace of resizing is left, the network goes on from the port's own tensor."""
        made, pinned = [*self._state.made, *found], self._state.pinned
        if pin and not self.gap(found).agrees:
            pinned = pinned | {self._first: self._closest(found)[0].values}
        reference = self._replay.run(made, pinned=pinned)
        return _State(made, pinned, reference, self._matcher.match(reference))

    def gap(self, more: Sequence[Trial]) -> Gap:
        return self._gap(frozenset(more))

    def _measure(self, more: frozenset[Trial]) -> Gap:
        view, output = self._closest(list(more))
        return Gap(view.error(output) <= self._limit, view.distance(output))

    def _closest(self, more: Sequence[Trial]) -> tuple[View, Array]:
        """The layer's output with these mistakes, and the port's tensor for it."""
        state, views = self._state, self._matcher.views
        output = self._replay.run([*state.made, *more], self._first, state.pinned)[self._first]
        match = state.matches[self._first]
        choices = views.of(match.tensor, output)
        if match.by != "name":  # it was only the likeliest
            before = state.reference[self._first]
            rivals = views.nearest(output, inf)[:_MOST_RIVALS]
            # One that agreed without the mistakes, such as a route's copy, proves nothing.
            choices = [*choices, *(view for view in rivals if view.error(before) > self._limit)]
        return min(choices, key=lambda view: view.distance(output)), output

    def _candidates(self) -> Iterator[Trial]:
        """Each mistake that bears on the layer: made throughout, and after the last sound layer."""
        network, sound, first = self._matcher.network, self._sound, self._first
        between = network.layers[sound + 1 : first + 1]
        routes = [layer for layer in between if layer.kind == "route" and len(layer.sources) > 1]
        for route in routes[-_MOST_ROUTES:]:
            yield Trial(one_route(route.index), route.index)
        made = {trial.mistake.kind for trial in self._state.made}
        for mistake in usual_mistakes(network):
            if mistake.kind in made or (mistake.on_input and sound >= 0):
                continue
            touched = self._replay.touched(mistake, first)
            if touched or not mistake.on_node:
                yield Trial(mistake)
            if touched and touched[0] <= sound < touched[-1]:
                yield Trial(mistake, sound + 1)
