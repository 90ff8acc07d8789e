"""A threshold for each class, and NMS across classes."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import darkcli as api
from darkcli.errors import DarkcliError
from darkcli.predict.records import thresh_text
from darkcli.predict.thresholds import Thresholds, read_thresholds

SHAPES = Path(__file__).parents[2] / "examples" / "shapes"
PICTURES = sorted((SHAPES / "valid").glob("*.png"))[:10]
NAMES = ("dog", "tench, Tinca tinca", "a=b", "10,000 yen", "twin", "twin", "0")
LIMITS = {"disc": 0.65, "square": 0.1}


@pytest.fixture(scope="module")
def model():
    weights = SHAPES / "backup" / "shapes_final.weights"
    return api.load(SHAPES / "shapes.cfg", weights, names=SHAPES / "shapes.names")


@pytest.mark.parametrize(
    ("given", "rest", "own"),
    [
        (0.3, 0.3, {}),
        ("DOG=0.4", 0.25, {0: 0.4}),
        (" 0.1 , dog = .4, 2=1 ", 0.1, {0: 0.4, 2: 1}),
        ("tench, Tinca tinca=0.5,a=b=0.6,10,000 yen=0.7,0", 0, {1: 0.5, 2: 0.6, 3: 0.7}),
        ("twin=0.5,0=0.6", 0.25, {4: 0.5, 5: 0.5, 6: 0.6}),
        ({"dog": 0.4, np.int64(1): np.float32(0.5), None: 0.3}, 0.3, {0: 0.4, 1: 0.5}),
    ],
)
def test_thresholds_are_read(given, rest, own):
    assert read_thresholds(given, NAMES, len(NAMES)) == (rest, own)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("dgo=0.4", "there is no class 'dgo'"),
        ("=0.4", "there is no class ''"),
        ("dog=40", "the threshold of dog must be a number from 0 to 1"),
        ("dog=nan", "the threshold of dog must be"),
        ("dog=", "neither a number nor CLASS=NUMBER"),
        ("twin,dog=0.4", "'twin' in"),
        ("dog=0.4,Dog=0.5", "two values for dog"),
        ("dog=0.4,0.1,0.2", "2 numbers without a class"),
        ({"dog": "0.4"}, "the threshold of dog must be"),
        ([0.1, 0.2], "thresh must be a number"),
    ],
)
def test_bad_thresholds_are_refused(given, message):
    with pytest.raises(DarkcliError, match=message):
        read_thresholds(given, NAMES, len(NAMES))


def test_what_is_written_reads_back_whatever_the_names():
    rng = random.Random(0)
    for _ in range(500):
        names = tuple("".join(rng.choices("aA01,= ", k=rng.randrange(4))) or None for _ in range(6))
        given = Thresholds(0.3, {c: rng.randrange(101) / 100 for c in rng.sample(range(6), 3)})

        assert read_thresholds(given.named(names) | {None: 0.3}, names, 6) == given
        assert read_thresholds(thresh_text(0.3, given.named(names)), names, 6) == given


def iou(a, b):
    sides = [
        min(a[i] + a[i + 2] / 2, b[i] + b[i + 2] / 2)
        - max(a[i] - a[i + 2] / 2, b[i] - b[i + 2] / 2)
        for i in (0, 1)
    ]
    common = max(sides[0], 0) * max(sides[1], 0)
    return common / (a[2] * a[3] + b[2] * b[3] - common)


@pytest.mark.parametrize("nms", [0.45, 0])
def test_agnostic_nms_is_the_plain_loop(detector, nms):
    model, kept = api.load("tiny.cfg", "tiny.weights"), []
    assert model.network.nms_penalty is None
    every = model.detect("picture.png", thresh=0.1, nms=0)
    for box in every:
        if all(iou(box.xywhn, other.xywhn) <= (nms or 0.9999) for other in kept):
            kept.append(box)

    assert 0 < len(kept) < len(every)
    assert model.detect("picture.png", thresh=0.1, nms=nms, agnostic_nms=True) == kept


@pytest.mark.parametrize("tile", [None, 96])
@pytest.mark.parametrize("agnostic", [False, True])
def test_thresholds_and_classes_only_choose_among_the_same_boxes(model, agnostic, tile):
    how = {"agnostic_nms": agnostic, "tile": tile}
    for picture in PICTURES[3:6]:
        every = model.detect(picture, thresh=0.02, **how)

        expected = [d for d in every if d.confidence > LIMITS.get(d.name, 0.25)]
        assert model.detect(picture, thresh=LIMITS, **how) == expected
        squares = [d for d in expected if d.name == "square"]
        assert model.detect(picture, thresh=LIMITS, classes="square", **how) == squares


def test_why_agrees_with_detect_and_names_the_class_that_won(model):
    lost = 0
    for picture in PICTURES:
        found = api.detect(model, picture, thresh=LIMITS, agnostic_nms=True, why="square")
        why = found.why

        assert why.thresh == 0.1
        kept = [box.confidence for box in why.candidates if box.verdict == "kept"]
        assert kept == [d.confidence for d in found.detections if d.name == "square"]
        for box in why.candidates:
            assert (box.verdict == "nms") == bool(box.lost_to or box.suppressed_by is not None)
            if box.lost_to:
                lost += 1
                assert box.lost_to.name != "square" and box.lost_to.confidence >= box.confidence
    assert lost


def test_the_command_explains_a_loss_to_another_class(darkcli, model):
    files = [SHAPES / "shapes.cfg", model.path, model.names_path, PICTURES[4]]
    asked = ["--thresh", "square=0.3", "--agnostic-nms", "--why", "square", "--at", "58,84"]

    text = " ".join(darkcli("detect", *files, *asked).stdout.split())
    why = json.loads(darkcli("detect", *files, *asked, "--json").stdout)["why"]

    assert "Missed by NMS: #0 scores 0.423, but triangle (class 2) has 0.501" in text
    assert (why["at"]["reason"], why["agnostic_nms"], why["thresh"]) == ("nms", True, 0.3)
