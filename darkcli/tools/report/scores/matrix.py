"""The confusion matrix, at sizes that can be read."""

from __future__ import annotations

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.tensor import Array
from darkcli.tools.report.page import Facts
from darkcli.tools.report.words import class_text

_FIRST_VIEW, _LARGEST_VIEW = 12, 100  # classes


def matrix_views(matrix: list[list[int]], names: Names) -> list[Facts]:
    """One of the most confused classes; and a larger one too, if there are more.

    A detector's matrix has a last row and column for "nothing", which every view keeps.
    """
    counts, total = np.array(matrix), len(names)
    wrong = counts - np.diag(counts.diagonal())
    among = wrong[:total, :total]
    swapped, erring = among.sum(0) + among.sum(1), (wrong.sum(0) + wrong.sum(1))[:total]
    used = (counts.sum(0) + counts.sum(1))[:total] > 0
    order = [int(class_id) for class_id in np.lexsort((-erring, -swapped)) if used[class_id]]
    sizes = [len(order)] if len(order) <= _FIRST_VIEW + 3 else [_FIRST_VIEW, _LARGEST_VIEW]
    return [_view(counts, names, order, size) for size in sizes]


def _view(counts: Array, names: Names, order: list[int], size: int) -> Facts:
    """The classes after the first `size` are added up as one, so that no count is lost."""
    shown, others = sorted(order[:size]), order[size:]
    groups = [[class_id] for class_id in shown]
    groups += filter(None, [others, list(range(len(names), len(counts)))])
    rows = np.stack([counts[group].sum(axis=0) for group in groups])
    cells = np.stack([rows[:, group].sum(axis=1) for group in groups], axis=1)
    return {
        "names": [class_text(names, class_id) for class_id in shown],
        "others": len(others),
        "nothing": len(counts) > len(names),
        "cells": cells.tolist(),
    }
