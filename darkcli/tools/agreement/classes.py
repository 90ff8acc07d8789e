"""The drop of each class by itself, since a rare one weighs next to nothing in the whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import NormalDist

from darkcli.darknet.cfg.sidecars import Names
from darkcli.project.names import name_of
from darkcli.tools.agreement.differences import ClassLoss
from darkcli.tools.agreement.records import ClassAgreement

FEWEST = 5  # boxes or answers by which a class is judged
_CHANCE = 0.025  # that any class is blamed wrongly, as at the low end of a 95% interval


def judge_classes(
    losses: Mapping[int, Sequence[ClassLoss]], names: Names, max_drop: float
) -> list[ClassAgreement]:
    """`losses` has, for each class, an entry for each picture in which it was seen."""
    counts = {class_id: sum(own.predictions for own in each) for class_id, each in losses.items()}
    judged = sorted(class_id for class_id, count in counts.items() if count >= FEWEST)
    classes = []
    for class_id in judged:
        weights = [own.weight for own in losses[class_id]]
        if not (weight := sum(weights)):  # a classifier that believes in nothing
            continue
        drop = sum(own.loss for own in losses[class_id]) / weight
        # Kish's effective sample size. It counts pictures, since the boxes of one err together.
        pictures = weight**2 / sum(own**2 for own in weights)
        least = round(_wilson_low(drop, pictures, _CHANCE / len(judged)), 6)
        classes.append(
            ClassAgreement(
                class_id=class_id,
                name=name_of(names, class_id),
                predictions=counts[class_id],
                drop=round(drop, 6),
                least_drop=least,
                passed=least <= max_drop,
            )
        )
    return sorted(classes, key=lambda own: -own.least_drop)


def _wilson_low(fraction: float, trials: float, chance: float) -> float:
    """The low end of Wilson's score interval, which the truth is under with about this chance."""
    spread = NormalDist().inv_cdf(chance) ** 2 / trials
    margin = sqrt(spread * fraction * (1 - fraction) + spread**2 / 4)
    return max(0.0, (fraction + spread / 2 - margin) / (1 + spread))
