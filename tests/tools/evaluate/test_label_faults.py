"""Faults that are planted in the labels of the example project."""

import json
import shutil
from pathlib import Path

import pytest
from support import SHAPES

NAMES = ["disc", "square", "triangle"]
COMMAND = "eval", "shapes.data", "shapes.cfg", "backup/shapes_final.weights"


@pytest.fixture
def labels(here):
    """The rows of each label file, in a copy of the project."""
    shutil.copytree(SHAPES, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("train"))
    files = sorted(Path("valid").glob("*.txt"))
    return {file: [line.split() for line in file.read_text().splitlines()] for file in files}


def write(file, rows):
    file.write_text("".join(" ".join(row) + "\n" for row in rows))


def test_wrong_and_missing_labels_come_out_on_top(darkcli, labels):
    def large_discs(file):  # of tiny ones the model is not sure itself
        return [row for row in labels[file] if row[0] == "0" and min(map(float, row[3:])) > 0.15]

    planted = {}
    for place, file in enumerate(list(filter(large_discs, labels))[:6]):
        disc, labelled = large_discs(file)[0], [None, "square", "triangle"][place % 3]
        wrong = [[str(NAMES.index(labelled)), *disc[1:]]] if labelled else []
        write(file, [row for row in labels[file] if row is not disc] + wrong)
        planted[file] = labelled, pytest.approx(list(map(float, disc[1:])), abs=0.05)

    faults = json.loads(darkcli(*COMMAND, "--json").stdout)["errors"]["label_faults"][:6]
    assert len(planted) == 6
    assert planted == {
        Path(fault["label_file"]): ((fault["labelled"] or {}).get("name"), fault["xywhn"])
        for fault in faults
    }
    assert all(fault["detected"]["name"] == "disc" for fault in faults)
    shown = darkcli(*COMMAND).stdout
    for fault in faults[:3]:
        assert "{} at {},{}: disc".format(fault["picture"], *fault["at"]) in shown
        assert f" in {Path(fault['label_file']).name}\n" in shown


def test_a_picture_whose_labels_are_all_wrong_is_the_worst(darkcli, labels):
    file = max(labels, key=lambda file: len(labels[file]))
    write(file, [[str((int(row[0]) + 1) % 3), *row[1:]] for row in labels[file]])
    errors = json.loads(darkcli(*COMMAND, "--json").stdout)["errors"]
    assert Path(errors["worst_pictures"][0]["label_file"]) == file


def test_two_classes_that_are_swapped_everywhere_are_named(darkcli, labels):
    for file, rows in labels.items():
        write(file, [[{"0": "1", "1": "0"}.get(row[0], row[0]), *row[1:]] for row in rows])
    scores = json.loads(darkcli(*COMMAND, "--json").stdout)
    errors = scores["errors"]
    pairs = [(p["labelled"]["name"], p["detected"]["name"]) for p in errors["confusions"][:2]]
    assert pairs == [("square", "disc"), ("disc", "square")]
    assert errors["cause"]["kind"] == "classes" and errors["cause"]["hint"] in errors["advice"]
    assert errors["label_faults"] == [] and "expected_f1" not in scores["best"]
    shown = darkcli(*COMMAND)
    assert shown.stdout.startswith(errors["advice"]) and "bad labels" not in shown.stdout
    assert "not work" not in shown.stderr
    for row, counts in zip(scores["classes"], errors["confusion_matrix"]):
        assert (sum(counts), counts[row["class_id"]]) == (row["objects"], row["hits"])
