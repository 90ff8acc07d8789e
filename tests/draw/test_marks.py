"""Boxes, labels and the legend, judged by the pixels that are drawn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import darkcli
from darkcli.draw.boxes import BACKGROUND, Mark, draw_marks

GREY, YELLOW = (128, 128, 128), (255, 255, 0)


def drawn(size, marks, labels=True):
    return np.asarray(draw_marks(Image.new("RGB", size, GREY), marks, labels))


def has(pixels, colour):
    return (pixels == colour).all(axis=2)


def bounds(mask):
    rows, cols = np.nonzero(mask)
    return cols.min(), rows.min(), cols.max() + 1, rows.max() + 1


def label_of(size, box):
    marks = [Mark(box, "dog 0.50", YELLOW, "dog")]
    pixels = drawn(size, marks)
    assert not has(pixels, BACKGROUND)[0, 0]
    return bounds((pixels != drawn(size, marks, False)).any(axis=2))


def test_a_label_sits_on_its_box_and_grows_with_it():
    heights = []
    for side in (40, 120, 400):
        left, top, _, bottom = label_of((1000, 800), (100, 100, 100 + side, 100 + side))
        assert (left, bottom) == (100, 100)
        heights.append(bottom - top)
    assert heights[0] < heights[1] < heights[2]


def test_a_larger_picture_gets_larger_labels():
    small, large = (label_of((500 * n, 400 * n), (50 * n, 50 * n, 80 * n, 80 * n)) for n in (1, 6))
    assert large[3] - large[1] > 2 * (small[3] - small[1])


@pytest.mark.parametrize("box", [(0, 0, 30, 30), (170, 0, 200, 30), (170, 170, 200, 200)])
def test_a_label_at_the_edge_is_whole_and_outside_a_small_box(box):
    left, top, right, bottom = label_of((200, 200), box)
    usual = label_of((200, 200), (80, 80, 110, 110))
    assert right - left == usual[2] - usual[0] and bottom - top == usual[3] - usual[1]
    assert (top == box[3] or bottom == box[1]) and left < box[2] and box[0] < right


def test_a_crowd_stays_visible_and_gets_a_legend(rng):
    corners = rng.integers(150, 450, (120, 2)).tolist()
    marks = [
        Mark((x, y, x + 16, y + 24), "bird 0.90", (255, 100 + i, 0), "bird")
        for i, (x, y) in enumerate(corners)
    ]
    pixels = drawn((640, 640), marks)
    changed = (pixels != drawn((640, 640), marks, False)).any(axis=2)
    legend = bounds(has(pixels[:, :140], BACKGROUND))
    assert legend[:2] == (0, 0) and legend[3] <= 320
    labelled = 0
    for mark, (x, y) in zip(marks, corners):
        assert changed[y : y + 24, x : x + 16].mean() <= 0.2
        own = has(pixels, mark.colour) & changed
        own[:, : legend[2]] = False
        if own.any():
            left, top, right, bottom = bounds(own)
            assert (top <= y + 25 and y - 1 <= bottom) and (left < x + 16 and x < right)
            labelled += 1
    assert 0 < labelled < len(marks)


def test_the_legend_keeps_clear_of_the_boxes():
    marks = [Mark((x, y, x + 4, y + 4), "", YELLOW, "ant") for x, y in [(5, 5), (5, 190), (190, 5)]]
    assert bounds(has(drawn((200, 200), marks), BACKGROUND))[2:] == (200, 200)


def test_without_labels_there_are_only_outlines():
    found = darkcli.Detection(0, "dog", 0.5, (20, 30, 60, 80), (0.4, 0.55, 0.4, 0.5))
    blank = np.zeros((100, 100, 3), np.uint8)
    outline = np.zeros((100, 100), bool)
    outline[30:80, 20:60] = True
    outline[31:79, 21:59] = False
    assert (
        np.asarray(darkcli.draw_detections(blank, [found], labels=False)).any(2) == outline
    ).all()
    assert np.asarray(darkcli.draw_detections(blank, [found]))[:30].any()


def test_detect_passes_labels_on(detector):
    found = darkcli.detect(detector, "picture.png", draw="a.png", labels=False).detections
    for labels in (False, True):
        expected = darkcli.draw_detections("picture.png", found, labels=labels)
        assert np.array_equal(expected, Image.open("a.png")) != labels


_CORNER = st.one_of(st.floats(-50, 150), st.floats())
_MARK = st.builds(
    Mark, st.tuples(*[_CORNER] * 4), st.text(max_size=9), st.just(YELLOW), st.text(max_size=9)
)


@settings(max_examples=60)
@given(st.tuples(st.integers(1, 120), st.integers(1, 120)), st.lists(_MARK, max_size=6))
def test_any_marks_can_be_drawn_on_any_picture(size, marks):
    assert drawn(size, marks).shape == (size[1], size[0], 3)
