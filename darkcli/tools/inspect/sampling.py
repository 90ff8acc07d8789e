"""How much of a large project can be scored in about a minute. It is the same on every machine."""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path

from darkcli.dataset.records import LabelledPicture

_BUDGET = 6e12  # operations; two cores do about 130 billion a second
_OVERHEAD = 3e9  # reading a picture and matching its boxes take as long as so many
_AMPLE_PICTURES = 200  # which each checkpoint gets before another is added
_FEWEST_PICTURES, _FEWEST_CHECKPOINTS = 40, 2
_LIKELIEST = ("_best", "_final", "_last")


def affordable(flops: int, pictures: int, checkpoints: int) -> tuple[int, int]:
    """How many of those pictures and checkpoints."""
    runs = int(_BUDGET / (flops + _OVERHEAD))
    scored = min(checkpoints, max(_FEWEST_CHECKPOINTS, runs // min(pictures, _AMPLE_PICTURES)))
    return min(pictures, max(_FEWEST_PICTURES, runs // scored)), scored


def likeliest_checkpoints(paths: Sequence[str], count: int) -> list[str]:
    """`_best`, `_final` and `_last`; then of the others, the latest and some spread before it."""
    named = [path for end in _LIKELIEST for path in paths if Path(path).stem.endswith(end)]
    others = [path for path in reversed(paths) if path not in named]
    room = min(count - len(named), len(others))
    return named[:count] + [others[turn * len(others) // room] for turn in range(room)]


def sample_pictures(pictures: Sequence[LabelledPicture], count: int) -> list[LabelledPicture]:
    """Every class is in it, since one that is not would count as an AP of 0."""
    order = list(range(len(pictures)))
    random.Random(0).shuffle(order)
    chosen = set(order[:count])
    seen = {int(own) for place in chosen for own in _classes(pictures[place])}
    for place in order[count:]:
        if not seen.issuperset(classes := _classes(pictures[place])):
            chosen.add(place)
            seen.update(classes)
    return [pictures[place] for place in sorted(chosen)]


def _classes(picture: LabelledPicture) -> list[int]:
    return list(map(int, picture.class_ids[picture.counted]))
