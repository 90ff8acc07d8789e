import json
import re
from math import isnan
from pathlib import Path

import numpy as np
import pytest
from support import TINY_DETECTOR, write_cfg, write_model

from darkcli import read_network, read_weights
from darkcli.tools.report import picture
from darkcli.tools.report.schedule import learning_rate, schedule


def report(darkcli, *args):
    darkcli("report", *args, "-o", "r.html")
    return json.loads(re.search(r'id="facts">(.*?)</script>', Path("r.html").read_text())[1])


def test_it_says_what_the_other_commands_say(darkcli, detector):
    write_model("tiny", TINY_DETECTOR.replace("filters=8", "filters=8 filters=9", 1))
    facts = report(darkcli, Path("tiny.cfg").resolve(), "picture.png")
    summary, check, detect = (
        json.loads(darkcli(*words.split(), "--json", status=None).stdout)
        for words in ("summary", "check tiny.cfg tiny.weights tiny.names", "detect picture.png")
    )
    assert (facts["params"], facts["flops"]) == (summary["params"], summary["flops"])
    found = {(d["code"], d["line"]) for d in facts["findings"]}
    assert found == {(d["code"], d["line"]) for d in check["diagnostics"]} != set()
    assert facts["picture"]["found"] == len(detect["detections"])
    assert facts["picture"]["predictions"][0]["xyxy"] == pytest.approx(
        detect["detections"][0]["xyxy"], abs=0.01
    )
    assert str(Path.cwd()) not in Path("r.html").read_text()


def test_histograms_are_of_the_weights_as_stored(darkcli, detector):
    stored = read_weights(detector).arrays()[1, "weights"]
    found = report(darkcli, "picture.png")["distributions"]["1"]
    assert found["histogram"] == np.histogram(stored.astype(float), 32)[0].tolist()
    assert found["std"] == pytest.approx(stored.std(), rel=1e-4)


def test_anchors_in_cells_become_pixels(darkcli):
    write_cfg("a.cfg", "[net] width=32 height=32 channels=6 [maxpool] size=4 stride=4 "
              "[region] classes=1 anchors=1.5,2")  # fmt: skip
    assert report(darkcli)["heads"][0]["anchors"] == [[6, 8]]


@pytest.mark.parametrize("budget", [10_000, 40_000])
def test_feature_maps_keep_to_their_budget(darkcli, detector, monkeypatch, budget):
    monkeypatch.setattr(picture, "MAPS_BYTES", budget)
    maps = report(darkcli, "picture.png")["picture"]["maps"]
    assert 0 < sum(len(each["image"]) for each in maps.values()) <= budget


def test_a_network_that_cannot_run_still_has_a_report(darkcli, detector):
    write_model("tiny", TINY_DETECTOR.replace("filters=14", "filters=15", 1))
    assert report(darkcli)["finding_counts"]["error"] == 1
    assert "must be 14" in darkcli("report", "picture.png", "-o", "r.html", status=2).stderr


@pytest.mark.parametrize("name", ["picture.png", "tiny.cfg", "other.weights"])
def test_the_page_takes_no_model_s_name(darkcli, detector, name):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    darkcli("report", "picture.png", "-o", name, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def net_of(keys):
    short = f"[net] {keys} inputs=1 learning_rate=2 max_batches=100 [softmax]"
    return read_network(write_cfg("a.cfg", short)).net


@pytest.mark.parametrize(
    ("keys", "rates"),
    [
        ("burn_in=10 power=2", {0: 0, 5: 0.5, 10: 2, 100: 2}),
        ("policy=step step=10 scale=0.5", {9: 2, 10: 1, 25: 0.5}),
        ("policy=steps steps=10,20 scales=0.5,4", {9: 2, 10: 1, 20: 4}),
        ("policy=exp gamma=0.5", {0: 2, 3: 0.25}),
        ("policy=poly power=2", {50: 0.5, 100: 0}),
        ("policy=sigmoid gamma=100 step=10", {0: 2, 10: 1, 100: 0}),
        ("policy=random power=3", {7: 0.5}),
        ("policy=sgdr sgdr_cycle=10 learning_rate_min=1", {0: 2, 5: 1.5, 10: 1, 20: 1.5, 30: 1}),
        ("policy=sgdr sgdr_cycle=10 sgdr_mult=1 learning_rate_min=1", {15: 1.5, 10**9: 1}),
    ],
)
def test_learning_rates(here, keys, rates):
    net = net_of(keys)
    assert {t: learning_rate(net, t) for t in rates} == pytest.approx(rates)


@pytest.mark.parametrize(
    "keys", ["policy=step step=0", "policy=exp gamma=1e30", "policy=sgdr sgdr_cycle=0"]
)
def test_rates_that_do_not_exist_are_left_out(here, keys):
    assert isnan(learning_rate(net_of(keys), 50))
    assert 50 not in dict(schedule(net_of(keys)))
