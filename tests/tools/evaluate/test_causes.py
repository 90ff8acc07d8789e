"""A fault that is planted in all boxes or labels is named, and a weak model is not accused."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from darkcli import DarkcliWarning
from darkcli.dataset.records import Label, LabelledPicture, Split
from darkcli.predict.boxes import Found
from darkcli.tools.evaluate.causes import find_cause
from darkcli.tools.evaluate.matching import Truth

pytestmark = pytest.mark.filterwarnings("error::darkcli.DarkcliWarning")
NAMES = ("cat", "dog", "cow", "hen")
PIXELS = np.array([200, 100, 200, 100])


def labelled(folder, size=(200, 100), tags=(1,), pictures=30):
    rng, rows = np.random.default_rng(0), []
    for number in range(pictures):
        exif = Image.Exif()
        exif[0x0112] = tags[number % len(tags)]
        Image.new("L", size).save(path := str(folder / f"{number}.jpg"), exif=exif)
        boxes = np.hstack([rng.uniform(0.12, 0.88, (3, 2)), rng.uniform(0.1, 0.24, (3, 2))])
        labels = [Label(rng.integers(4), box) for box in boxes]
        rows.append(LabelledPicture.of(path, path, labels))
    return Split("valid", rows)


def detections(split, noise=0.005, seed=1):
    truth, rng = Truth.of(split.pictures), np.random.default_rng(seed)
    boxes = np.abs(truth.box + rng.normal(0, noise, truth.box.shape))
    return Found(truth.picture, truth.class_id, boxes, rng.uniform(0.3, 1, len(boxes)))


def cause_of(split, found, truth=None, stored=True, iou=0.5):
    truth, canvas = truth or Truth.of(split.pictures), None if stored else (96, 96)
    return find_cause(split, NAMES, truth, found, iou=iou, stored=stored, canvas=canvas)


def named(*arguments, **options):
    with pytest.warns(DarkcliWarning, match="the score is too low"):
        return cause_of(*arguments, **options)


def letterboxed(boxes):
    return boxes * [1, 0.5, 1, 0.5] + [0, 0.25, 0, 0]


def moved(boxes, by):
    return np.hstack([boxes[:, :2] + by * boxes[:, 2:], boxes[:, 2:]])


def corners(boxes):
    return np.hstack([moved(boxes, -0.5)[:, :2], moved(boxes, 0.5)[:, :2]])


@pytest.mark.parametrize("iou", [0.5, 0.95])
@pytest.mark.parametrize(
    "spoil, kind, says",
    [
        (lambda b: b * [1, 1, 2, 2], "size", "too large: 2 times as wide"),
        (lambda b: b * [1, 1, 0.5, 0.5], "size", "too small: 0.5 times as wide"),
        (letterboxed, "letterbox", "lie on a letterboxed input"),
        (lambda b: (b - [0, 0.25, 0, 0]) * [1, 2, 1, 2], "letterbox", "there was none"),
        (lambda b: b / PIXELS, "unit", "are in fractions"),
        (lambda b: b * PIXELS, "unit", "are in pixels, not"),
        (lambda b: b * 416 / PIXELS, "unit", "pixels of about 41"),
        (lambda b: letterboxed(b) * 608, "unit", "letterboxed input of about 608x608"),
        (lambda b: moved(b, -0.5), "box_form", "boxes give the top left corner in place"),
        (lambda b: moved(b, 0.5), "box_form", "boxes give the centre in place"),
        (lambda b: b[:, [1, 0, 3, 2]], "box_form", "x and y swapped ("),
        (lambda b: (b * PIXELS)[:, [1, 0, 3, 2]] / PIXELS, "box_form", "x and y swapped ("),
        (lambda b: moved(corners(b)[:, [1, 0, 3, 2]], 0.5), "box_form", "swapped, and give two"),
        (corners, "box_form", "two corners in place of the centre"),
        (lambda b: moved(corners(b), 0.5), "box_form", "two corners in place of a corner"),
    ],
)
def test_a_fault_of_the_stored_boxes_is_named(tmp_path, spoil, kind, says, iou):
    found = detections(split := labelled(tmp_path), noise=0.002)
    cause = named(split, found._replace(box=spoil(found.box)), iou=iou)
    assert cause.kind == kind and says in cause.message
    assert "the program that stored them" in cause.hint


def test_labels_with_y_first_are_blamed(tmp_path):
    found = detections(split := labelled(tmp_path))
    cause = named(split, found._replace(box=found.box[:, [1, 0, 3, 2]]), stored=False)
    assert "the labels have x and y swapped" in cause.message


def test_the_wrong_unit_shows_in_one_picture(tmp_path):
    found = detections(split := labelled(tmp_path, pictures=1))
    assert named(split, found._replace(box=found.box * PIXELS)).kind == "unit"


@pytest.mark.parametrize("stored", [False, True])
def test_labels_that_start_at_a_corner_are_blamed(tmp_path, stored):
    split = labelled(tmp_path)
    truth = Truth.of(split.pictures)
    truth = truth._replace(box=moved(truth.box, -0.5))
    assert "the labels give the top left" in named(split, detections(split), truth, stored).message


@pytest.mark.parametrize(
    "order, says",
    [
        ([1, 2, 3, 0], "shifted by +1"),
        ([3, 0, 1, 2], "shifted by -1"),
        ([1, 0, 2, 3], "cat as dog"),
    ],
)
def test_classes_in_another_order_are_named(tmp_path, order, says):
    found = detections(split := labelled(tmp_path))
    cause = named(split, found._replace(class_id=np.take(order, found.class_id)), stored=False)
    assert cause.kind == "classes" and says in cause.message and "not the model" in cause.hint


def turned_by_pillow(path, box):
    """Where a box that is drawn on the stored pixels ends up."""
    mask = Image.new("L", (200, 200))
    mask.paste(255, tuple((corners(box[None])[0] * 200).round().astype(int).tolist()))
    with Image.open(path) as picture:
        mask.info["exif"] = picture.info["exif"]
    left, top, right, bottom = np.array(ImageOps.exif_transpose(mask).getbbox()) / 200
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top


@pytest.mark.parametrize("size", [(200, 100), (100, 100)])
@pytest.mark.parametrize("tags", [*zip(range(2, 9)), (1, 1, 1, 1, 1, 6), (1, 3, 6, 8)])
def test_labels_drawn_without_the_rotation_are_named(tmp_path, size, tags):
    found = detections(split := labelled(tmp_path, size, tags))
    assert cause_of(split, found, stored=False) is None
    paths = [split.pictures[place].path for place in found.picture]
    upright = np.array(list(map(turned_by_pillow, paths, found.box)))
    cause = named(split, found._replace(box=upright), stored=False)
    assert cause.kind == "rotation" and "EXIF" in cause.message


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0, 0.03, 0.06, 0.3])
def test_a_weak_model_is_not_accused(tmp_path, noise, seed):
    found = detections(split := labelled(tmp_path, tags=(1, 3, 6)), noise, seed)
    guesses = np.random.default_rng(seed).integers(4, size=len(found.score))
    for class_ids in found.class_id, guesses, guesses * 0:
        assert cause_of(split, found._replace(class_id=class_ids)) is None
