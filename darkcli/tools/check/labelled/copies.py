"""Which listed pictures repeat one of their own list, or one of the training list."""

from __future__ import annotations

import os
from collections.abc import Sequence

from darkcli.common.progress import tracked
from darkcli.dataset.duplicates import find_originals
from darkcli.dataset.records import digest_of
from darkcli.dataset.thumbnails import read_thumbnails
from darkcli.project.lists import ListPaths
from darkcli.tools.check.labelled.list_file import ListFile, Original


def listed_originals(
    lists: Sequence[tuple[ListFile, ListPaths]],
) -> dict[tuple[bool, int], Original]:
    """By whether a line is for training, and its number. The training list comes first."""
    lines = [_first_lines(*own) for own in lists]
    if len(lists) == 1:  # nothing can leak, so nothing is decoded
        digests = {path: digest_of(path) for path in tracked(list(lines[0]), "comparing pictures")}
        leaks = {}
    else:
        thumbnails = read_thumbnails([*lines[0], *lines[1]])
        digests = dict(zip(thumbnails.paths, thumbnails.digests))
        leaks = find_originals(thumbnails, lines[1], among=lines[0])
    found = {}
    for (list_file, _), own in zip(lists, lines):
        firsts: dict[bytes, int] = {}
        for path, line in own.items():
            if digests[path] and (first := firsts.setdefault(digests[path], line)) != line:
                found[list_file.training, line] = Original(list_file, first, True)
    for path, trained in leaks.items():
        identical = digests[path] == digests[trained]
        found[False, lines[1][path]] = Original(lists[0][0], lines[0][trained], identical)
    return found


def _first_lines(list_file: ListFile, where: ListPaths) -> dict[str, int]:
    """Of each file that Darknet would find, or will once a moved list is corrected."""
    lines: dict[str, int] = {}
    for line, path in enumerate(list_file.paths, 1):
        is_there = not path or os.path.isfile(where.opened(path))
        if found := path if is_there else where.moved_picture(path):
            lines.setdefault(where.opened(found), line)
    return lines
