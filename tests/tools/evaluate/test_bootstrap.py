import numpy as np
import pytest

from darkcli.predict.boxes import Found
from darkcli.tools.evaluate.bootstrap import (
    draw_weights,
    expected_f1,
    lead,
    lead_of_hits,
    summed_aps,
)
from darkcli.tools.evaluate.matching import Truth, match

PICTURES, CLASSES = 30, 3


def labels(count=60):
    rng = np.random.default_rng(0)
    boxes = np.hstack([rng.uniform(0.2, 0.8, (count, 2)), np.full((count, 2), 0.2)])
    owners, class_ids = rng.integers(PICTURES, size=count), rng.integers(CLASSES, size=count)
    return Truth(owners, class_ids, boxes.astype(np.float32), rng.random(count) < 0.9)


def model(truth, noise, seed=1):
    rng = np.random.default_rng(seed)
    rows = rng.integers(len(truth.box), size=150)
    boxes = truth.box[rows] + rng.normal(0, noise, (150, 4)).astype(np.float32)
    return Found(truth.picture[rows], truth.class_id[rows], boxes, rng.random(150, np.float32))


def repeated(boxes, weights):
    """With a copy of each picture for each time that it was drawn."""
    drawn = np.repeat(np.arange(PICTURES), weights)
    rows = [np.flatnonzero(boxes.picture == picture) for picture in drawn]
    owners = np.repeat(np.arange(len(drawn)), [len(own) for own in rows])
    return type(boxes)(owners, *(column[np.concatenate(rows)] for column in boxes[1:]))


def plain_aps(truth, found, points):
    matches, total = match(truth, found, 0.5), 0
    for class_id in np.unique(truth.class_id[truth.counted]):
        objects, curve, hits = sum(truth.counted & (truth.class_id == class_id)), [], 0
        for row in np.argsort(-found.score):
            if found.class_id[row] == class_id and not matches.ignored[row]:
                hits += matches.hit[row]
                curve.append((hits / objects, hits / (len(curve) + 1)))
        wanted = [i * (1 / (points - 1)) for i in range(points)]
        wanted = wanted or [(i + 1) / objects for i in range(objects)]
        total += np.mean([max((p for r, p in curve if r >= own), default=0) for own in wanted])
    return total


@pytest.mark.parametrize("points", [0, 11, 101])
def test_weights_equal_really_repeating_the_pictures(points):
    truth, weights = labels(), draw_weights(PICTURES)[:, :12]
    found = model(truth, 0.03)
    expected = [plain_aps(repeated(truth, w), repeated(found, w), points) for w in weights.T]
    assert summed_aps(truth, found, weights, 0.5, points) == pytest.approx(expected)
    assert (weights.sum(axis=0) == PICTURES).all() and len(set(expected)) == 12


@pytest.mark.parametrize("options", [{}, {"coco_lead": 0.0}])
def test_a_model_never_leads_itself(options):
    truth = labels()
    found = model(truth, 0.03)
    result = lead(truth, found, found, CLASSES, PICTURES, iou=0.5, points=0, **options)
    assert (result.lead, result.low, result.high, result.significant) == (0, 0, 0, False)


def test_a_far_better_model_leads_and_an_equal_one_does_not():
    truth = labels()
    good, equal, poor = model(truth, 0.02), model(truth, 0.02, seed=2), model(truth, 0.08)

    def between(a, b, **options):
        return lead(truth, a, b, CLASSES, PICTURES, iou=0.5, points=0, **options)

    result = between(good, poor)
    gap = (plain_aps(truth, good, 0) - plain_aps(truth, poor, 0)) / CLASSES
    assert result.significant and result.low < result.lead == pytest.approx(gap)
    assert result == between(good, poor)
    assert between(poor, good).high == pytest.approx(-result.low)
    assert not between(good, equal).significant and not between(equal, good).significant
    coco = between(good, poor, coco_lead=0.25)
    assert coco.significant and coco.low < coco.lead == 0.25 < coco.high


def test_a_classifiers_interval_is_the_textbook_one():
    best, second = np.arange(2000) < 1500, np.arange(2000) % 1900 >= 600
    gaps = best.astype(int) - second
    margin = 1.96 * gaps.std() / 2000**0.5

    result = lead_of_hits(best, second)

    assert result.lead == pytest.approx(gaps.mean()) and result.significant
    expected = [gaps.mean() - margin, gaps.mean() + margin]
    assert [result.low, result.high] == pytest.approx(expected, abs=0.005)
    assert not lead_of_hits(best, best).significant


def test_a_few_pictures_prove_nothing():
    assert not lead_of_hits(np.ones(3, bool), np.zeros(3, bool)).significant


def one_object_each(rng, pictures):
    """Hits score evenly from 0.3 to 1, and a false alarm in each picture from 0 to 0.7."""
    owners, boxes = np.arange(pictures), np.full((pictures, 4), 0.2, np.float32)
    truth = Truth(owners, owners * 0, boxes, np.ones(pictures, bool))
    scores = np.append(rng.uniform(0.3, 1, pictures), rng.uniform(0, 0.7, pictures))
    both = np.tile(owners, 2)
    return truth, Found(both, both * 0, np.vstack([boxes, boxes + 0.5]), scores)


def test_the_f1_to_expect_is_what_the_chosen_threshold_gets_on_new_pictures(rng):
    def f1(hits, alarms):  # for each object
        return 2 * hits / (hits + alarms + 1)

    rows = []
    for _ in range(100):
        truth, found = one_object_each(rng, 20)
        hits, alarms = found.score.reshape(2, -1)
        counted, thresh = max((f1((hits >= t).mean(), (alarms >= t).mean()), t) for t in hits)
        thresh = (thresh + found.score[found.score < thresh].max()) / 2
        true = f1(min((1 - thresh) / 0.7, 1), max((0.7 - thresh) / 0.7, 0))
        rows.append((counted - true, expected_f1(truth, found, 20, 0.5) - true))
    flattery, bias = np.mean(rows, axis=0)
    assert flattery > 0.03 and abs(bias) < 0.015


def test_the_f1_to_expect_needs_six_pictures_and_holds_for_thousands(rng):
    assert expected_f1(*one_object_each(rng, 5), 5, 0.5) is None
    best = 2 / (2 + 4 / 7)  # at 0.3: every hit, and four false alarms in seven
    assert expected_f1(*one_object_each(rng, 5000), 5000, 0.5) == pytest.approx(best, abs=0.01)
