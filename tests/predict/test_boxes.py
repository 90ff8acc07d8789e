import numpy as np

from darkcli.predict import boxes


def test_one_box_in_every_form():
    centre, corners = np.array([0.5, 0.25, 0.2, 0.1]), np.array([0.4, 0.2, 0.6, 0.3])
    np.testing.assert_allclose(boxes.to_corners(centre), corners)
    np.testing.assert_allclose(boxes.to_centres(corners), centre)
    np.testing.assert_allclose(boxes.to_coco(corners), [0.4, 0.2, 0.2, 0.1])
    np.testing.assert_allclose(boxes.in_pixels(centre, (100, 200)), [80, 20, 120, 30])
    np.testing.assert_allclose(boxes.in_fractions(np.array([80, 20, 120, 30]), (100, 200)), centre)


def test_pixels_are_clipped_to_the_picture():
    assert boxes.in_pixels(np.array([[0, 1, 1, 1]]), (10, 20)).tolist() == [[0, 5, 10, 10]]
