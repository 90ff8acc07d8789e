"""A project in Darknet's usual folders, which was moved here from another machine."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES, needs_onnx

import darkcli as dk

WEIGHTS, DATA, PICTURE = "backup/shapes_final.weights", "data/obj.data", "data/valid/0004.png"
SPOILT = {"0002": "3 0.5 0.5 0.2 0.2\n", "0005": "1 64 40 20 20\n"}


@pytest.fixture(autouse=True)
def project(here, monkeypatch):
    home = Path("old project")
    for name, place in {
        "shapes.cfg": "cfg/shapes.cfg",
        "shapes.names": "data/obj.names",
        WEIGHTS: WEIGHTS,
    }.items():
        (home / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SHAPES / name, home / place)
    shutil.copytree(SHAPES / "valid", home / "data" / "valid")
    monkeypatch.chdir(home)
    old = "/home/old/darknet/data"
    Path("data/valid.txt").write_text("".join(f"{old}/valid/{n:04}.png\n" for n in range(20)))
    Path(DATA).write_text("classes=3\nvalid=data/valid.txt\nnames=data/obj.names\n")


def spoil_labels():
    for name, text in SPOILT.items():
        Path(f"data/valid/{name}.txt").write_text(text)


def test_its_labels_are_checked_before_its_list_is_mended():
    assert not dk.check(".", select="A").diagnostics
    spoil_labels()
    found = [(d.code, Path(d.file).stem) for d in dk.check(".", select="P,A").diagnostics]
    assert sorted(found) == [("A101", "0002"), ("A102", "0005"), ("P201", "valid")]


def test_every_label_file_that_stops_a_command_is_named(darkcli):
    spoil_labels()
    errors = darkcli("dataset", DATA, status=2).stderr
    assert all(f"{name}.txt" in errors for name in SPOILT)


def test_a_suggested_command_can_be_pasted(darkcli, monkeypatch):
    monkeypatch.chdir("..")
    text = darkcli("check", "old project", status=None).stdout
    darkcli(*shlex.split(re.search("`darkcli (dataset .*?)`", text)[1]))
    assert len(list(Path("old project/data/obj-clean").rglob("*.png"))) == 20

    detect = "detect", f"old project/{WEIGHTS}", f"old project/{PICTURE}"
    flag = re.search("add (--names .*)", darkcli(*detect).stderr)[1]
    assert "disc" in darkcli(*detect, *shlex.split(flag)).stdout


def test_the_cfg_is_found_in_its_folder_unless_another_is_at_hand(darkcli):
    assert "shapes.cfg, which is named like" in darkcli("detect", WEIGHTS, PICTURE).stderr
    shutil.copy("cfg/shapes.cfg", "other.cfg")
    assert "using other.cfg, the only cfg here" in darkcli("detect", WEIGHTS, PICTURE).stderr


def test_the_classes_are_not_blamed_when_only_filters_is_wrong():
    cfg = Path("cfg/shapes.cfg")
    before, _, after = cfg.read_text().rpartition("filters=24\n")
    cfg.write_text(f"{before}filters=255\n{after}")
    (found,) = dk.check(cfg, WEIGHTS, select="W101").diagnostics
    assert "if there is filters=24 before the head, as classes=3 needs" in found.message


@pytest.mark.parametrize(
    "command",
    [
        "eval data/valid",
        pytest.param(f"export --precision fp16 --calibrate {DATA} -o x.onnx", marks=needs_onnx),
    ],
)
def test_names_that_are_found_are_not_also_asked_for(darkcli, command):
    errors = darkcli(*command.split(), WEIGHTS).stderr
    assert "data/obj." in errors and "have no names" not in errors


def test_a_near_miss_is_put_down_to_the_threshold(darkcli):
    flags = "--why", "triangle", "--thresh", 0.46
    text = darkcli("detect", WEIGHTS, DATA, "data/valid/0016.png", *flags).stdout
    assert "is not over --thresh 0.46" in text and "doubts" not in text


@pytest.mark.parametrize("flags", ["--draw --thresh 0.5", "--draw --json", "--names --nms=0"])
def test_an_option_is_not_taken_for_a_forgotten_path(darkcli, flags):
    done = darkcli("detect", WEIGHTS, PICTURE, *flags.split(), status=2)
    assert "it needs a path" in done.stderr and not done.stdout


@needs_onnx
def test_the_advice_for_a_half_precision_file_works(darkcli):
    darkcli("export", WEIGHTS, DATA, "--precision", "fp16", "-o", "half.onnx")
    compare = "compare", WEIGHTS, "--against", "half.onnx"
    assert "--boxes" in darkcli(*compare, status=2).stderr
    tol = re.search(r"raise --tol to (\S+)", darkcli(*compare, PICTURE, status=1).stdout)[1]
    darkcli(*compare, PICTURE, "--tol", tol)

    errors = darkcli("report", "half.onnx", "--eval", DATA, "-o", "x.html", status=2).stderr
    assert errors.count("needs a network's cfg") == 1 and "warning" not in errors


def test_equal_scores_are_a_tie(darkcli):
    nearly = dk.read_weights("cfg/shapes.cfg", WEIGHTS)
    nearly[0]["biases"][0] += 1e-6
    nearly.save("nearly.weights")
    assert "#1 and #2 are tied" in darkcli("eval", DATA, WEIGHTS, "nearly.weights").stdout


def test_a_newcomers_calls_in_python():
    with pytest.raises(dk.DarkcliError, match="names="):
        dk.load(DATA, WEIGHTS)
    model = dk.load(WEIGHTS, names=DATA)
    Path("port.onnx").touch()
    with pytest.raises(dk.DarkcliError, match="boxes=True"):
        dk.compare(model, DATA, "port.onnx")
    drawn = dk.draw_detections(PICTURE, dk.detect(model, PICTURE))
    assert np.array_equal(drawn, dk.draw_detections(PICTURE, model.detect(PICTURE)))
