"""Where a detector errs, and what to do about it."""

from __future__ import annotations

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.dataset.records import Split
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.errors import counts
from darkcli.tools.evaluate.errors.advice import (
    advise_on_classes,
    advise_on_kinds,
    broken_classes,
    class_states,
    with_tiles,
)
from darkcli.tools.evaluate.errors.costs import error_costs
from darkcli.tools.evaluate.errors.neighbours import find_neighbours
from darkcli.tools.evaluate.errors.places import label_faults, largest_miss
from darkcli.tools.evaluate.errors.records import Mistakes
from darkcli.tools.evaluate.errors.sizes import SMALL, SmallMisses, longer_sides, suggest_tile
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
    tile: int | None = None,
) -> Mistakes:
    """`truth` is that of `split`, and `names` has an entry for each class.

    `canvas` is the height and width of the network's input; without it, sizes are left out.
    `tile` is the size of the tiles in which the boxes were found, if any.
    """
    near = find_neighbours(truth, found, iou)
    every = judge(truth, found, near, iou)
    confident = np.flatnonzero(found.score > thresh)
    kept, verdicts = found.take(confident), every.take(confident)
    missed = verdicts.missed(truth)
    pairs = counts.outcomes(truth, kept, verdicts, len(names), iou)
    longer = longer_sides(split, canvas, fit or "stretch", tile) if canvas else None
    faults, fault_count = label_faults(split, names, truth, found, near)
    states = class_states(truth, found, every, thresh, longer)
    broken = broken_classes(states)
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
    small = SmallMisses.of(mistakes.sizes or [])
    can_tile = tile is None and fit != "crop"
    if canvas and longer is not None and can_tile and (small.stand_out or small.are_all):
        misses = missed[truth.counted] & (longer < SMALL)
        mistakes.suggested_tile = suggest_tile(split, canvas, misses)
    if broken:
        advice = advise_on_classes(mistakes, names, broken, states[broken[0]])
    else:
        advice = advise_on_kinds(mistakes)
    mistakes.advice = with_tiles(advice, mistakes)
    return mistakes
