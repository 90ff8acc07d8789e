"""Which picture of a split a stored path means, though it was written on another machine."""

from __future__ import annotations

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple
from unicodedata import normalize

from darkcli.common.paths import LONGEST_PATH, ByEnding, Parts
from darkcli.common.wording import listed
from darkcli.errors import DarkcliError, note


class _Claim(NamedTuple):
    path: str
    picture: str
    depth: float  # how many last parts they share; infinite if they are the same file


def match_paths(paths: Iterable[str], pictures: Sequence[str], file: str) -> dict[str, str]:
    """For each of the stored paths that has one, its picture. Both are spelled as they were given.

    A path that leads to none of them goes by its name and as many of its folders as agree. Each
    folder of pictures takes only the paths that agree with it best, so where old/valid/1.jpg is
    valid/1.jpg, old/train/2.jpg is not valid/2.jpg.
    """
    by_file = {os.path.realpath(picture): picture for picture in pictures}
    by_ending = ByEnding((_parts(os.path.abspath(own)), own) for own in by_file.values())

    claims, doubts = [], []
    for path in paths:
        if same := by_file.get(_real(path)):
            claims.append(_Claim(path, same, inf))
            continue
        ending, namesakes = by_ending.closest(_parts(path))
        if len(namesakes) > 1:
            doubts.append((path, namesakes))
        elif namesakes and not _is_another(path, namesakes[0], len(ending)):
            claims.append(_Claim(path, namesakes[0], len(ending)))

    claims = _best_of_each_folder(claims)
    owners: dict[str, str] = {}
    for path, picture, _ in claims:
        if (other := owners.setdefault(picture, path)) != path:
            message = f"both {other} and {path} could be {picture}"
            raise DarkcliError(message, hint="keep the results of one of them", file=file)
    for path, namesakes in doubts:
        if not all(picture in owners for picture in namesakes):
            message = f"{path} could be {listed(namesakes, 'or', 3)}"
            raise DarkcliError(message, hint="give the paths their folders", file=file)
    if moved := [claim for claim in claims if claim.depth < inf]:
        example = f"{moved[0].path} is taken for {moved[0].picture}"
        note(f"the paths in {file} lead elsewhere, so they go by their endings: {example}")
    return {claim.path: claim.picture for claim in claims}


def _best_of_each_folder(claims: list[_Claim]) -> list[_Claim]:
    best: dict[str, float] = defaultdict(float)
    for _, picture, depth in claims:
        best[os.path.dirname(picture)] = max(best[os.path.dirname(picture)], depth)
    return [claim for claim in claims if claim.depth == best[os.path.dirname(claim.picture)]]


def _is_another(path: str, picture: str, depth: int) -> bool:
    """Whether the path leads to another picture: as it is, or as old/train/1.jpg to train/1.jpg."""
    above = os.path.join(os.path.abspath(picture), *[os.pardir] * (depth + 1))
    beside = os.path.join(os.path.normpath(above), *_parts(path)[-depth - 1 :])
    others = [path, beside] if len(_parts(path)) > depth else [path]
    try:
        return any(os.path.isfile(own) and not filecmp.cmp(own, picture) for own in others)
    except OSError:  # the picture itself is absent, and only its labels are known
        return False


def _real(path: str) -> str:
    try:
        return os.path.realpath(path) if len(path) <= LONGEST_PATH else ""
    except ValueError:  # it has letters that no file's name can have
        return ""


def _parts(path: str) -> Parts:
    """With either slash, and with accents composed, which macOS keeps apart."""
    parts = re.split(r"[\\/]", normalize("NFC", path.strip()))
    return tuple(part for part in parts if part not in ("", "."))
