import json
from pathlib import Path

import numpy as np
import pytest
from support import write_cfg

import darkcli as library
from darkcli.runtime.weights.initial import random_weights

# The input is the head's own, so each box can be set by hand: x, y, w, h, object, cat, dog.
# A box is centred on its cell, and is 4 pixels wide from the first anchor and 12 from the second.
HEAD = "[net] width=32 height=16 channels=14 [yolo] mask=0,1 anchors=4,4,12,12 num=2 classes=2"
SMALL, LARGE = 0, 1


@pytest.fixture
def ask(darkcli):
    with open("a.weights", "wb") as file:
        random_weights(library.read_network(write_cfg("a.cfg", HEAD))).write(file)
    Path("a.names").write_text("cat\ndog\n")

    def run(boxes, at, *options, size=0.5):
        """`boxes` has the objectness and the classes, by anchor, x and y."""
        values = np.full((2, 7, 16, 32), 0.5)
        values[:, 2:4], values[:, 4] = size, 1e-4
        for (anchor, x, y), figures in boxes.items():
            values[anchor, 4:, y, x] = figures
        np.save("x.npy", np.log(values / (1 - values)).reshape(14, 16, 32).astype(np.float32))
        command = ["detect", "x.npy", "--why", "dog", "--at", at, *options]
        why = json.loads(darkcli(*command, "--json").stdout)["why"]
        return why, darkcli(*command).stdout.splitlines()[-1]

    return run


DOG, ELSEWHERE = (0.9, 0.1, 0.9), {(SMALL, 28, 3): (0.99, 0.1, 0.99)}
CASES = {
    "found": ({(SMALL, 8, 8): DOG}, "found", "Found: #0, the box 6,6,10,10, is kept with a score"),
    "found twice": ({(LARGE, 8, 8): (0.8, 0.1, 0.9), (LARGE, 9, 8): DOG}, "found", "Found: #0"),
    "found, off centre": ({(LARGE, 12, 8): DOG}, "found", "Found: #0"),
    "nms": (
        {(LARGE, 8, 8): (0.8, 0.1, 0.9), (LARGE, 12, 8): DOG},
        "nms",
        "#1 scores 0.720, but #0 is better and overlaps it by 0.500, which is over --nms 0.45",
    ),
    "another class": (
        {(SMALL, 8, 8): (0.9, 0.7, 0.2)},
        "other_class",
        "#0 gives cat (class 0) 0.630, and dog (class 1) only 0.180",
    ),
    "another class, surely": ({(SMALL, 8, 8): (0.9, 0.99, 1e-6)}, "other_class", "(class 0) 0.891"),
    "another class, with a weak echo": (
        {(LARGE, 8, 8): (0.9, 0.99, 1e-3), (LARGE, 9, 8): (0.05, 0.5, 0.5)},
        "other_class",
        "(class 0) 0.891",
    ),
    "objectness": ({(SMALL, 8, 8): (0.05, 0.1, 0.9)}, "objectness", "but with 0.050 for there"),
    "nothing": ({}, "objectness", "but with 1e-04 for there"),
    "threshold": ({(SMALL, 8, 8): (0.4, 0.1, 0.5)}, "threshold", "0.200, and needs more than"),
    "before a larger dog": (
        {(SMALL, 8, 8): (0.4, 0.1, 0.5), (LARGE, 12, 8): DOG},
        "threshold",
        "The kept box #0 covers the point, but has its middle elsewhere.",
    ),
    "before a larger cat": (
        {(SMALL, 8, 8): (0.05, 0.1, 0.9), (LARGE, 8, 8): (0.9, 0.9, 1e-3)},
        "objectness",
        "but with 0.050",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_rows_and_the_last_sentence_are_about_the_point(ask, case):
    boxes, reason, words = CASES[case]
    why, sentence = ask(boxes | ELSEWHERE, "8,8")
    assert why["at"]["reason"] == reason
    assert words in sentence
    assert f"#{why['at']['candidate']}" in sentence
    for x1, y1, x2, y2 in (box["xyxy"] for box in why["candidates"]):
        assert x1 <= 8 <= x2
        assert y1 <= 8 <= y2
    assert sum(why["counts"].values()) == 4 * 4 + 12 * 12


@pytest.mark.parametrize(("case", "cure"), [("nms", "--nms=0.6"), ("threshold", "--thresh=0.15")])
def test_the_option_that_is_blamed_brings_the_object_back(ask, case, cure):
    why, _ = ask(CASES[case][0], "8,8", cure)
    assert why["at"]["reason"] == "found"
    assert why["candidates"][why["at"]["candidate"]]["cell"] == [8, 8]


def test_a_point_between_all_boxes(ask):
    why, sentence = ask({}, "8,8", size=0.01)
    assert (why["at"], why["candidates"]) == (
        {"x": 8, "y": 8, "reason": "no_box", "candidate": None},
        [],
    )
    assert sentence == "Missed: no box of any class covers this point."


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--at 3,3", "--at is for --why"),
        ("--at 0,0", "--at is for --why"),
        ("--why dog --at 60,5", "60,5 is outside the picture of 60x40"),
        ("--why dog --at 5,40", "5,40 is outside the picture of 60x40"),
        ("--why dog --at -1,5", "is not X,Y"),
        ("--why dog --at 0.5,0.5", "whole pixels"),
        ("--why dog --at 5", "is not X,Y"),
    ],
)
def test_the_command_refuses(darkcli, detector, options, words):
    assert words in darkcli("detect", "picture.png", *options.split(), status=2).stderr


def test_the_library_gives_the_same_and_refuses_the_same(darkcli, detector):
    shown = darkcli("detect", "picture.png", "--why", "dog", "--at", "0,39", "--json").stdout
    why = library.why("tiny.weights", "picture.png", "dog", at=(0, 39))
    assert why.to_dict() == json.loads(shown)["why"]
    assert library.detect("tiny.weights", "picture.png", why="dog", at=np.array([0, 39])).why == why
    assert "at" not in library.why("tiny.weights", "picture.png", "dog").to_dict()
    with pytest.raises(library.DarkcliError, match="needs why="):
        library.detect("tiny.weights", "picture.png", at=(1, 1))
    for at in ("12", 5, (1,), (1, 2, 3), (1, None), (1, float("nan"))):
        with pytest.raises(library.DarkcliError, match="at must be x and y in pixels"):
            library.why("tiny.weights", "picture.png", "dog", at=at)
    with pytest.raises(library.DarkcliError, match="outside the picture"):
        library.why("tiny.weights", "picture.png", "dog", at=(-0.5, 3))
