"""What one picture adds to the drop, worked out by hand."""

import numpy as np
import pytest

from darkcli.predict.decoding import Candidates
from darkcli.predict.nms import suppress
from darkcli.tools.agreement.differences import Boxes, answer_difference, box_difference

LEFT, RIGHT = (0.25, 0.5, 0.2, 0.2), (0.75, 0.5, 0.2, 0.2)


def side(*rows):
    """Each row is a box, a class and a score."""
    boxes = np.array([box for box, _, _ in rows], np.float32).reshape(-1, 4)
    scores = np.zeros((len(rows), 2), np.float32)
    for place, (_, class_id, score) in enumerate(rows):
        scores[place, class_id] = score
    box, cls = suppress(boxes, scores, 0.005, 0.45, None)
    candidates = Candidates(None, boxes, None, scores)
    return Boxes(candidates, candidates.chosen(box, cls), (100, 100))


def narrowed(iou):
    return (*LEFT[:2], LEFT[2] * iou, LEFT[3])


@pytest.mark.parametrize(
    "model, port, counts, loss",
    [
        ([(LEFT, 0, 0.9)], [(LEFT, 0, 0.9)], (1, 0, 0, 0), 0),
        ([(LEFT, 0, 0.26)], [(LEFT, 0, 0.24)], (0, 1, 0, 1), 0.02**2),
        ([(LEFT, 0, 0.24)], [(LEFT, 0, 0.26)], (0, 0, 1, 1), 0.02**2),
        ([(LEFT, 0, 0.9)], [], (0, 1, 0, 0), 0.81),
        ([], [(LEFT, 0, 0.9)], (0, 0, 1, 0), 0.81),
        ([(LEFT, 0, 0.9)], [(LEFT, 1, 0.9)], (0, 1, 1, 0), 1.62),
        ([(LEFT, 0, 0.9)], [(RIGHT, 0, 0.9)], (0, 1, 1, 0), 1.62),
        ([(LEFT, 0, 0.8)], [(narrowed(0.8), 0, 0.8)], (1, 0, 0, 0), 0),
        ([(LEFT, 0, 0.8)], [(narrowed(0.625), 0, 0.8)], (1, 0, 0, 0), 2 * 0.4**2),
        ([(LEFT, 0, 0.9), (RIGHT, 0, 0.5)], [(LEFT, 0, 0.6)], (1, 1, 0, 0), 0.3**2 + 0.5**2),
        ([], [], (0, 0, 0, 0), 0),
    ],
)
def test_a_box_costs_the_square_of_the_score_that_it_lacks(model, port, counts, loss):
    found = box_difference(side(*model), side(*port), 0.25)

    assert tuple(vars(found.tally).values()) == counts
    assert found.loss == pytest.approx(loss, abs=1e-5)


def test_another_neighbour_winning_nms_costs_only_the_scores():
    model = side((LEFT, 0, 0.81), (narrowed(0.55), 0, 0.8))
    port = side((LEFT, 0, 0.8), (narrowed(0.55), 0, 0.81))

    assert box_difference(model, port, 0.25).loss == pytest.approx(2 * 0.01**2, abs=1e-6)


def test_losing_everything_is_a_drop_of_one():
    found = box_difference(side((LEFT, 0, 0.9), (RIGHT, 1, 0.3)), side(), 0.25)

    assert found.loss == found.weight == pytest.approx(0.9)
    assert (found.largest.class_id, found.largest.port) == (0, 0)


@pytest.mark.parametrize(
    "model, port, kept, loss",
    [
        ([0.9, 0.1, 0], [0.6, 0.4, 0], 1, 0),
        ([0.41, 0.4, 0.19], [0.4, 0.41, 0.19], 0, 0.01),
        ([0.9, 0.1, 0], [0.1, 0.9, 0], 0, 0.8),
        ([0.9, 0.1, 0], [0, 0, 0], 0, 0.9),  # no answer, though the first class is the right one
    ],
)
def test_another_answer_costs_what_the_model_thinks_less_of_it(model, port, kept, loss):
    found = answer_difference(np.array(model), np.array(port))

    assert (found.tally.kept, found.loss, found.weight) == (kept, pytest.approx(loss), model[0])
