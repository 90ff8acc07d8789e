"""Naming the cause of a divergence, by making each usual mistake until the port agrees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, product
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from darkcli.media.feed import Feed
from darkcli.runtime.relative_error import relative_error
from darkcli.tensor import Array
from darkcli.tools.compare.matching import Match, Matcher, View
from darkcli.tools.compare.mistakes import (
    FLOAT16,
    Mistake,
    Replay,
    Trial,
    one_route,
    to_half,
    usual_mistakes,
)
from darkcli.tools.compare.resizing import COMMONEST, Resize

MOST_CAUSES = 5
_PAIRED_LAYERS = 3  # mistakes are tried in pairs only where no more layers than this need running
_MOST_ROUTES = 8  # that are reversed one at a time
_MOST_FOLLOWED = 3  # mistakes that explain one layer equally well, and are followed further
_STANDS_OUT = 1.5  # in a quantised port, the error is this many times as large without its cause
_HALF_SLACK = 4  # two ways of rounding to float16 give errors within this factor of each other
_ROUNDS = 4
_BETTER = 0.98  # a smaller gain is chance
_CLOSE = 0.15  # the distance that a resize which is not among ours may leave
_NEEDED = 2.0  # without a true cause, the distance is at least this many times as large
_RESIZE_NEEDED = 1.3  # resizes are much alike, so less is asked of one


class Gap(NamedTuple):
    """Between a layer and the port's tensor."""

    agrees: bool
    distance: float  # |a - b| / |a|, which shows progress better than the largest error does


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
    picture: Feed | None,
) -> Explanation:
    """Tensors are matched anew after each cause, since equal values are surer than likeness.

    With a `picture`, other ways of resizing it are tried too.
    """
    state = _State([], {}, reference, matcher.match(reference))
    limits = strict = [matcher.tol] * len(reference)
    first = state.first_over(strict)
    if first is not None and _is_half(state.matches[first].view):
        limits = _half_limits(replay, reference, matcher.tol)
    causes: list[tuple[Trial, int]] = []
    while (first := state.first_over(limits)) is not None and len(causes) < MOST_CAUSES:
        search = _Search(replay, matcher, state, first, limits[first])
        states = [search.after(found) for found in search.explanations(own_input, picture)]
        if not states and matcher.port.quantised:
            states = [search.after([trial], pin=False) for trial in search.under_noise()]
        if not states:
            break
        state = max(states, key=lambda after: _reach(after, limits))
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

    def explanations(self, own_input: Mistake | None, picture: Feed | None) -> list[list[Trial]]:
        """Each is enough by itself."""
        if self._state.matches[self._first].view is None:
            return []
        candidates = list(self._candidates())
        ranked = sorted(candidates, key=lambda trial: self.gap([trial]).distance)
        if singles := [[trial] for trial in ranked if self.gap([trial]).agrees]:
            return singles[:_MOST_FOLLOWED]
        if self._sound < 0:
            found = _Descent(self.gap, candidates, picture).mistakes()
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
            others = views.nearest(output, inf)[:_MOST_FOLLOWED]
            # One that agreed without the mistakes, such as a route's copy, proves nothing.
            choices = [*choices, *(view for view in others if view.error(before) > self._limit)]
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


class _Guess(NamedTuple):
    trials: frozenset[Trial]
    resize: Resize | None = None  # None for our own


class _Descent:
    """For the mistakes that meet before any layer agrees: a resize, BGR and a range, say.

    There are too many combinations to try, so each kind is changed in turn for as long as that
    brings the port closer.
    """

    def __init__(
        self, gap: Callable[[list[Trial]], Gap], candidates: list[Trial], picture: Feed | None
    ) -> None:
        self._candidates, self._picture = candidates, picture
        self._gap = cache(lambda guess: gap(self._listed(guess)))
        self._resized = lru_cache(2)(_resized)

    def mistakes(self) -> list[Trial]:
        """Those with which the layer agrees, or with which only a trace of resizing is left."""
        found = self._convincing(self._settled(_Guess(frozenset())))
        if found or not self._picture:
            return found
        # Alone, a right change can lead further away. So start again from the commonest together.
        bgr, ranges = (self._of_kind(kind)[:1] for kind in ("bgr", "input-range"))
        starts = [
            _Guess(frozenset([*colours, *scale]), resize)
            for resize, colours, scale in product(COMMONEST, ([], bgr), ([], ranges))
        ]
        return self._convincing(self._settled(min(starts, key=self._distance)))

    def _of_kind(self, kind: str) -> list[Trial]:
        return [trial for trial in self._candidates if trial.mistake.kind == kind]

    def _distance(self, guess: _Guess) -> float:
        return self._gap(guess).distance

    def _settled(self, guess: _Guess) -> _Guess:
        """Where no single change brings the port closer."""
        kinds = dict.fromkeys(trial.mistake.kind for trial in self._candidates)
        for _ in range(_ROUNDS):
            before = guess
            # The resize comes twice: for where the picture goes, and for the method.
            for kind in ("input-range", "bgr", "resize", "resize", *kinds):
                if not self._gap(guess).agrees:
                    best = min(self._neighbours(guess, kind), key=self._distance, default=guess)
                    if self._distance(best) < _BETTER * self._distance(guess):
                        guess = best
            if guess == before:
                break
        return guess

    def _neighbours(self, guess: _Guess, kind: str) -> list[_Guess]:
        if kind == "resize" and self._picture:
            resize = guess.resize or Resize(self._picture.fit)
            return [guess._replace(resize=other) for other in resize.neighbours()]
        rest = guess.trials.difference(self._of_kind(kind))
        choices = [rest, *(rest | {trial} for trial in self._of_kind(kind))]
        return [guess._replace(trials=trials) for trials in choices]

    def _convincing(self, guess: _Guess) -> list[Trial]:
        """Without the mistakes that only happened to help; nothing if it is not convincing."""
        for trial in self._listed(guess._replace(resize=None)):
            without = guess._replace(trials=guess.trials - {trial})
            hardly = self._distance(without) < _NEEDED * self._distance(guess)
            if self._gap(without).agrees or (hardly and not self._gap(guess).agrees):
                guess = without
        agrees, distance = self._gap(guess)
        unresized = self._distance(guess._replace(resize=None))
        if agrees or (distance < _CLOSE and unresized > _RESIZE_NEEDED * distance):
            return self._listed(guess, agrees)
        return []

    def _listed(self, guess: _Guess, exact: bool = True) -> list[Trial]:
        trials = [trial for trial in self._candidates if trial in guess.trials]
        picture, resize = self._picture, guess.resize
        if picture and resize and resize != Resize(picture.fit):
            message = resize.message(picture.fit, exact)
            mistake = Mistake("resize", message, on_input=lambda _: self._resized(picture, resize))
            trials.append(Trial(mistake))
        return trials


def _resized(picture: Feed, resize: Resize) -> Array:
    return np.stack([resize.apply(pixels, picture.shape.area) for pixels in picture.originals])
