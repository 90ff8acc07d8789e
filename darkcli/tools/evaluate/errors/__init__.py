"""Where a detector errs, and what to do about it."""

from __future__ import annotations

import numpy as np

from darkcli.darknet.companions import Names
from darkcli.darknet.shape import Pair
from darkcli.dataset.records import Split
from darkcli.dataset.sizes import network_sizes
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.errors import counts
from darkcli.tools.evaluate.errors.advice import (
    advise_on_classes,
    advise_on_kinds,
    broken_classes,
    look_into,
)
from darkcli.tools.evaluate.errors.costs import error_costs
from darkcli.tools.evaluate.errors.neighbours import find_neighbours
from darkcli.tools.evaluate.errors.places import label_faults, largest_miss
from darkcli.tools.evaluate.errors.records import Mistakes
from darkcli.tools.evaluate.errors.verdicts import Kind, judge


def analyse(
    split: Split,
    names: Names,
    truth: Truth,
    found: Found,
    *,
    iou: float,
    thresh: float,
    canvas: Pair | None,
    fit: str | None,
) -> Mistakes:
    """`truth` is that of `split`, and `names` has an entry for each class.

    `canvas` is the height and width of the network's input; without it, sizes are left out.
    """
    near = find_neighbours(truth, found, iou)
    every = judge(truth, found, near, iou)
    confident = np.flatnonzero(found.score > thresh)
    kept, verdicts = found.take(confident), every.take(confident)
    missed = verdicts.missed(truth)
    pairs = counts.outcomes(truth, kept, verdicts, len(names), iou)
    longer = network_sizes(split, canvas, fit or "stretch")[1].max(axis=1) if canvas else None
    faults, fault_count = label_faults(split, names, truth, found, near)
    broken = broken_classes(truth, found, every, thresh)
    telling = missed & (truth.class_id == broken[0]) if broken else missed.copy()
    telling[verdicts.target[verdicts.kind == Kind.LOOSE_BOX]] = False  # `why` would say "found"
    mistakes = Mistakes(
        iou=iou,
        thresh=thresh,
        kinds=error_costs(truth, found, every),
        confusions=counts.confusions(pairs, names),
        confusion_matrix=counts.confusion_matrix(pairs, len(names)),
        sizes=None if longer is None else counts.recall_by_size(longer, missed[truth.counted]),
        worst_pictures=counts.worst_pictures(split, truth, kept, verdicts),
        label_faults=faults,
        label_fault_count=fault_count,
        example_miss=largest_miss(split, names, truth, telling),
        advice="",
    )
    if broken:
        first = look_into(broken[0], truth, found, every, thresh, longer)
        mistakes.advice = advise_on_classes(mistakes, names, broken, first)
    else:
        mistakes.advice = advise_on_kinds(mistakes)
    return mistakes
