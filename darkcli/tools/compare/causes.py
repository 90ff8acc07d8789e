"""Naming the cause of a divergence, by making each usual mistake until the port agrees."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import inf
from typing import NamedTuple

from darkcli.tensor import Array
from darkcli.tools.compare.matching import Match, Matcher
from darkcli.tools.compare.mistakes import Mistake, usual_mistakes
from darkcli.tools.compare.replay import Replay, Trial

MOST_CAUSES = 5
_PAIRED_LAYERS = 3  # mistakes are tried in pairs only where no more layers than this need running


class Explanation(NamedTuple):
    causes: list[tuple[Trial, int]]  # each with the layer whose divergence it explains
    matches: dict[int, Match]
    unexplained: int | None  # the first layer that still diverges once all of them are made


def first_over(matches: Mapping[int, Match], reference: Sequence[Array], tol: float) -> int | None:
    return next((i for i, match in matches.items() if match.error(reference[i]) > tol), None)


def explain(
    replay: Replay, matcher: Matcher, reference: Sequence[Array], extra: Sequence[Mistake]
) -> Explanation:
    """Tensors are matched anew after each cause, since equal values are surer than likeness."""
    mistakes = [*usual_mistakes(replay.program.input.shape.c), *extra]
    causes: list[tuple[Trial, int]] = []
    matches = matcher.match(reference)
    first = first_over(matches, reference, matcher.tol)
    while first is not None and len(causes) < MOST_CAUSES:
        made = [trial for trial, _ in causes]
        found = _search(replay, matcher, matches, first, made, mistakes)
        if not found:
            break
        causes += [(trial, first) for trial in found]
        reference = replay.run([*made, *found])
        matches = matcher.match(reference)
        first = first_over(matches, reference, matcher.tol)
    return Explanation(causes, matches, first)


def _search(
    replay: Replay,
    matcher: Matcher,
    matches: Mapping[int, Match],
    first: int,
    made: list[Trial],
    mistakes: Sequence[Mistake],
) -> list[Trial]:
    """The one or two further mistakes with which layer `first` agrees, if there are any."""
    match = matches[first]
    if match.view is None:
        return []

    def error(more: Sequence[Trial]) -> float:
        output = replay.run([*made, *more], first)[first]
        views = matcher.views.like(output, match.tensor if match.by == "name" else None)
        return min((view.error(output) for view in views), default=inf)

    codes = {trial.mistake.code for trial in made}
    sound = max((index for index in matches if index < first), default=-1)
    fresh = [mistake for mistake in mistakes if mistake.code not in codes]
    singles = sorted(
        ((error([trial]), trial) for trial in _candidates(replay, fresh, sound, first)),
        key=lambda tried: tried[0],
    )
    if not singles or singles[0][0] <= matcher.tol:
        return [trial for _, trial in singles[:1]]
    # Two can meet in one layer, above all in the first: BGR, say, and another epsilon.
    ranked = [trial for _, trial in singles]
    for pair in product(ranked if first < _PAIRED_LAYERS else ranked[:1], ranked):
        if pair[0].mistake.code != pair[1].mistake.code and error(pair) <= matcher.tol:
            return list(pair)
    return []


def _candidates(
    replay: Replay, mistakes: Sequence[Mistake], sound: int, first: int
) -> Iterator[Trial]:
    """Each mistake that bears on layer `first`: made throughout, and only after layer `sound`."""
    for mistake in mistakes:
        touched = replay.touched(mistake, first)
        if touched or mistake.on_input(replay.samples) is not replay.samples:
            yield Trial(mistake)
        if touched and touched[0] <= sound < touched[-1]:
            yield Trial(mistake, sound + 1)
