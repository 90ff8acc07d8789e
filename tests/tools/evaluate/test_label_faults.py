"""Faults that are planted in the labels of the example project."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import SHAPES

import darkcli as library
from darkcli.dataset.fixes import apply_fixes
from darkcli.dataset.fixes_file import read_fixes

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
        change = (
            f"change {fault['labelled']['name']} to disc in" if fault["labelled"] else "add disc to"
        )
        line = "{} at {},{}: {} ".format(fault["picture"], *fault["at"], change)
        assert line + Path(fault["label_file"]).name in shown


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
    shown = darkcli(*COMMAND, "--fixes", "fixes.csv")
    assert read_fixes("fixes.csv") == {} and "one cause" in shown.stderr
    assert shown.stdout.startswith(errors["advice"]) and "bad labels" not in shown.stdout
    assert "not work" not in shown.stderr
    for row, counts in zip(scores["classes"], errors["confusion_matrix"]):
        assert (sum(counts), counts[row["class_id"]]) == (row["objects"], row["hits"])


@pytest.fixture
def spoilt(labels):
    """Twenty pictures, with a fault of each kind in four of them. Returns their true labels."""
    for file in list(labels)[20:]:
        file.unlink()
        file.with_suffix(".png").unlink()
    Path("valid.txt").write_text("".join(f"valid/{n:04}.png\n" for n in range(20)))
    Path("shapes.data").write_text("classes=3\nvalid=valid.txt\nnames=shapes.names\n")
    large = {
        file: row
        for file in list(labels)[:20]
        for row in labels[file]
        if row[0] == "0" and min(map(float, row[3:])) > 0.15
    }
    for place, (file, disc) in enumerate(list(large.items())[:4]):
        y = float(disc[2]) + float(disc[4]) / 2 * (1 if float(disc[2]) < 0.5 else -1)
        wrong = [[], [["2", *disc[1:]]], [[*disc[:2], str(y), *disc[3:]]], [disc, disc]][place]
        write(file, [row for row in labels[file] if row is not disc] + wrong)
    return {file.stem: labels[file] for file in list(labels)[:20]}


def hinted(shown, start):
    return shlex.split(re.search(f"darkcli ({start} .*)", shown.stdout)[1])


@pytest.mark.parametrize("source", ["shapes.data backup", ".", "valid backup/shapes_final.weights"])
def test_the_hinted_commands_put_the_labels_right(darkcli, spoilt, source):
    first = darkcli("eval", *source.split())
    second = darkcli(*hinted(first, "eval"))
    assert hinted(first, "dataset") == hinted(second, "dataset")
    actions = sorted(fix.action for fix in read_fixes("fixes.csv").values())
    assert actions == ["add", "drop", "move", "relabel"]

    words = hinted(second, "dataset")
    darkcli(*words)

    for picture in library.read_dataset(f"{words[-1]}/obj.data").splits[0].pictures:
        found = sorted(zip(picture.class_ids.tolist(), picture.boxes.tolist()))
        true = sorted(
            (int(c), list(map(float, box))) for c, *box in spoilt[Path(picture.path).stem]
        )
        assert found == [(c, pytest.approx(box, abs=0.07)) for c, box in true]  # as the model draws


def test_the_hinted_commands_replace_nothing(darkcli, spoilt):
    for _ in range(2):
        shown = darkcli(*COMMAND, "--overwrite")
        darkcli(*hinted(shown, "eval"))
        darkcli(*hinted(shown, "dataset"))
        Path("fixes.csv").write_text("reviewed")
    assert len(read_fixes("fixes-2.csv")) == 4 and Path("shapes-fixed-2/obj.data").exists()


def test_the_command_for_a_miss_quotes_its_class(darkcli, spoilt):
    Path("shapes.names").write_text("big disc\nbig square\nbig triangle\n")
    shown = darkcli(*COMMAND, "--thresh", "0.9")
    assert re.search(r"\.png --why 'big \w+' --at \d+,\d+ --thresh 0.9\n", shown.stdout)


def test_a_miss_is_explained_by_the_models_classes_and_not_the_labels(darkcli, spoilt):
    Path("two.names").write_text("triangle\nsquare\n")
    Path("two.data").write_text("classes=2\nvalid=valid.txt\nnames=two.names\n")
    for file in Path("valid").glob("*.txt"):
        rows = map(str.split, file.read_text().splitlines())
        write(file, [[str(2 - int(c)), *box] for c, *box in rows if c != "0"])
    command = "eval", "two.data", *COMMAND[2:], "--thresh", "0.9"
    miss = json.loads(darkcli(*command, "--json").stdout)["errors"]["example_miss"]["labelled"]
    why = json.loads(darkcli(*hinted(darkcli(*command), "detect"), "--json").stdout)["why"]
    assert why["name"] == miss["name"] == ["disc", "square", "triangle"][why["class_id"]]


def test_the_file_has_the_names_of_the_labels_and_not_the_models(spoilt):
    Path("de.txt").write_text("Kreis\nQuadrat\nDreieck\n")
    Path("de.data").write_text("classes=3\nvalid=valid.txt\nnames=de.txt\n")
    model = library.load(COMMAND[3], names="shapes.names")
    with pytest.warns(match="too few"):
        library.evaluate(model, "de.data", fixes="fixes.csv")
    assert {fix.name for fix in read_fixes("fixes.csv").values()} == {"Kreis"}
    assert sum(apply_fixes(library.read_dataset("de.data"), "fixes.csv")[1].values()) == 4


def test_stored_results_of_a_training_split_propose_the_same(darkcli, spoilt):
    darkcli(*COMMAND, "--fixes", "run.csv")
    found = darkcli("detect", *COMMAND[2:], "valid", "--thresh", "0.005", "--json").stdout
    Path("found.jsonl").write_text(found)
    Path("shapes.data").write_text("classes=3\ntrain=valid.txt\nnames=shapes.names\n")
    options = "--results", "found.jsonl", "--split", "train"
    darkcli("eval", "shapes.data", *options, "--fixes", "stored.csv")
    run, stored = (
        [(fix.action, fix.checksum, fix.old_box) for fix in read_fixes(name).values()]
        for name in ("run.csv", "stored.csv")
    )
    assert len(run) == 4 and stored == run
    refused = darkcli("eval", "shapes.data", *options, "--fixes", "found.jsonl", status=2)
    assert "also an input" in refused.stderr


def test_a_reviewed_file_is_not_replaced(darkcli, spoilt):
    darkcli(*COMMAND, "--fixes", "fixes.csv")
    reviewed = b"".join(Path("fixes.csv").read_bytes().splitlines(keepends=True)[:2])
    Path("fixes.csv").write_bytes(reviewed)
    darkcli(*COMMAND, "--fixes", "fixes.csv", status=2)
    assert Path("fixes.csv").read_bytes() == reviewed
    assert "a folder that is there" in darkcli(*COMMAND, "--fixes", "no/f.csv", status=2).stderr
