"""Untangling the mistakes that meet before any layer agrees: a resize, BGR and a range, say.

There are too many combinations to try, so each kind is changed in turn for as long as that brings
the port closer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from darkcli.common.wording import command, option
from darkcli.media.feed import Feed
from darkcli.tensor import Array
from darkcli.tools.compare.mistakes import Mistake
from darkcli.tools.compare.replay import Trial
from darkcli.tools.compare.resizing import COMMONEST, DARKNET, Frame, Resize

_ROUNDS = 4
_BETTER = 0.98  # a smaller gain is chance
_CLOSE = 0.15  # the distance that a resize which is not among ours may leave
_NEEDED = 2.0  # without a true cause, the distance is at least this many times as large
_RESIZE_NEEDED = 1.3  # resizes are much alike, so less is asked of one
_VERBS = {"stretch": "stretches", "letterbox": "letterboxes", "crop": "crops"}


class Gap(NamedTuple):
    """Between a layer and the port's tensor."""

    agrees: bool
    distance: float  # |a - b| / |a|, which shows progress better than the largest error does


class Resizer:
    """Makes the mistakes of resizing one input in other ways."""

    def __init__(self, feed: Feed) -> None:
        self.ours, self._feed = Resize(Frame(feed.fit)), feed
        self._samples = lru_cache(2)(self._resized)

    @staticmethod
    def applies(feed: Feed) -> bool:
        return feed.originals.dtype == np.uint8 and feed.originals.shape[1:3] != feed.shape.area

    def _resized(self, resize: Resize) -> Array:
        return np.stack([resize.apply(x, self._feed.shape.area) for x in self._feed.originals])

    def trials(self, resize: Resize, exact: bool = True) -> list[Trial]:
        if resize == self.ours:
            return []
        frame, method = resize
        message = f"the port {_VERBS[frame.fit]} the picture"
        if frame.fit == "letterbox":
            message += f" on grey {frame.fill:g}" if frame.fill else " on black"
        if not exact:
            message += f" with something like {method}"
        elif method != DARKNET:
            message += f" with {method}"
        if frame.fit != self.ours.frame.fit:
            message += f"; the fit here is {self.ours.frame.fit} (see {option('fit', frame.fit)})"
        else:
            message += f"; {command('preprocess')} gives the input used here"
        return [Trial(Mistake("resize", message, on_input=lambda _: self._samples(resize)))]


class _Guess(NamedTuple):
    trials: frozenset[Trial]
    resize: Resize | None


def untangle(
    gap: Callable[[Sequence[Trial]], Gap], candidates: Sequence[Trial], resizer: Resizer | None
) -> list[Trial]:
    """The mistakes with which the layer agrees, or with which only a trace of resizing is left."""
    descent = _Descent(gap, candidates, resizer)
    ours = _Guess(frozenset(), resizer.ours if resizer else None)
    found = descent.verdict(descent.settled(ours), ours)
    if found or not resizer:
        return found
    # Alone, a right change can lead further away. So start again from the commonest combinations.
    bgr, ranges = (descent.of_kind(kind)[:1] for kind in ("bgr", "input-range"))
    starts = [
        _Guess(frozenset([*colours, *scale]), resize)
        for resize, colours, scale in product(COMMONEST, ([], bgr), ([], ranges))
    ]
    return descent.verdict(descent.settled(min(starts, key=descent.distance)), ours)


class _Descent:
    def __init__(
        self,
        gap: Callable[[Sequence[Trial]], Gap],
        candidates: Sequence[Trial],
        resizer: Resizer | None,
    ) -> None:
        self._candidates, self._resizer = candidates, resizer
        self._gap = cache(lambda guess: gap(self._listed(guess)))

    def of_kind(self, kind: str) -> list[Trial]:
        return [trial for trial in self._candidates if trial.mistake.kind == kind]

    def distance(self, guess: _Guess) -> float:
        return self._gap(guess).distance

    def settled(self, guess: _Guess) -> _Guess:
        """Where no single change brings the port closer."""
        kinds = dict.fromkeys(trial.mistake.kind for trial in self._candidates)
        for _ in range(_ROUNDS):
            before = guess
            guess = self._other_of(self._other_of(guess, "input-range"), "bgr")
            guess = self._other_resize(self._other_resize(guess))  # its frame, and its method
            for kind in kinds:
                guess = self._other_of(guess, kind)
            if guess == before:
                break
        return guess

    def verdict(self, guess: _Guess, ours: _Guess) -> list[Trial]:
        """Without the mistakes that only happened to help; nothing if it is not convincing."""
        for trial in self._listed(guess._replace(resize=None)):
            without = guess._replace(trials=guess.trials - {trial})
            hardly = self.distance(without) < _NEEDED * self.distance(guess)
            if self._gap(without).agrees or (hardly and not self._gap(guess).agrees):
                guess = without
        agrees, distance = self._gap(guess)
        unresized = self.distance(guess._replace(resize=ours.resize))
        if agrees or (distance < _CLOSE and unresized > _RESIZE_NEEDED * distance):
            return self._listed(guess, agrees)
        return []

    def _listed(self, guess: _Guess, exact: bool = True) -> list[Trial]:
        trials = [trial for trial in self._candidates if trial in guess.trials]
        if self._resizer and guess.resize:
            trials += self._resizer.trials(guess.resize, exact)
        return trials

    def _other_of(self, now: _Guess, kind: str) -> _Guess:
        rest = frozenset(trial for trial in now.trials if trial.mistake.kind != kind)
        choices = [rest, *(rest | {trial} for trial in self.of_kind(kind))]
        return self._best(now, [now._replace(trials=trials) for trials in choices])

    def _other_resize(self, now: _Guess) -> _Guess:
        resizes = now.resize.neighbours() if now.resize else []
        return self._best(now, [now._replace(resize=resize) for resize in resizes])

    def _best(self, now: _Guess, others: Sequence[_Guess]) -> _Guess:
        if self._gap(now).agrees or not others:
            return now
        other = min(others, key=self.distance)
        return other if self.distance(other) < _BETTER * self.distance(now) else now
