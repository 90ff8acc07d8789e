"""What each of TIDE's six kinds of error costs: the AP that mending it alone would gain.

The tests hold this against hotcoco's `tide_errors`, which cannot serve here: it takes some 450
bytes for each detection, and by it a class of which nothing at all is found costs nothing.
"""

from __future__ import annotations

import numpy as np

from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found, Truth, rows_by_class
from darkcli.tools.evaluate.errors.records import ErrorCost
from darkcli.tools.evaluate.errors.verdicts import Kind, Verdicts, best_for_each
from darkcli.tools.evaluate.precision import average_precision

_MENDED = (Kind.WRONG_CLASS, Kind.LOOSE_BOX)  # these can become hits; the others are just removed


def error_costs(truth: Truth, found: Found, verdicts: Verdicts) -> list[ErrorCost]:
    """The costliest first. An object is `missed` only if no detection can be mended to find it."""
    kind, target = verdicts
    objects = np.bincount(truth.class_id[truth.counted])
    missed, near_miss = verdicts.missed(truth), np.isin(kind, _MENDED)
    near_miss[near_miss] = missed[target[near_miss]]
    mendable = best_for_each(target, found.score, near_miss)
    missed[target[mendable]] = False
    lost = np.bincount(truth.class_id[missed], minlength=len(objects))

    gains = {name: 0.0 for name in Kind if name < Kind.HIT}
    missed_gain = 0.0
    rankings = verdicts.rankings(found, len(objects))
    mendable_by_class = rows_by_class(truth.class_id[target[mendable]], len(objects))
    for class_id in np.flatnonzero(objects).tolist():
        rows = rankings[class_id]
        scores, kinds, count = found.score[rows], kind[rows], int(objects[class_id])
        hit = kinds == Kind.HIT
        base = _ap(hit, count)
        rescuers = mendable[mendable_by_class[class_id]]
        for name in gains:
            stays, new = kinds != name, found.score[rescuers[kind[rescuers] == name]]
            places = np.searchsorted(-scores[stays], -new, "right")
            gains[name] += _ap(np.insert(hit[stays], places, True), count) - base
        missed_gain += _ap(hit, count - int(lost[class_id])) - base

    classes, counts = max(int(np.count_nonzero(objects)), 1), np.bincount(kind, minlength=len(Kind))
    costs = [
        ErrorCost(name.name.lower(), int(counts[name]), gain / classes)
        for name, gain in gains.items()
    ]
    costs.append(ErrorCost("missed", int(lost.sum()), missed_gain / classes))
    return sorted(costs, key=lambda error: -error.cost)


def _ap(hit: Array, objects: int) -> float:
    """`hit` is by falling score. With nothing left to find, there is nothing to lose."""
    return average_precision(hit, objects, 0) if objects else 1.0
