import json
from pathlib import Path

import numpy as np
import pytest
from support import write_cfg

from darkcli import read_network
from darkcli.runtime.weights.initial import random_weights

# The input is the head's own, so each box can be set by hand: x, y, w, h, object, cat, dog.
HEAD = "[net] width=8 height=4 channels=14 [yolo] mask=2,1 anchors=1,1,2,2,2,2 num=3 classes=2"


@pytest.fixture
def scene(here):
    with open("a.weights", "wb") as file:
        random_weights(read_network(write_cfg("a.cfg", HEAD))).write(file)
    Path("a.names").write_text("cat\ndog\n")
    values = np.full((2, 7, 4, 8), 0.5)
    values[:, 4] = 1e-4
    values[0, 4:, 1, 1] = 0.9, 0.1, 0.8  # a dog
    values[1, 4:, 1, 1] = 0.7, 0.1, 0.6  # the same one, from the other anchor
    values[0, 4:, 2, 6] = 0.9, 0.7, 0.2  # one that is taken for a cat
    values[1, 4:, 2, 6] = 0.5, 0.7, 0.2  # and its echo
    np.save("x.npy", np.log(values / (1 - values)).reshape(14, 4, 8).astype(np.float32))


def test_each_box_has_its_origin_and_verdict(darkcli, scene):
    why = json.loads(darkcli("detect", "x.npy", "--why", "dog", "--json").stdout)["why"]
    assert why["counts"] == {"kept": 1, "nms": 1, "threshold": 62}
    kept, twin, missed, *rest = why["candidates"]
    assert [(b["verdict"], b["head"], b["anchor"], b["cell"]) for b in (kept, twin, missed)] == [
        ("kept", 0, 2, [1, 1]),
        ("nms", 0, 1, [1, 1]),
        ("threshold", 0, 2, [2, 6]),
    ]
    assert (twin["suppressed_by"], twin["overlap"]) == (0, pytest.approx(1))
    figures = [missed[key] for key in ("confidence", "objectness", "class_score")]
    assert [*figures, *missed["xyxy"]] == pytest.approx([0.18, 0.9, 0.2, 5.5, 1.5, 7.5, 3.5])
    assert missed["best_class"] == {"class_id": 0, "name": "cat", "confidence": pytest.approx(0.63)}
    assert [box["confidence"] for box in rest] == pytest.approx([5e-5] * 4, rel=1e-3)  # no echo


def test_the_table_says_what_went_wrong(darkcli, scene):
    text = darkcli("detect", "x.npy", "--why", 1).stdout
    assert text.startswith(darkcli("detect", "x.npy").stdout)
    assert "NMS by #0" in text
    assert (
        "#2 comes closest; the network doubts the class, and prefers cat (class 0) at 0.63" in text
    )


@pytest.mark.parametrize(
    "options", ["--thresh 0.3", "--nms 0", "--thresh 0 --nms 0.1", "--thresh 1"]
)
def test_the_kept_boxes_are_the_detections(darkcli, detector, options):
    command = ["detect", "picture.png", "--json", "--fit", "letterbox", *options.split()]
    result = json.loads(darkcli(*command, "--why", "dog").stdout)
    why = result.pop("why")
    assert result == json.loads(darkcli(*command).stdout)
    dogs = [(d["confidence"], d["xyxy"]) for d in result["detections"] if d["name"] == "dog"]
    kept = [(b["confidence"], b["xyxy"]) for b in why["candidates"] if b["verdict"] == "kept"]
    assert (why["counts"]["kept"], kept[:10]) == (len(dogs), dogs[:10])
    assert sum(why["counts"].values()) == 2 * (8 * 8 + 16 * 16)


def test_refusals_and_nan(darkcli, scene):
    assert "no class 'cow'" in darkcli("detect", "x.npy", "--why", "cow", status=2).stderr
    assert "--why" in darkcli("detect", "x.npy", "--why", 0, "--format", "csv", status=2).stderr
    np.save("x.npy", np.full((14, 4, 8), np.nan, np.float32))
    assert "scores are NaN" in darkcli("detect", "x.npy", "--why", 0, status=2).stderr
