"""detect and classify, on one input and on many."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFont
from support import TINY_CLASSIFIER, write_model

from darkcli.predict.formats import COCO_IDS


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def found(darkcli, detector):
    (document,) = lines(darkcli("detect", "picture.png", "--json"))
    assert (document["width"], document["height"]) == (60, 40) and document["detections"]
    return document["detections"]


def test_trained_detectors_give_darknets_boxes(darkcli, shared):
    recordings = sorted(shared.glob("trained/*/detections.json"))
    assert recordings
    for path in recordings:
        case = json.loads(path.read_text())[0]
        fit = "letterbox" if case["letterbox"] else "stretch"
        files = (path.parent / case["cfg"], shared / "pictures" / case["picture"])
        (document,) = lines(
            darkcli("detect", *files, "--json", "--fit", fit, "--thresh", case["thresh"])
        )
        rows = [[d["class_id"], d["confidence"], *d["xywhn"]] for d in document["detections"]]
        np.testing.assert_allclose(sorted(rows), sorted(case["boxes"]), atol=1e-3)


def test_corners_are_the_clipped_box(found):
    for d in found:
        x, y, w, h = d["xywhn"]
        corners = np.clip([x - w / 2, y - h / 2, x + w / 2, y + h / 2], 0, 1) * [60, 40, 60, 40]
        assert d["xyxy"] == pytest.approx(corners, abs=1e-4)


def test_csv_and_table(darkcli, found):
    rows = list(
        csv.DictReader(darkcli("detect", "picture.png", "--format=csv").stdout.splitlines())
    )
    assert [row["name"] for row in rows] == [d["name"] for d in found]
    assert float(rows[0]["x2"]) == pytest.approx(found[0]["xyxy"][2], abs=0.01)
    assert len(darkcli("detect", "picture.png").stdout.splitlines()) == 2 + len(found)


def test_darknets_result_json(darkcli, found):
    result = darkcli(
        "detect", "picture.png", "missing.png", "picture.png", "--format=darknet", status=2
    )
    first, second = json.loads(result.stdout)
    assert (first["frame_id"], second["frame_id"], first["filename"]) == (1, 2, "picture.png")
    box = first["objects"][0]["relative_coordinates"]
    assert list(box) == ["center_x", "center_y", "width", "height"]
    assert list(box.values()) == pytest.approx(found[0]["xywhn"], abs=1e-6)


def test_coco_results(darkcli, found):
    shutil.copy("picture.png", "COCO_val2014_000000000139.png")
    best = json.loads(darkcli("detect", "COCO_val2014_000000000139.png", "--format=coco").stdout)[0]
    x1, y1, x2, y2 = found[0]["xyxy"]
    assert (best["image_id"], best["category_id"]) == (139, found[0]["class_id"] + 1)
    assert best["bbox"] == pytest.approx([x1, y1, x2 - x1, y2 - y1], abs=1e-3)
    assert [COCO_IDS[i] for i in (0, 10, 11, 16, 24, 60, 79)] == [1, 11, 13, 18, 27, 67, 90]
    coco = ("yolov3-tiny", "--random-weights", "--size=32", "--thresh=0", "--format=coco")
    results = json.loads(darkcli("detect", "picture.png", *coco).stdout)
    assert {r["category_id"] for r in results} == set(COCO_IDS)


def test_yolo_labels_never_replace_existing_ones(darkcli, found):
    assert "go together" in darkcli("detect", "picture.png", "--format=yolo", status=2).stderr
    args = ("detect", "picture.png", "--format=yolo", "-o", "labels")
    darkcli(*args)
    cls, x, _, w, _ = np.loadtxt("labels/picture.txt")[0]
    assert cls == found[0]["class_id"]
    assert [60 * (x - w / 2), 60 * (x + w / 2)] == pytest.approx(found[0]["xyxy"][::2], abs=1e-3)
    Path("labels/picture.txt").write_text("mine")
    assert "never overwritten" in darkcli(*args, status=2).stderr
    assert Path("labels/picture.txt").read_text() == "mine"


def test_drawing(darkcli, detector):
    before = Path("picture.png").read_bytes()
    darkcli("detect", "picture.png", "--draw", "none.png", "--thresh", "1")
    darkcli("detect", ".", "--draw", "drawn")
    plain, drawn, original = (
        np.asarray(Image.open(n)) for n in ("none.png", "drawn/picture.png", "picture.png")
    )
    assert (plain == original).all() and drawn.shape == original.shape and (drawn != original).any()
    for target in ("picture.png", "./picture.png", "."):
        darkcli("detect", "picture.png", "--draw", target, status=2)
    assert Path("picture.png").read_bytes() == before


@pytest.mark.parametrize("command", ["forward", "detect", "classify"])
def test_many_inputs_and_one_bad_one(darkcli, detector, command):
    if command == "classify":
        write_model("tiny", TINY_CLASSIFIER)
    Path("set").mkdir()
    names = [str(Path("set", name)) for name in ("a b.PNG", "bad.jpg", "\xe9.png")]
    for name in names:
        shutil.copy("picture.png", name)
    Path(names[1]).write_text("broken")
    Path("set/a b.txt").write_text("a label, not an input")
    Path("list.txt").write_bytes("\r\n".join(names).encode("utf-16"))
    for args, text in (
        (names, None),
        (["set"], None),
        (["--list=list.txt"], None),
        (["--list=-"], "\n".join(names)),
    ):
        first, bad, last = lines(darkcli(command, *args, "--json", input=text, status=2))
        assert [first.pop("input"), bad.pop("input"), last.pop("input")] == names
        assert first == last and list(bad) == ["error"]


def test_classify_ranks_the_networks_output(darkcli, detector):
    assert "darkcli detect" in darkcli("classify", "picture.png", status=2).stderr
    write_model("tiny", TINY_CLASSIFIER)
    Path("tiny.names").write_text("\n".join("abcdef"))
    assert "darkcli classify" in darkcli("detect", "picture.png", status=2).stderr
    darkcli("forward", "picture.png", "-o", "y.npy")
    expected = sorted(zip(np.load("y.npy").ravel().tolist(), "abcdef"), reverse=True)[:3]
    (document,) = lines(darkcli("classify", "picture.png", "--top", "3", "--json"))
    assert [(p["confidence"], p["name"]) for p in document["predictions"]] == expected


def test_names_stay_text(darkcli, detector):
    Path("tiny.names").write_text("[red]\x1b[2J\n=1+1\n")
    table = darkcli("detect", "picture.png").stdout
    assert "[red]\\x1b[2J" in table and "\x1b" not in table
    assert ",'=1+1," in darkcli("detect", "picture.png", "--format=csv").stdout
    assert '"=1+1"' in darkcli("detect", "picture.png", "--json").stdout


@pytest.mark.parametrize("name", ["out.png", "out.webp", "out.BMP"])
def test_no_folder_is_named_like_a_picture(darkcli, detector, name):
    assert "need a folder" in darkcli("detect", ".", "--draw", name, status=2).stderr
    assert not Path(name).exists()


def test_an_input_that_cannot_be_drawn_still_has_one_line(darkcli, detector):
    result = darkcli("detect", "picture.png", "--draw", "missing/out.png", "--json", status=2)
    assert json.loads(result.stdout).keys() == {"input", "error"}


def test_accented_labels_are_drawn_as_letters(darkcli, detector):
    try:
        ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("needs the DejaVu fonts")
    for letter in "\xe9\xfc":  # a font that lacks them draws the same box for both
        Path("tiny.names").write_bytes(f"{letter}\n{letter}\n".encode())
        darkcli("detect", "picture.png", "--draw", f"{ord(letter)}.png")
    assert Path("233.png").read_bytes() != Path("252.png").read_bytes()
