"""Which pictures are copies of each other. docs/duplicates.md has the method and its figures."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import cycle
from statistics import multimode

import numpy as np

from darkcli.dataset.thumbnails import SIDE, Thumbnails, are_copies, chunks, differ_in_a_spot
from darkcli.tensor import Array

_ORDERS = 16  # of a hash's bits; the index is sorted once by each
_WINDOW = np.arange(-3, 3)  # the candidates in each order, around either end of the equal hashes
_CONFIRMED = 3  # of a picture's candidates, the nearest
_FARTHEST = 0.5  # that the frequencies of a copy lie from its original's; unrelated ones, about 1.4
_SECOND_LOOKS = 5000  # in grouping, as each costs five decodings; a leak always gets one

_ROBOFLOW = re.compile(r"(.+)\.rf\.[^.]+\.\w+", re.IGNORECASE)
_STOCK_WORDS = "images?|img|download|frame|photo|picture|screenshot|untitled|unnamed|[a-z]*default"
_GENERIC = re.compile(rf"(({_STOCK_WORDS})[-_\d]{{0,6}}|\d{{1,3}})(_[a-z]+)?", re.IGNORECASE)
_MOST_VARIANTS = 10  # that one SOURCE is believed to have, unless most have more


def find_duplicates(thumbnails: Thumbnails) -> list[list[str]]:
    """The paths of each group of copies, in file order."""
    groups: dict[int, list[str]] = {}
    for path, first in zip(thumbnails.paths, first_of_group(thumbnails, copied_pairs(thumbnails))):
        groups.setdefault(first, []).append(path)
    return [paths for paths in groups.values() if len(paths) > 1]


def find_originals(
    thumbnails: Thumbnails, paths: Iterable[str], among: Iterable[str]
) -> dict[str, str]:
    """For each of `paths` that is one of `among` or a copy of one, that one."""
    rows, others = (sorted({thumbnails.rows[path] for path in own}) for own in (paths, among))
    found: dict[int, int] = {}
    for keys in (thumbnails.digests, variant_names(thumbnails.paths)):
        known = {keys[row]: row for row in reversed(others) if keys[row]}
        found |= {row: known[keys[row]] for row in rows if keys[row] in known and row not in found}
    found |= {row: row for row in set(rows) & set(others)}
    for row, other in _copies(thumbnails, [row for row in rows if row not in found], others):
        found.setdefault(row, other)
    return {thumbnails.paths[row]: thumbnails.paths[other] for row, other in found.items()}


def first_of_group(thumbnails: Thumbnails, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each row, the first row of its group, given the `copied_pairs`.

    A picture must be a copy of that one, or else a video's frames would chain into one group.
    """
    pixels, first = thumbnails.pixels, list(range(len(thumbnails.paths)))
    refused = set()
    for row, earlier in pairs:
        head = first[earlier]
        if first[row] != row or (row, head) in refused:
            continue
        if head == earlier or are_copies(pixels[[row]], pixels[[head]])[0]:
            first[row] = head
        else:
            refused.add((row, head))
    certain = [*same_keys(thumbnails.digests), *same_keys(variant_names(thumbnails.paths))]
    return connected(len(first), [*enumerate(first), *certain])


def copied_pairs(thumbnails: Thumbnails) -> list[tuple[int, int]]:
    """Rows, each with the earlier rows that look the same, the nearest first."""
    rows = range(len(thumbnails.paths))
    return list(_copies(thumbnails, rows, rows, only_earlier=True))


def same_keys(keys: Sequence[str | bytes]) -> list[tuple[int, int]]:
    """Each row with the first that has its key. An empty key matches none."""
    first: dict[str | bytes, int] = {}
    return [(row, first.setdefault(key, row)) for row, key in enumerate(keys) if key]


def connected(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each of so many rows, the first row that a chain of pairs joins it to (union-find)."""
    parents = list(range(count))

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for pair in pairs:
        low, high = sorted(map(root, pair))
        parents[high] = low
    return [root(row) for row in range(count)]


def variant_names(paths: Sequence[str], doubtful: bool = False) -> list[str]:
    """The SOURCE of each SOURCE.rf.HASH.jpg; empty if unrelated pictures seem to share it.

    Roboflow makes equally many variants of each picture, so a few more of a generic name, such as
    `image_jpg`, are `doubtful`. Many more of any name are not believed.
    """
    matches = (_ROBOFLOW.fullmatch(os.path.basename(path)) for path in paths)
    sources = [match[1] if match else "" for match in matches]
    counts = Counter(filter(None, sources))
    usual = min(multimode(counts.values())) if len(counts) > 1 else 1
    believed = {
        source
        for source, count in counts.items()
        if count <= usual
        or (count <= _MOST_VARIANTS and (doubtful or not _GENERIC.fullmatch(source)))
    }
    return [source if source in believed else "" for source in sources]


def _copies(
    thumbnails: Thumbnails, rows: Sequence[int], among: Sequence[int], only_earlier: bool = False
) -> Iterator[tuple[int, int]]:
    """Each row with those of `among` that look the same. A row costs the same however many do."""
    if not rows or not among:
        return
    pixels, paths, digests = thumbnails.pixels, thumbnails.paths, thumbnails.digests
    features = np.concatenate([_frequencies(pixels[chunk]) for chunk in chunks(range(len(pixels)))])
    # Against the median, the bits tell of what changes, even where a background stays the same.
    hashes = _hashes(features > np.median(features, axis=0))
    hashes.append(np.arange(len(pixels)))  # so that neighbours in file order are candidates too
    # Equal hashes stay in this order, so by turns each end of them has the earliest rows.
    turns = cycle([np.array(among), np.array(among[::-1])])
    orders = [others[np.argsort(own[others], kind="stable")] for own, others in zip(hashes, turns)]
    tables = [(own, order, own[order]) for own, order in zip(hashes, orders)]
    looks = _SECOND_LOOKS if only_earlier else np.inf
    for chunk in map(np.array, chunks(rows)):
        windows = [
            order.take(np.searchsorted(keys, own[chunk], end)[:, None] + _WINDOW, mode="clip")
            for own, order, keys in tables
            for end in ("left", "right")
        ]
        candidates = np.sort(np.hstack(windows))
        distances = np.linalg.norm(features[candidates] - features[chunk, None], axis=2)
        distances[:, 1:][np.diff(candidates) == 0] = np.inf
        if only_earlier:
            distances[candidates >= chunk[:, None]] = np.inf
        nearest = np.argsort(distances, kind="stable")[:, :_CONFIRMED]
        places, ranks = np.nonzero(np.take_along_axis(distances, nearest, 1) < _FARTHEST)
        ours, theirs = chunk[places], candidates[places, nearest[places, ranks]]
        same = are_copies(pixels[ours], pixels[theirs])
        confirmed = set()  # rows, whose further copies need no second look
        for row, other in zip(ours[same].tolist(), theirs[same].tolist()):
            if looks and row not in confirmed and digests[row] != digests[other]:
                looks -= 1
                if differ_in_a_spot(paths[row], paths[other]):
                    continue
            confirmed.add(row)
            yield row, other


def _frequencies(pixels: Array) -> Array:
    """The 64 lowest of a cosine transform that no flip changes, as a vector of length 1."""
    steps = np.arange(0, 16, 2)
    cosines = np.cos(np.pi * np.outer(steps, np.arange(SIDE) + 0.5) / SIDE)
    # Photographs have less of each higher frequency, and the mean, at step 0, is only brightness.
    weighted = cosines @ pixels.sum(axis=1) @ cosines.T * np.hypot.outer(steps, steps)
    weighted = weighted.reshape(-1, 64)
    return np.asarray(weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1), np.float32)


def _hashes(bits: Array) -> list[Array]:
    """Rows of 64 bits as numbers, with the bits in several orders.

    Sorted, hashes lie together if their first bits agree, as those of copies do in some order.
    """
    orders = (
        sorted(range(64), key=lambda bit: sha256(bytes([turn, bit])).digest())
        for turn in range(_ORDERS)
    )
    packed = (np.packbits(bits.take(order, axis=1)).view(">u8") for order in orders)
    return [own.astype(np.uint64) for own in packed]
