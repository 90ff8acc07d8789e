"""Giving a data set splits that share no picture, nor copies of one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from darkcli.common.wording import listed, option, plural
from darkcli.dataset.duplicates import connected, copied_pairs, find_originals
from darkcli.dataset.joining import once
from darkcli.dataset.records import Dataset, Split
from darkcli.dataset.splitting import choose_valid
from darkcli.dataset.thumbnails import Thumbnails
from darkcli.errors import DarkcliError, note

USUAL_FRACTION = 0.2


def pooled(dataset: Dataset) -> Dataset:
    if len(dataset.splits) > 1:
        note(f"{listed([split.name for split in dataset.splits])} were pooled")
    return replace(dataset, splits=[Split("train", once(dataset.pictures))])


def divided(dataset: Dataset, valid: float | None, thumbnails: Thumbnails, leaks: bool) -> Dataset:
    """With no leak, and with the fraction `valid` of its first split set aside.

    A video whose every frame is like the next leaks wherever it is cut, so its cuts may stay.
    """
    if leaks:
        dataset = _without_leaks(dataset, thumbnails)
    if valid:
        dataset = _with_valid(dataset, valid, thumbnails)
    if (leaks or valid) and (left := find_leaks(dataset, thumbnails)):
        cure = "only pictures of another scene would avoid that"
        note(f"where runs of frames meet, another split has copies of {leaks_text(left)}; {cure}")
    return dataset


def _with_valid(dataset: Dataset, fraction: float, thumbnails: Thumbnails) -> Dataset:
    """Its first split as train and valid."""
    first, *rest = dataset.splits
    chosen = choose_valid(first.pictures, fraction, thumbnails)
    train = [picture for picture, is_valid in zip(first.pictures, chosen) if not is_valid]
    valid = [picture for picture, is_valid in zip(first.pictures, chosen) if is_valid]
    return replace(dataset, splits=[Split("train", train), Split("valid", valid), *rest])


def find_leaks(dataset: Dataset, thumbnails: Thumbnails) -> Counter[str]:
    """For each split that has any, how many of its pictures are also in an earlier one."""
    leaks = Counter[str]()
    for place, split in enumerate(dataset.splits[1:], 1):
        if found := find_originals(thumbnails, _paths([split]), _paths(dataset.splits[:place])):
            leaks[split.name] = len(found)
    return leaks


def leaks_text(leaks: Mapping[str, int]) -> str:
    return listed([f"{plural(count, 'picture')} of {name}" for name, count in leaks.items()])


def _without_leaks(dataset: Dataset, thumbnails: Thumbnails) -> Dataset:
    """Copies join the earliest split that has one, so valid stays new to models trained before.

    If that takes most of valid, as where it was train's own list, valid is chosen anew.
    """
    splits = [Split(split.name, list(split.pictures)) for split in dataset.splits]
    chains = connected(len(thumbnails.paths), copied_pairs(thumbnails))
    chain_of = dict(zip(thumbnails.paths, chains))  # a copy's own copies must go with it
    for place, earlier in enumerate(splits):
        for later in splits[place + 1 :]:
            before = len(later.pictures)
            while moving := _chains_to_move(later, earlier, chain_of, thumbnails):
                moved = [own for own in later.pictures if chain_of[own.path] in moving]
                later.pictures = [own for own in later.pictures if chain_of[own.path] not in moving]
                earlier.pictures = once(earlier.pictures + moved)
            if count := before - len(later.pictures):
                pictures = f"{count:,} of {later.name}'s {plural(before, 'picture')}"
                note(f"moved {pictures} to {earlier.name}, which has them too, or copies of them")
    result = replace(dataset, splits=[split for split in splits if split.pictures])
    old, new = dataset.splits[1], splits[1]
    if old.name == "valid" and 2 * len(new.pictures) < len(old.pictures):
        pool = Split("train", splits[0].pictures + new.pictures)
        rest = [split for split in splits[2:] if split.pictures]
        with suppress(DarkcliError):  # there are too few pictures to divide
            result = _with_valid(replace(dataset, splits=[pool, *rest]), USUAL_FRACTION, thumbnails)
            note(f"so valid was chosen anew, as by {option('valid', USUAL_FRACTION)}")
    return result


def _chains_to_move(
    later: Split, earlier: Split, chain_of: dict[str, int], thumbnails: Thumbnails
) -> set[int]:
    """Those that leak, but for a video that is most of a split and leaks only at its cut."""
    originals = find_originals(thumbnails, _paths([later]), _paths([earlier]))
    leaked = Counter(chain_of[path] for path in originals)
    sizes = Counter(chain_of[path] for path in set(_paths([later])))
    return {
        chain
        for chain, count in leaked.items()
        if 2 * sizes[chain] <= len(later.pictures) or 2 * count >= sizes[chain]
    }


def _paths(splits: Iterable[Split]) -> list[str]:
    return [picture.path for split in splits for picture in split.pictures]
