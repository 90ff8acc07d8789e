"""Stored detections as folders of text, as a COCO document, and with ids that are mixed up."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from darkcli import DarkcliError
from darkcli.dataset import documents
from darkcli.dataset.records import Label, LabelledPicture, Split
from darkcli.tools.evaluate.results import read_results

pytestmark = pytest.mark.filterwarnings("ignore:.*has nothing for", "ignore:no score in")
NAMES = ("cat", "hot dog")
SIZE = np.array([200, 100, 200, 100])
BOXES = np.random.default_rng(0).uniform([0.2, 0.2, 0.1, 0.1], [0.8, 0.8, 0.3, 0.3], (20, 4))
FORMS = {
    "centres": lambda x, y, w, h: [x, y, w, h],
    "corners": lambda x, y, w, h: [x - w / 2, y - h / 2, x + w / 2, y + h / 2],
    "left top": lambda x, y, w, h: [x - w / 2, y - h / 2, w, h],
}


@pytest.fixture
def split(here):
    """Picture n has box n, of class n % 2."""
    pictures = [
        LabelledPicture.of(f"valid/{n}.png", "labels", [Label(n % 2, box)])
        for n, box in enumerate(BOXES)
    ]
    for picture in pictures:
        picture.stated_size = 200, 100
    return Split("valid", pictures)


def add_line(name, *words):
    path = Path("results", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(*words, file=file)


def assert_right(found):
    assert found.picture.tolist() == list(range(20))
    assert found.class_id.tolist() == [0, 1] * 10
    np.testing.assert_allclose(found.box, BOXES)
    np.testing.assert_allclose(found.score, 0.75)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("unit", [1, SIZE], ids=["fractions", "pixels"])
@pytest.mark.parametrize("score_first", [False, True])
def test_the_reading_that_fits_is_taken(split, form, unit, score_first):
    for n, box in enumerate(BOXES):
        numbers = np.multiply(FORMS[form](*box), unit)
        words = [NAMES[n % 2], 0.75, *numbers] if score_first else [n % 2, *numbers, 0.75]
        add_line(f"labels/{n}.txt", *words)
    assert_right(read_results("results", split, NAMES))


def test_where_the_labels_do_not_decide_both_readings_are_named(split):
    add_line("0.txt", 0, 0.01, 0.01, 0.02, 0.02, 0.5)
    with pytest.raises(DarkcliError, match=r"could be `class .*` in fractions or `class .*` in"):
        read_results("results", split, NAMES)


def test_the_folders_own_names_and_subfolders_count(split):
    add_line("classes.txt", "hot dog\ncat")
    add_line("train/0.txt", 0, 0.5, 0.5, 0.1, 0.1, 0.9)
    for n, box in enumerate(BOXES):
        add_line(f"valid/{n}.txt", 1 - n % 2, *box, 0.75)
    with pytest.warns(match="1 picture that valid lacks"):
        assert_right(read_results("results", split, NAMES))


def test_darknets_file_for_each_class(split):
    split.pictures[3].path = "valid/3.rf.abc.png"  # which Darknet calls 3
    for n, box in enumerate(BOXES):
        corners = FORMS["corners"](*box) * SIZE + 1
        add_line(f"comp4_det_test_{NAMES[n % 2]}.txt", n, 0.75, *corners)
    assert_right(read_results("results", split, NAMES))


@pytest.mark.parametrize(
    "name, line, says",
    [
        ("0.txt", "0 .5 .5 .2 .2", "0.txt:1: it has 5 columns.*save_conf"),
        ("0.txt", "0 .5 .5 .2 .2 .9 7", "7 columns"),
        ("0.txt", "0 .5 .5 nan .2 .9", '"nan", not a number'),
        ("0.txt", "0 20 20 40 40 90", "no column of its files is a score"),
        ("0.png", "", "no results as text"),
        ("comp4_det_test_cat.txt", "0 90 1 1 5 5", "its score is 90"),
        ("comp4_det_test_cow.txt", "0 .9 1 1 5 5", 'cow.txt:1: "cow" is not one of'),
    ],
)
def test_faults_are_named(split, name, line, says):
    add_line(name, line)
    with pytest.raises(DarkcliError, match=says):
        read_results("results", split, NAMES)


def test_the_size_is_limited(split, monkeypatch):
    monkeypatch.setattr(documents, "MOST_BYTES", 5)
    add_line("0.txt", 0, *BOXES[0], 0.5)
    with pytest.raises(DarkcliError, match="over the limit"):
        read_results("results", split, NAMES)


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("name", ["0.txt", "comp4_det_test_cat.txt"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(place=st.integers(0, 22), cut=st.integers(0, 4), noise=st.sampled_from(
    [b"", b"-", b"e99", b"e999", b"nan", b" ", b"\n", b",", b"\xff", b"\0", b"9"]
))  # fmt: skip
def test_any_damage_gives_boxes_or_a_message(split, name, place, cut, noise):
    data = b"0 0.75 120 30 135 40\n"
    Path("results").mkdir(exist_ok=True)
    Path("results", name).write_bytes(data[:place] + noise + data[place + cut :])
    try:
        found = read_results("results", split, NAMES)
    except DarkcliError as error:
        assert error.file.startswith("results")
    else:
        assert np.isfinite(found.box).all()


def entries(ids, scale=1):
    boxes = [(FORMS["left top"](*box) * SIZE * scale).tolist() for box in BOXES]
    return [
        {"image_id": int(ids[n]), "category_id": n % 2 + 1, "bbox": box, "score": 0.75}
        for n, box in enumerate(boxes)
    ]


def read_json(document, split):
    Path("r.json").write_text(json.dumps(document, indent=1))
    return read_results("r.json", split, NAMES)


def test_a_coco_document_names_its_own_pictures_and_classes(split):
    document = {
        "images": [{"id": 50 - n, "file_name": f"{n}.png"} for n in range(20)],
        "categories": [{"id": 1, "name": "hot dog"}, {"id": 2, "name": "cat"}],
        "annotations": entries(range(50, 30, -1)),
    }
    for entry in document["annotations"]:
        entry["category_id"] = 3 - entry["category_id"]
    assert_right(read_json(document, split))


def test_shuffled_image_ids_are_named_as_the_cause(split):
    assert_right(read_json(entries(range(20)), split))
    assert len(read_json(entries(range(20), scale=2), split).box) == 20  # which has another cause
    with pytest.raises(DarkcliError, match="image_ids seem to be mixed up"):
        read_json(entries(np.random.default_rng(0).permutation(20)), split)
