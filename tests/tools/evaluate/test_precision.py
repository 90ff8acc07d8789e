import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkcli.tools.evaluate.scores import average_precision, best_threshold, curve

# Few distinct scores, so that there are ties.
RANKED = st.lists(st.tuples(st.booleans(), st.sampled_from([0.9, 0.5, 0.49999, 0.25, 0.0051])))


def ranked(pairs):
    pairs = sorted(pairs, key=lambda pair: -pair[1])
    return np.array([p[0] for p in pairs], bool), np.array([p[1] for p in pairs], np.float32)


def ap_by_loops(hit, objects, points):
    pairs = [(sum(hit[: i + 1]) / objects, sum(hit[: i + 1]) / (i + 1)) for i in range(len(hit))]

    def best(least):
        return max((precision for recall, precision in pairs if recall >= least), default=0)

    if points:
        return sum(best(i * (1 / (points - 1))) for i in range(points)) / points
    return sum(best(found / objects) for found in range(1, objects + 1)) / objects


@given(st.lists(st.booleans()), st.integers(0, 5), st.sampled_from([0, 2, 11, 101]))
def test_average_precision_is_that_of_plain_loops(hit, missed, points):
    objects = max(sum(hit) + missed, 1)
    ours = average_precision(np.array(hit, bool), objects, points)
    assert ours == pytest.approx(ap_by_loops(hit, objects, points))


def test_three_of_ten_falls_short_of_the_fourth_point_as_in_darknet():
    assert average_precision(np.ones(3, bool), 10, 11) == pytest.approx(3 / 11)


@given(RANKED, st.integers(1, 5))
def test_no_threshold_has_a_better_f1_than_the_best(pairs, missed):
    hit, score = ranked(pairs)
    objects = int(hit.sum()) + missed

    def f1(thresh):
        kept = score > np.float32(thresh)
        return 2 * hit[kept].sum() / (kept.sum() + objects)

    best = best_threshold(hit, score, objects, 0.005)
    if not hit.any():
        assert best is None
    else:
        assert best.f1 == f1(best.thresh) == max(map(f1, [0, *score]))
        assert best.thresh >= 0.005


def test_a_best_threshold_is_short_and_midway():
    hit, score = ranked([(True, 0.8), (False, 0.4), (False, 0.3)])
    assert best_threshold(hit, score, 1, 0.005).thresh == 0.6


def test_a_short_curve_has_every_hit():
    hit, score = ranked([(True, 0.9), (False, 0.8), (False, 0.7), (True, 0.6), (True, 0.5)])
    assert curve(hit, score, 4).to_dict() == {
        "recall": [0.25, 0.5, 0.75],
        "precision": [1, 0.6, 0.6],
        "score": [0.9, 0.6, 0.5],
    }


def test_a_long_curve_is_thinned_and_keeps_its_area_and_its_end(rng):
    score = np.sort(rng.random(50_000, np.float32))[::-1]
    hit = rng.random(len(score)) < score
    thin = curve(hit, score, 30_000)
    assert len(thin.recall) <= 100 and thin.recall[-1] == round(hit.sum() / 30_000, 4)
    area = np.diff(thin.recall, prepend=0) @ thin.precision
    assert area == pytest.approx(average_precision(hit, 30_000, 0), abs=0.01)
