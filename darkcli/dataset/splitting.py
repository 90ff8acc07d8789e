"""Choosing validation pictures that are new to the model, with every class in about its share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import fsum

from darkcli.common.wording import option, plural
from darkcli.dataset.duplicates import (
    connected,
    copied_pairs,
    first_of_group,
    same_keys,
    variant_names,
)
from darkcli.dataset.records import LabelledPicture
from darkcli.dataset.thumbnails import Thumbnails, are_alike, chunks
from darkcli.errors import DarkcliError, note

_PICTURES = -1  # counted like one more class
_LEAST, _MOST = 2 / 3, 2  # times the size that was asked for, which whole scenes may give
_PASSES = 10


@dataclass(eq=False)
class _Unit:
    """Pictures that go to one side together."""

    digest: bytes  # the least of theirs, which shuffles units alike on every machine
    places: list[int] = field(default_factory=list)
    counts: Counter[int] = field(default_factory=Counter)  # of each class


def choose_valid(
    pictures: Sequence[LabelledPicture], fraction: float, thumbnails: Thumbnails
) -> list[bool]:
    """For each picture, whether it is for validation. One without labels or pixels never is.

    `thumbnails` has these pictures, and may have others.
    """
    rows = {place: thumbnails.rows[own.path] for place, own in enumerate(pictures)}
    rows = {
        place: row
        for place, row in rows.items()
        if thumbnails.digests[row] and not pictures[place].unlabelled
    }

    def divided(labels: Sequence[int]) -> set[int]:
        units: dict[int, _Unit] = {}
        for place, row in rows.items():
            picture, digest = pictures[place], thumbnails.digests[row]
            unit = units.setdefault(labels[row], _Unit(digest))
            unit.digest = min(unit.digest, digest)
            unit.places.append(place)
            unit.counts.update([_PICTURES, *picture.class_ids[picture.counted].tolist()])
        return {place for unit in _balanced(units.values(), fraction) for place in unit.places}

    count, pairs = len(thumbnails.paths), copied_pairs(thumbnails)
    identical = same_keys(thumbnails.digests)
    sources = same_keys(variant_names(thumbnails.paths, doubtful=True))  # which costs nothing here
    copies = connected(count, [*pairs, *identical, *sources])
    scenes = connected(count, [*enumerate(copies), *_alike_neighbours(thumbnails)])
    valid, wanted = divided(scenes), fraction * len(rows)
    if not _LEAST * wanted <= len(valid) <= _MOST * wanted:
        levels = [copies, first_of_group(thumbnails, pairs), connected(count, identical)]
        runs = _cut(scenes, levels, sorted(rows.values()), min(wanted, len(rows) - wanted))
        valid = divided(runs)
        _note_cuts(scenes, rows, valid)
    if fraction == 1 or not 0 < len(valid) < len(rows):
        usable = plural(len(rows), "labelled picture")
        message = f"{option('valid', fraction)} leaves no picture to train on"
        hint = f"of {usable} that can be read, copies stay together, and so does a class's only one"
        raise DarkcliError(message, hint=hint)
    if abs(len(valid) - wanted) > 1 + wanted / 4:
        why = "copies and alike frames stay together, and each class goes to both sides"
        note(f"valid has {len(valid) / len(rows):.0%} of the pictures, since {why}")
    return [place in valid for place in range(len(pictures))]


def _alike_neighbours(thumbnails: Thumbnails) -> list[tuple[int, int]]:
    pixels = thumbnails.pixels
    return [
        (row, row - 1)
        for chunk in chunks(range(1, len(pixels)))
        for row, alike in zip(chunk, are_alike(pixels[chunk], pixels[[row - 1 for row in chunk]]))
        if alike
    ]


def _cut(scenes: list[int], levels: list[list[int]], rows: list[int], room: float) -> list[int]:
    """The scenes, with each that exceeds the smaller side's `room` cut into runs in file order.

    `levels` join ever closer copies. A picture stays with its copies of the first level at which
    they fit into the larger side, as all the frames of an empty road may.
    """
    scene_sizes, *sizes = (Counter(labels[row] for row in rows) for labels in (scenes, *levels))
    together: dict[tuple[int, int], list[int]] = {}
    for row in rows:
        if scene_sizes[scenes[row]] > room:
            fitting = (i for i, own in enumerate(levels) if sizes[i][own[row]] <= len(rows) - room)
            level = next(fitting, len(levels) - 1)
            together.setdefault((level, levels[level][row]), []).append(row)
    runs, latest = list(scenes), dict[int, list[int]]()
    for members in together.values():
        run = latest.setdefault(scenes[members[0]], [])
        if len(run) + len(members) / 2 > room / 2:
            run.clear()
        run += members
        for row in members:
            runs[row] = len(scenes) + run[0]
    return runs


def _note_cuts(scenes: list[int], rows: dict[int, int], valid: set[int]) -> None:
    in_valid = {scenes[rows[place]] for place in valid}
    cut = in_valid & {scenes[row] for place, row in rows.items() if place not in valid}
    if count := sum(scenes[row] in cut for row in rows.values()):
        note(
            f"{count:,} pictures are alike, as from a fixed camera, so they were split by runs in "
            "file order; their score says little of other scenes"
        )


def _balanced(units: Iterable[_Unit], fraction: float) -> set[_Unit]:
    """A random sample, from and to which units are moved while that evens out the classes."""
    shuffled = sorted(units, key=lambda unit: unit.digest)
    totals, held, valid = Counter[int](), Counter[int](), set[_Unit]()
    for unit in shuffled:
        totals.update(unit.counts)

    def cost(class_id: int, count: int) -> float:
        """To lack a class is worse than any share of it, and worst in training."""
        error = count / totals[class_id] - fraction
        weight = len(totals) if class_id == _PICTURES else 1
        if count == totals[class_id]:
            return 10 * len(totals)
        return weight * (error * error + (1 if count == 0 else 0))

    def move(unit: _Unit) -> None:
        (held.subtract if unit in valid else held.update)(unit.counts)
        valid.symmetric_difference_update([unit])

    def gain(unit: _Unit) -> float:
        sign = -1 if unit in valid else 1
        return fsum(cost(i, held[i]) - cost(i, held[i] + sign * n) for i, n in unit.counts.items())

    for unit in shuffled:
        if held[_PICTURES] + unit.counts[_PICTURES] <= round(fraction * totals[_PICTURES]):
            move(unit)
    shuffled.sort(key=lambda unit: len(unit.places))
    for _ in range(_PASSES):
        before = set(valid)
        for unit in shuffled:
            if gain(unit) > 0:
                move(unit)
        if valid == before:
            break
    return valid
