"""Which boxes speak against a label, in scenes that are worked out by hand."""

import numpy as np
import pytest

from darkcli.dataset.fixes import apply_fixes
from darkcli.dataset.fixes_file import fixes_bytes
from darkcli.dataset.records import Dataset, Label, LabelledPicture, Split
from darkcli.predict.boxes import Found
from darkcli.predict.thresholds import Thresholds
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.mistakes import analyse

NAMES = ("cat", "dog", "emu")
CAT, DOG, EMU = range(3)


def box(slot, shift=0.0):
    """One of 100 places. Shifts of 0.1, 0.35 and 0.6 leave IoUs of 0.82, 0.48 and 0.25."""
    return [slot % 10 / 10 + 0.05 + shift * 0.04, slot // 10 / 10 + 0.05, 0.04, 0.04]


def fixes_of(pictures, rows, iou=0.5, thresh=0.25, **more):
    """Every picture gets the detections `rows`."""
    table = [(i, c, *b, s) for i in range(len(pictures)) for c, b, s in rows]
    table = np.array(table, np.float32).reshape(-1, 7)
    found = Found(*table[:, :2].T.astype(np.int32), table[:, 2:6], table[:, 6])
    given = Split("valid", pictures), NAMES, Truth.of(pictures), found
    return analyse(*given, iou=iou, thresh=Thresholds(thresh), canvas=None, fit=None, **more).fixes


def proposed(labels, rows, **more):
    picture = LabelledPicture.of("a.png", "a.txt", [*labels, Label(DOG, box(99))])
    fixes = fixes_of([picture], rows, **more)
    return [(fix.action, fix.name, pytest.approx(fix.box, abs=1e-5)) for fix in fixes]


ONE_CAT = [Label(CAT, box(0))]
SCENES = {
    "no label": ([(CAT, box(5), 0.9)], [("add", "cat", box(5))]),
    "two boxes": ([(CAT, box(5), 0.9), (CAT, box(5, 0.1), 0.85)], [("add", "cat", box(5))]),
    "unsure": ([(CAT, box(5), 0.7)], []),
    "unsure of the class": ([(CAT, box(5), 0.9), (DOG, box(5), 0.85)], []),
    "a class that nobody labels": ([(EMU, box(5), 0.99)], []),
    "beside a found one": (
        [(CAT, box(0), 0.4), (CAT, box(0, 0.6), 0.9)],
        [("add", "cat", box(0, 0.6))],
    ),
    "another class": ([(DOG, box(0, 0.1), 0.9)], [("relabel", "dog", box(0))]),
    "its own class too": ([(DOG, box(0), 0.9), (CAT, box(0), 0.3)], []),
    "clearly off": ([(CAT, box(0, 0.6), 0.9)], [("move", "cat", box(0, 0.6))]),
    "one move": (
        [(CAT, box(0, 0.6), 0.9), (CAT, box(0, -0.6), 0.95)],
        [("move", "cat", box(0, -0.6))],
    ),
    "only loose": ([(CAT, box(0, 0.35), 0.99)], []),
    "loose and of another class": ([(DOG, box(0, 0.6), 0.99)], []),
    "surest first": (
        [(CAT, box(5), 0.85), (DOG, box(0), 0.95)],
        [("relabel", "dog", box(0)), ("add", "cat", box(5))],
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_what_is_proposed_at_any_iou_and_threshold(name):
    rows, expected = SCENES[name]
    assert proposed(ONE_CAT, rows) == expected
    assert proposed(ONE_CAT, rows, iou=0.95, thresh=0.99) == expected


def test_a_model_that_confirms_most_labels_is_trusted_further():
    cats = [Label(CAT, box(slot)) for slot in range(10)]
    rows = [(CAT, label.xywhn, 0.9) for label in cats]
    assert proposed(cats, [*rows, (CAT, box(50), 0.6)]) == [("add", "cat", box(50))]
    assert proposed(cats, [*rows[:5], (CAT, box(50), 0.6)]) == []


def test_a_class_of_the_training_set_may_be_missing_here():
    found = proposed(ONE_CAT, [(EMU, box(5), 0.9)], training_counts=[1, 1, 1])
    assert found == [("add", "emu", box(5))]


def test_of_repeats_the_one_that_fits_the_model_stays():
    twins = [Label(CAT, box(0, 0.1)), Label(CAT, box(0))]
    assert proposed(twins, []) == [("drop", "cat", box(0, 0.1))]
    assert proposed(twins, [(CAT, box(0), 0.9)]) == [("drop", "cat", box(0))]
    assert proposed(ONE_CAT * 3, []) == [("drop", "cat", box(0))] * 2
    for other in Label(DOG, box(0)), Label(CAT, box(0, 0.35)), Label(CAT, box(0), crowd=True):
        assert proposed([*ONE_CAT, other], []) == []


def test_a_picture_that_is_listed_twice_is_fixed_once(tmp_path):
    pictures = [LabelledPicture.of("a.png", "a.txt", ONE_CAT) for _ in range(2)]
    (tmp_path / "f.csv").write_bytes(fixes_bytes(fixes_of(pictures, [(CAT, box(5), 0.9)])))
    fixed, counts = apply_fixes(Dataset(NAMES, [Split("valid", pictures)]), tmp_path / "f.csv")
    assert counts["add"] == 1 and [len(own.boxes) for own in fixed.splits[0].pictures] == [2, 2]


@pytest.mark.parametrize("seed", range(20))
def test_any_of_the_proposals_can_be_applied_in_any_order(seed, tmp_path):
    rng = np.random.default_rng(seed)
    places = np.hstack([rng.random((12, 2)), rng.uniform(0.1, 0.3, (12, 2))])

    def boxes(count):  # in clusters, some of them equal, and some over the edge
        noise = rng.normal(size=(count, 4)) * rng.choice([0, 0.01, 0.04], (count, 1))
        return np.clip(rng.choice(places, count) + noise, 0.02, 1)

    labels = [Label(rng.integers(3), own, rng.random() < 0.1) for own in boxes(20)]
    rows = [(rng.integers(3), own, rng.choice([0.9, 1.0])) for own in boxes(12)]
    pictures = [LabelledPicture.of("a.png", "a.txt", labels)]
    fixes = fixes_of(pictures, rows)
    assert fixes
    for count in (len(fixes), len(fixes) // 2):
        chosen = rng.permutation(fixes)[:count]
        (tmp_path / "f.csv").write_bytes(fixes_bytes(chosen))
        fixed, done = apply_fixes(Dataset(NAMES, [Split("valid", pictures)]), tmp_path / "f.csv")
        assert len(fixed.splits[0].pictures[0].boxes) == 20 + done["add"] - done["drop"]
