"""Which files a command line means."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES, TINY_CLASSIFIER, TINY_DETECTOR, write_cfg, write_model


@pytest.fixture
def used(darkcli):
    def run(*args, **options):
        document = json.loads(darkcli(*args, "--json", **options).stdout)
        return document["cfg"], document["weights"]

    return run


def test_an_empty_folder_falls_back_on_yolov3_for_looking_only(darkcli, used):
    assert used("summary") == used("parse") == ("yolov3.cfg", None)
    assert "bundled yolov3.cfg" in darkcli("summary").stderr
    for command in ("detect", "backward"):
        assert "no cfg was given" in darkcli(command, "x.png", status=2).stderr
    Path("other.weights").touch()
    assert "no cfg was given" in darkcli("summary", "other.weights", status=2).stderr


def test_the_only_cfg_here_and_its_weights(darkcli, used, detector):
    assert used("forward", "picture.png") == ("tiny.cfg", "tiny.weights")
    write_cfg("b.cfg", TINY_CLASSIFIER)
    assert "several cfgs here: b.cfg, tiny.cfg" in darkcli("summary", status=2).stderr


@pytest.mark.parametrize("name", ["tiny_last.weights", "tiny_4000.weights", "tiny.backup"])
def test_weights_find_the_cfg_named_like_them(used, detector, name):
    write_cfg("b.cfg", TINY_CLASSIFIER)
    shutil.copy("tiny.weights", name)
    assert used("forward", "picture.png", name, env={"DARKCLI_CFG": "b.cfg"}) == ("tiny.cfg", name)


def test_the_environments_weights_go_only_with_its_cfg(used, detector):
    shutil.copy("tiny.weights", "w.bin")
    env = {"DARKCLI_CFG": "tiny.cfg", "DARKCLI_WEIGHTS": "w.bin"}
    assert used("forward", "picture.png", env=env) == ("tiny.cfg", "w.bin")
    assert used("forward", "picture.png", "tiny.cfg", env=env) == ("tiny.cfg", "tiny.weights")


def test_flags_take_any_name_and_standard_input(darkcli, detector):
    Path("tiny.weights").rename("w.bin")
    Path("labels.txt").write_text("x\ny\n")
    args = ("--cfg", "-", "--weights", "w.bin", "--names", "labels.txt", "picture.png", "--json")
    document = json.loads(darkcli("detect", *args, input=detector.read_bytes()).stdout)
    assert document["cfg"] == "<stdin>"
    assert {found["name"] for found in document["detections"]} == {"x", "y"}


def test_names_come_from_the_data_file_then_the_stem_then_coco(darkcli, detector):
    def names(*args):
        found = json.loads(darkcli("detect", "picture.png", *args, "--json").stdout)["detections"]
        return {d["class_id"]: d["name"] for d in found}

    Path("other.txt").write_text("x\ny\n")
    Path("a.data").write_text("names=other.txt\n")
    assert names("a.data") == {0: "x", 1: "y"}
    assert names() == {0: "cat", 1: "dog"}
    Path("tiny.names").unlink()
    assert names() == {0: None, 1: None}
    assert names("yolov3-tiny", "--random-weights", "--size", "32", "--thresh", "0")[16] == "dog"


@pytest.mark.parametrize(
    "args, words",
    [
        ("summary tiny.cfg picture.png", "takes no inputs"),
        ("forward tiny.names picture.png", "no use for a names file"),
        ("summary tiny.cfg yolov3", "one cfg is needed"),
        ("summary missing.cfg", "no such file"),
        ("forward tiny.cfg missing.weights picture.png", "no such file"),
        ("forward tiny.weights picture.png --random-weights", "contradicts"),
        ("forward picture.png --seed 3", "--seed is for random weights"),
        ("forward --cfg - - ", "standard input"),
    ],
)
def test_a_file_that_cannot_be_used_is_status_2(darkcli, detector, args, words):
    assert words in darkcli(*args.split(), status=2).stderr


@pytest.mark.parametrize("args", ["detect", "forward -o x.npy --until 0", "forward --dump x.npz"])
def test_results_are_never_made_of_random_weights_unasked(darkcli, detector, args):
    Path("tiny.weights").unlink()
    assert "--random-weights" in darkcli(*args.split(), "picture.png", status=2).stderr
    assert "seed 4" in darkcli(*args.split(), "picture.png", "--random-weights", "--seed=4").stderr
    assert "random weights" in darkcli("forward", "picture.png").stderr


@pytest.mark.parametrize(
    "args",
    [
        "forward picture.png --dump",
        "forward picture.png --maps",
        "forward picture.png --weights",
        "backward picture.png --dump",
        "detect picture.png --format yolo -o",
        "detect picture.png picture.png --draw",
        "retarget --keep cat -o",
    ],
)
@pytest.mark.parametrize("path, words", [("", "is empty"), ("-", "is a stream")])
def test_a_path_that_names_nothing_is_refused(darkcli, detector, args, path, words):
    before = set(Path().iterdir())
    assert words in darkcli(*args.split(), path, status=2).stderr
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    "args",
    [
        "forward picture.png --until 0 -o - --json",
        "backward picture.png -o - --json",
        "check --explain H001 --json",
        "check --explain H001 tiny.cfg",
    ],
)
def test_no_argument_is_silently_dropped(darkcli, detector, args):
    assert not darkcli(*args.split(), status=2).stdout


@pytest.mark.parametrize(
    "args, says",
    [
        ("detect tiny.cfg classes.txt", "with --names, and a list of pictures with --list"),
        ("forward tiny.cfg film.mp4", "this is a video"),
        ("detect m.pt picture.png", "m.pt: this is a model of another framework"),
        ("detect tiny.wieghts picture.png", "tiny.wieghts: there is no such file"),
        ("summary .", "this is a folder"),
        ("check tiny.weights", "add tiny.cfg to check it all"),
    ],
)
def test_a_newcomers_files_get_advice_that_helps(darkcli, detector, args, says):
    write_cfg("b.cfg", TINY_CLASSIFIER)
    for name in ("classes.txt", "film.mp4", "m.onnx"):
        Path(name).write_text("something")
    assert says in darkcli(*args.split(), status=None).stderr


@pytest.mark.parametrize("command", ["summary", "check"])
def test_a_cfg_in_a_forbidden_folder_is_not_called_missing(darkcli, monkeypatch, command):
    def forbidden(real):
        def call(path, *args, **options):
            if "private" in str(path):
                raise PermissionError(13, "Permission denied")
            return real(path, *args, **options)

        return call

    monkeypatch.setattr("os.lstat", forbidden(os.lstat))
    monkeypatch.setattr("builtins.open", forbidden(open))
    assert "permission denied" in darkcli(command, "private/m.cfg", status=2).stderr


@pytest.mark.parametrize("place", ["obj.names", "data/obj.names", "classes.txt"])
def test_names_at_hand_are_pointed_out_but_not_taken(darkcli, detector, place):
    Path("data").mkdir()
    Path("tiny.names").rename(place)
    Path("three.names").write_text("a\nb\nc\n")
    result = darkcli("detect", "picture.png")
    assert f"add --names {place}" in result.stderr and "three" not in result.stderr
    assert "dog" not in result.stdout
    result = darkcli("detect", "picture.png", "--names", place)
    assert "no names" not in result.stderr and "dog" in result.stdout


def test_a_data_file_beside_the_model_is_pointed_out_if_it_leads_to_names(darkcli, detector):
    for folder in ("project/cfg", "project/backup", "project/lists"):
        Path(folder).mkdir(parents=True)
    model = Path("tiny.cfg").rename("project/cfg/a.cfg"), Path("project/backup/a.weights")
    Path("tiny.weights").rename(model[1])
    Path("tiny.names").rename("project/lists/pets.list")
    Path("project/stale.data").write_text("names = gone.names\n")
    Path("project/binary.names").write_bytes(bytes(100))
    assert darkcli("detect", *model, "picture.png").stderr == ""
    Path("project/obj.data").write_text("names = lists/pets.list\n")
    note = darkcli("detect", *model, "picture.png").stderr
    assert f"add --names {Path('project/obj.data')}" in note


def test_names_beside_the_model_are_offered_before_those_of_the_working_directory(darkcli):
    Path("model").mkdir()
    write_model("model/m", TINY_DETECTOR)
    Path("model/classes.txt").write_text("cat\ndog\n")
    Path("another.names").write_text("hen\nowl\n")
    np.save("x.npy", np.zeros((3, 32, 32), np.float32))

    assert "add --names model/classes.txt" in darkcli("detect", "model/m.cfg", "x.npy").stderr


def test_a_checkpoint_finds_the_cfg_beside_its_backup_folder(darkcli, here):
    shown = darkcli("summary", SHAPES / "backup/shapes_final.weights", "--json").stdout
    assert json.loads(shown)["cfg"] == str(SHAPES / "shapes.cfg")
