"""What the scores rest on: new pictures, classes with enough objects, and the best threshold."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES

from darkcli.dataset.records import Label, LabelledPicture, Split
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.scores import score_answers

MODEL = "shapes.data", "shapes.cfg", "backup/shapes_final.weights"


@pytest.fixture(autouse=True)
def project(here):
    shutil.copytree(SHAPES, here, dirs_exist_ok=True, ignore=shutil.ignore_patterns("train"))


@pytest.fixture
def scores(darkcli):
    def run(*args):
        lines = darkcli("eval", *args, "--json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    return run


def write_list(name, paths):
    Path(name).write_text("".join(f"{path}\n" for path in paths))


@pytest.mark.parametrize("metric", ["darknet", "coco"])
def test_choices_are_those_of_the_pictures_that_are_not_leaked(darkcli, scores, metric):
    paths = Path("valid.txt").read_text().split()[:30]
    given = *MODEL, "backup/shapes_2000.weights", "--metric", metric
    write_list("train.txt", paths[::3])
    write_list("valid.txt", [path for path in paths if path not in paths[::3]])
    clean = scores(*given)
    write_list("valid.txt", paths)
    mixed = scores(*given)
    assert (clean[0]["leaked"], mixed[0]["leaked"]) == (0, 10)
    for ours, wanted in zip(mixed, clean, strict=True):
        assert ours["map"] != ours["map_without_leaked"] == pytest.approx(wanted["map"])
        assert ours["best"] == wanted["best"]
        assert ours.get("lead") == pytest.approx(wanted.get("lead"))
    headline = f"training pictures. On the other 20 pictures, the mAP is {clean[0]['map']:.2%}"
    assert headline in darkcli("eval", *MODEL, "--metric", metric).stdout


def test_min_map_and_the_csv_leave_out_leaked_pictures(darkcli):
    paths = Path("valid.txt").read_text().split()
    write_list("train.txt", [path for path in paths if not "0020" < Path(path).stem < "0030"])
    row = next(csv.DictReader(darkcli("eval", *MODEL, "--format", "csv").stdout.splitlines()))
    whole, clean = float(row["ap"]), float(row["map_without_leaked"])
    assert row["leaked"] == "51" and clean < whole
    darkcli("eval", *MODEL, "--min-map", (whole + clean) / 2, status=1)


def test_min_map_does_not_pass_on_training_pictures_unasked(darkcli):
    write_list("train.txt", Path("valid.txt").read_text().split())

    assert "only training" in darkcli("eval", *MODEL, "--min-map", 0.5, status=2).stderr
    darkcli("eval", *MODEL, "--min-map", 0.5, "--split", "train")


def test_a_class_that_is_only_in_leaked_pictures_is_no_zero(scores):
    def has_triangle(path):
        return "2" in Path(path).with_suffix(".txt").read_text().split()[::5]

    write_list("train.txt", filter(has_triangle, Path("valid.txt").read_text().split()))
    assert scores(*MODEL)[0]["map_without_leaked"] > 2 / 3


def test_training_pictures_alone_promise_nothing(darkcli, scores):
    shutil.copy("valid.txt", "train.txt")
    (found,) = scores(*MODEL)
    assert found["leaked"] == 60
    assert "map_without_leaked" not in found and "expected_f1" not in found["best"]
    assert "All are training pictures" in darkcli("eval", *MODEL).stdout


def test_errors_are_counted_at_the_best_threshold_unless_one_is_given(scores):
    for options, key, thresh in [((), "best", 0.4594), (("--thresh", 0.25), "at_thresh", 0.25)]:
        (found,) = scores(*MODEL, *options)
        errors, counts = found["errors"], found[key]
        assert (found["thresh"], errors["thresh"]) == (0.25, thresh)
        assert sum(row["missed"] for row in errors["worst_pictures"]) == counts["misses"]
        alarms = sum(row["count"] for row in errors["kinds"] if row["kind"] != "missed")
        assert alarms == counts["false_alarms"]


def test_a_class_with_a_handful_of_objects_is_left_out_of_the_judged_map(darkcli, scores):
    spare = ["2 0.5 0.5 0.9 0.9"] * 7  # triangles that cannot be found
    for path in sorted(Path("valid").glob("*.txt")):
        lines = [line for line in path.read_text().splitlines() if line[0] != "2"]
        write_list(path, lines + spare[:1])
        spare = spare[1:]
    (found,) = scores(*MODEL)
    disc, square, triangle = (row["ap"] for row in found["classes"])
    assert triangle == 0 and found["map_judged"] == pytest.approx((disc + square) / 2)
    assert "triangle" not in found["errors"]["advice"]
    shown = darkcli("eval", *MODEL)
    assert "over the 2 of 3 classes with 10" in shown.stdout and "not work" not in shown.stderr


def test_a_classifier_is_ranked_without_leaked_pictures():
    cats = [LabelledPicture.of(f"{i}.png", None, [Label(0, [0.5, 0.5, 1, 1])]) for i in range(4)]
    pictures = Pictures(("cat", "dog"), Split("valid", cats), 0)
    pictures.leaked = np.array([True, True, False, False])
    found = score_answers(pictures, np.array([[0], [0], [0], [1]]))
    assert (found.leaked, found.top1, found.top1_without_leaked, found.score) == (2, 0.75, 0.5, 0.5)
