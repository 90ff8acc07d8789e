"""Scoring with the settings of a deployment, and the settings that `eval` recommends."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from darkcli.predict.boxes import Found
from darkcli.predict.thresholds import Thresholds
from darkcli.tools.evaluate.bootstrap import lead_by_class
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.settings import agnostic_advice

SHAPES = Path(__file__).parents[3] / "examples" / "shapes"
MODEL = ["shapes.cfg", "backup/shapes_final.weights", "shapes.data"]
THRESH = ["--thresh", "disc=0.65,1=0.2,0.35"]


@pytest.fixture
def run(darkcli, monkeypatch):
    monkeypatch.chdir(SHAPES)
    return lambda command, *words: darkcli(command, *MODEL, *words).stdout


def simulated(seed, shifts, pictures=60):
    """Each class has so many objects and false boxes, whose logits are moved by its shift."""
    rng, count = np.random.default_rng(seed), pictures * len(shifts)
    owners, classes = rng.integers(pictures, size=2 * count), np.arange(2 * count) % len(shifts)
    boxes = np.ones((2 * count, 4), np.float32)
    boxes[:, 0] = 2 * np.arange(2 * count)  # none touches another
    logits = rng.normal(np.repeat([1, -1], count)) + np.array(shifts)[classes]
    truth = Truth(owners[:count], classes[:count], boxes[:count], np.ones(count, bool))
    return truth, Found(owners, classes, boxes, (1 / (1 + np.exp(-logits))).astype(np.float32))


@pytest.mark.parametrize(("shifts", "least", "most"), [([0] * 4, 0, 1), ([-2, -1, 1, 2], 18, 20)])
def test_thresholds_by_class_win_only_where_the_classes_differ(shifts, least, most):
    leads = [lead_by_class(*simulated(seed, shifts), [0, 1, 2, 3], 60, 0.5) for seed in range(20)]

    assert least <= sum(lead.significant for lead in leads) <= most


@pytest.mark.parametrize(
    "flags", [[], ["--agnostic-nms", "--nms", "0.6"], ["--agnostic-nms", "--tile", "150"]]
)
def test_eval_counts_what_detect_gives(run, darkcli, tmp_path, flags):
    scores = json.loads(run("eval", *THRESH, *flags, "--json"))
    stored = tmp_path / "found.json"
    stored.write_text(run("detect", "valid", *THRESH, *flags, "--json"))

    again = darkcli("eval", "shapes.data", "--results", str(stored), "--thresh", "0", "--json")

    assert scores["at_thresh"] == json.loads(again.stdout)["at_thresh"]
    counts, errors = scores["at_thresh"], scores["errors"]
    assert sum(row["hits"] for row in scores["classes"]) == counts["hits"]
    assert sum(row["false_alarms"] for row in errors["worst_pictures"]) == counts["false_alarms"]
    assert (scores["thresh"], scores["class_thresh"]) == (0.35, {"disc": 0.65, "square": 0.2})
    assert (scores["nms"], scores["agnostic_nms"]) == (0.6 if "0.6" in flags else 0.45, bool(flags))


def test_the_printed_thresholds_can_be_pasted(run):
    lines = run("eval", "--agnostic-nms", "--nms", "0.5").splitlines()
    flags = shlex.split(next(line for line in lines if line.startswith("use ")))[1:]

    counts = json.loads(run("eval", *flags, "--json"))["at_thresh"]

    tally = "TP {hits}, FP {false_alarms}, FN {misses}".format(**counts)
    assert any(line.startswith("which gives") and tally in line for line in lines)
    assert any("why missed?" in line and "--nms=0.5 --agnostic-nms" in line for line in lines)
    assert not any("Darknet" in line for line in lines)


def test_the_csv_names_the_settings(run):
    text = run("eval", *THRESH, "--agnostic-nms", "--nms", "0.3", "--format", "csv")
    row = next(csv.DictReader(text.splitlines()))

    assert row["thresh"] == "disc=0.65,square=0.2,0.35"
    assert (row["nms"], row["agnostic_nms"].lower(), row["tile"]) == ("0.3", "true", "")


def test_darknets_own_nms_is_still_darknets(run):
    assert "as Darknet computes it" in run("eval", "--nms", "0.45")


def test_stored_results_take_no_nms(run, darkcli):
    result = darkcli("eval", "shapes.data", "--results", "scores.json", "--agnostic-nms", status=2)

    assert "--agnostic-nms is for running a model" in result.stderr


@pytest.mark.parametrize("second_class_is_right", [False, True])
def test_agnostic_nms_is_advised_unless_objects_have_two_classes(second_class_is_right):
    boxes, classes = np.full((20, 4), 0.5, np.float32), np.tile([0, 1], 10)
    found = Found(np.repeat(np.arange(10), 2), classes, boxes, np.tile(np.float32([0.9, 0.6]), 10))
    real = found.take((classes == 0) | second_class_is_right)
    truth = Truth(real.picture, real.class_id, real.box, np.ones(len(real.box), bool))

    advice = agnostic_advice(truth, found, Thresholds(0.25), 0.45, 0.5)

    if second_class_is_right:
        assert advice is None
    else:
        assert "about 10 false alarms, and raise F1 from 67% to about 100%" in advice


def test_a_file_with_nms_inside_is_scored_with_that_and_no_other(run, darkcli, tmp_path):
    pytest.importorskip("onnxruntime")
    file, settings = tmp_path / "nms.onnx", ["--thresh", "0.3", "--nms", "0.7"]
    darkcli("export", MODEL[1], "--outputs", "detections", *settings, "-o", file)

    inside = json.loads(darkcli("eval", "shapes.data", file, "--json").stdout)
    refusal = darkcli("eval", "shapes.data", file, "--nms", "0.6", status=2).stderr

    assert inside["nms"] == 0.7
    assert inside["at_thresh"] == json.loads(run("eval", *settings, "--json"))["at_thresh"]
    assert "cannot be run with --nms 0.6" in " ".join(refusal.split())
