"""How long each value of a computation must be kept. Values are known by their numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence


def last_uses(uses: Sequence[Iterable[int]], kept: Collection[int] = ()) -> list[list[int]]:
    """For each step, the values that it uses and no later step does. `kept` ones never end."""
    last = {value: step for step, values in enumerate(uses) for value in values}
    ending: list[list[int]] = [[] for _ in uses]
    for value, step in last.items():
        if value not in kept:
            ending[step].append(value)
    return ending


def live_sizes(
    made: Sequence[int], ending: Sequence[Iterable[int]], sizes: Mapping[int, int]
) -> Iterator[int]:
    """The size of all that is live during each step, which makes one value and ends others.

    Values that no step makes are there from the start.
    """
    live = sum(sizes.values()) - sum(sizes[value] for value in made)
    for value, ended in zip(made, ending):
        live += sizes[value]
        yield live
        live -= sum(sizes[old] for old in ended)
