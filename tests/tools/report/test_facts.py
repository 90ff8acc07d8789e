"""What a page is given about a model and a picture."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import TINY_DETECTOR, write_cfg, write_model
from support.reports import facts_in

import darkcli as library


def test_it_says_what_the_other_commands_say(darkcli, facts, detector):
    write_model("tiny", TINY_DETECTOR.replace("filters=8", "filters=8 filters=9", 1))
    page = facts("tiny.cfg", "picture.png")
    summary, check, detect = (
        json.loads(darkcli(*words.split(), "--json", status=None).stdout)
        for words in ("summary", "check tiny.cfg tiny.weights tiny.names", "detect picture.png")
    )
    assert (page["params"], page["flops"]) == (summary["params"], summary["flops"])
    found = {(d["code"], d["line"]) for d in page["findings"]}
    assert found == {(d["code"], d["line"]) for d in check["diagnostics"]} != set()
    assert page["picture"]["found"] == len(detect["detections"])
    for shown, detection in zip(page["picture"]["predictions"][:5], detect["detections"]):
        assert shown["xyxy"] == pytest.approx(detection["xyxy"], abs=0.01)


def test_histograms_are_of_the_weights_as_stored(facts, detector):
    stored = library.read_weights(detector).arrays()[1, "weights"]
    found = facts("picture.png")["distributions"]["1"]
    assert found["histogram"] == np.histogram(stored.astype(float), 32)[0].tolist()
    assert found["std"] == pytest.approx(stored.std(), rel=1e-4)


def test_anchors_in_cells_become_pixels(facts):
    write_cfg("a.cfg", "[net] width=32 height=32 channels=6 [maxpool] size=4 stride=4 "
              "[region] classes=1 anchors=1.5,2")  # fmt: skip
    assert facts()["heads"][0]["anchors"] == [[6, 8]]


def test_the_picture_may_come_on_standard_input(darkcli, detector):
    darkcli("report", "-", "-o", "r.html", input=Path("picture.png").read_bytes())
    assert facts_in()["picture"]["size"] == [60, 40]


@pytest.mark.parametrize(
    ("old", "new", "cause", "lacks"),
    [
        ("classes=2", "classes=3", "the first has 3", ["predictions"]),
        ("filters=8", "filters=9", "tiny.weights", ["weights"]),
        ("classes=2 num=4", "classes=2 num=3", "mask", ["predictions"]),
    ],
)
def test_a_model_that_cannot_run_gets_a_page_that_says_why(
    darkcli, detector, old, new, cause, lacks
):
    write_cfg("tiny.cfg", TINY_DETECTOR.replace(old, new, 1))
    assert cause in darkcli("report", "picture.png", "-o", "r.html", status=2).stderr
    page = facts_in()
    assert [failure["part"] for failure in page["failures"]] == lacks
    assert cause in page["failures"][0]["why"]
    assert page["finding_counts"]["error"] and "picture" not in page
    with pytest.warns(library.DarkcliWarning, match="the page has no"):
        assert len(library.report("tiny.cfg", "a.html", "picture.png").failures) == 1


def test_findings_alone_do_not_change_the_status(facts, detector):
    write_model("tiny", TINY_DETECTOR.replace("filters=14", "filters=15", 1))
    page = facts()
    assert (page["finding_counts"]["error"], page["failures"]) == (1, [])


def test_nothing_is_predicted_from_one_broken_head(darkcli, detector):
    weights = library.read_weights(detector)
    weights[7]["biases"][0] = np.nan
    weights.save("tiny.weights", overwrite=True)
    said = darkcli("report", "picture.png", "-o", "r.html", status=2).stderr
    assert "picture.png: the scores are NaN" in said and "layer 7" in said
    assert facts_in()["picture"]["predictions"] == []


@pytest.mark.parametrize("name", ["picture.png", "tiny.cfg", "other.weights"])
def test_the_page_takes_no_model_s_name(darkcli, detector, name):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    darkcli("report", "picture.png", "-o", name, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_bad_picture_gives_no_page(darkcli, detector):
    Path("picture.png").write_bytes(b"no picture")
    darkcli("report", "picture.png", "-o", "r.html", status=2)
    assert not list(Path().glob("*.html")) + list(Path().glob(".*"))
