"""Very many boxes in one picture, and very many classes."""

import numpy as np
import pytest

from darkcli.dataset.records import Label, LabelledPicture, Split
from darkcli.predict.boxes import Found
from darkcli.predict.thresholds import Thresholds
from darkcli.tools.evaluate import matching
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.mistakes import analyse
from darkcli.tools.evaluate.results_ids import match_paths
from darkcli.tools.evaluate.verdicts import find_neighbours


@pytest.mark.parametrize("seed", range(5))
def test_a_search_finds_what_trying_every_pair_does(seed, monkeypatch):
    rng = np.random.default_rng(seed)

    def boxes(count):
        box = np.hstack([rng.integers(32, size=(count, 2)), rng.integers(9, size=(count, 2))]) / 32
        return rng.integers(2, size=count), rng.integers(2, size=count), box.astype(np.float32)

    truth = Truth(*boxes(300), rng.random(300) < 0.8)
    found = Found(*boxes(400), rng.random(400))
    found.box[:6, 2] = [np.nan, np.inf, -np.inf, -0.1, 50, 1e38]

    def answers():
        return [*matching.match(truth, found, 0.2), *find_neighbours(truth, found, 0.2)]

    of_every_pair = answers()
    monkeypatch.setattr(matching, "PAIRS", 50)
    monkeypatch.setattr(matching, "_FEW", 3)
    for ours, expected in zip(answers(), of_every_pair):
        assert expected.any()
        np.testing.assert_array_equal(ours, expected)


def test_a_picture_with_a_hundred_thousand_boxes():
    """Every other cell of a grid has an object, and every cell a detection."""
    side = 320
    y, x = np.divmod(np.arange(side**2), side)
    cells = np.column_stack([x + 0.5, y + 0.5, np.full((side**2, 2), 0.8)]) / side
    pictures = [LabelledPicture.of("a.png", "a.txt", [Label(0, box) for box in cells[::2]])]
    zeros = np.zeros(len(cells), np.int32)
    found = Found(zeros, zeros, cells, np.full(len(cells), 0.9, np.float32))
    truth, split = Truth.of(pictures), Split("valid", pictures)

    mistakes = analyse(
        split, ("a",), truth, found, iou=0.5, thresh=Thresholds(0.25), canvas=None, fit=None
    )

    half = len(cells) // 2
    assert mistakes.confusion_matrix == [[half, 0], [half, 0]]
    assert mistakes.label_fault_count == half
    parts = matching.nearby(truth, found, np.arange(half), np.arange(len(cells)))
    assert sum(len(objects) * len(rows) for objects, rows in parts) < 1000 * len(cells)


def test_the_most_classes_have_confusions_but_no_matrix():
    box, names = [0.5, 0.5, 0.2, 0.2], (None,) * 100_000
    pictures = [LabelledPicture.of("a.png", "a.txt", [Label(99_999, box)])]
    found = Found(np.array([0]), np.array([7]), np.array([box]), np.array([0.9]))
    truth, split = Truth.of(pictures), Split("valid", pictures)

    mistakes = analyse(
        split, names, truth, found, iou=0.5, thresh=Thresholds(0.25), canvas=None, fit=None
    )

    assert mistakes.confusion_matrix is None
    (confusion,) = mistakes.confusions
    assert (confusion.labelled.class_id, confusion.detected.class_id) == (99_999, 7)


def test_a_stored_path_of_a_million_folders_goes_by_its_ending():
    path = "a/" * 10**6 + "valid/1.png"
    assert match_paths([path], ["train/1.png", "valid/1.png"], "r.json") == {path: "valid/1.png"}
