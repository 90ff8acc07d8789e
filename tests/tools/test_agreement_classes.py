"""Judging a port class by class, with an allowance for chance."""

from collections import defaultdict

import numpy as np
import pytest

from darkcli.tools.agreement import MAX_DROP
from darkcli.tools.agreement.classes import judge_classes
from darkcli.tools.agreement.differences import ClassLoss, answer_difference

KEPT, LOST = ClassLoss(1, 0.0, 1.0), ClassLoss(1, 1.0, 1.0)


def test_the_least_drop_is_wilsons():
    """Newcombe's example: 81 of 263 has a 95% interval from 0.2553."""
    (judged,) = judge_classes({0: [LOST] * 81 + [KEPT] * 182}, (), MAX_DROP)
    assert judged.least_drop == pytest.approx(0.2553, abs=1e-4)


def test_one_lost_box_in_each_of_many_small_classes_is_chance():
    classes = judge_classes({i: [LOST] + [KEPT] * 5 for i in range(80)}, (), MAX_DROP)
    assert len(classes) == 80 and all(own.passed for own in classes)


def test_among_many_classes_one_that_is_gone_fails_if_it_has_five_boxes():
    losses = {i: [KEPT] * 20 for i in range(80)} | {3: [LOST] * 4, 7: [LOST] * 5}
    assert [own.class_id for own in judge_classes(losses, (), MAX_DROP) if not own.passed] == [7]


def test_a_classifier_that_never_gives_a_rare_answer_fails_in_that_class():
    losses = defaultdict(list)
    for answer in [0] * 100 + [1] * 100 + [2] * 6:
        scores = np.where(np.arange(3) == answer, 0.8, 0.1)
        for class_id, own in answer_difference(scores, scores * (1, 1, 0)).by_class.items():
            losses[class_id].append(own)

    worst, *others = judge_classes(losses, ("cat", "dog", "lynx"), MAX_DROP)

    assert (worst.name, worst.drop, worst.passed) == ("lynx", pytest.approx(0.7 / 0.8), False)
    assert [own.passed for own in others] == [True, True]
