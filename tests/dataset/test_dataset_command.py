"""`darkcli dataset`: counts, sizes, drawings, COCO JSON, and clean projects."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_DETECTOR, write_cfg

from darkcli import read_dataset

BOX = "0 0.5 0.5 0.2 0.2\n"


def splits(darkcli, *args):
    return json.loads(darkcli("dataset", *args, "--json").stdout)["splits"]


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_counts_are_those_of_the_files(darkcli):
    for split in splits(darkcli, SHAPES / "shapes.data"):
        files = [p.read_text().splitlines() for p in SHAPES.glob(f"{split['name']}/*.txt")]
        assert (split["pictures"], split["negatives"]) == (len(files), files.count([]))
        for row in split["classes"]:
            each = [sum(int(line[0]) == row["class_id"] for line in lines) for lines in files]
            assert (row["objects"], row["pictures"]) == (sum(each), np.count_nonzero(each))


@pytest.mark.parametrize(
    "net, median, small", [("[net]", [8, 16], 1), ("[net] letter_box=1", [8, 8], 2)]
)
def test_sizes_are_in_pixels_of_the_networks_input(darkcli, picture, net, median, small):
    write_cfg("m.cfg", TINY_DETECTOR.replace("[net]", net))  # 32x32, with cells of 2x2
    picture("a.png", "0 .5 .5 .25 .5\n1 .5 .5 .05 .05\n1 .5 .5 .05 .1\n", size=(200, 100))
    (split,) = splits(darkcli, "a.png", "m.cfg")
    assert (split["classes"][0]["median_size"], split["too_small"]) == (median, small)
    assert sum(band["objects"] for band in split["sizes"]) == 3
    assert f"cells are 2x2: {small} of 3" in darkcli("dataset", "a.png", "m.cfg").stdout


def test_a_cfg_sets_the_count_of_classes(darkcli, picture):
    write_cfg("m.cfg", TINY_DETECTOR)
    picture("a.png", "2 .5 .5 .2 .2")
    assert "a.txt:1: class 2" in darkcli("dataset", "a.png", "m.cfg", status=2).stderr
    assert "3 names, but 2" in darkcli("dataset", SHAPES / "shapes.data", "m.cfg", status=2).stderr


def test_coco_json_has_pixels_and_reads_back(darkcli, picture):
    picture("p/7.png", "1 0.2 0.25 0.2 0.3\n")
    picture("p/8.png", "")
    text = darkcli("dataset", "p", "--format", "coco").stdout
    document = json.loads(text)
    assert [(i["id"], i["width"]) for i in document["images"]] == [(7, 200), (8, 200)]
    (box,) = document["annotations"]
    assert (box["image_id"], box["category_id"], box["area"]) == (7, 2, 1200)
    assert box["bbox"] == [20, 10, 40, 30]
    Path("x.json").write_text(text)
    back = read_dataset("p", labels="x.json").splits[0].pictures
    np.testing.assert_allclose(back[0].boxes, [[0.2, 0.25, 0.2, 0.3]])


def test_coco_json_of_two_splits_keeps_namesakes_apart(darkcli):
    document = json.loads(darkcli("dataset", SHAPES / "shapes.data", "--format", "coco").stdout)
    assert len({image["id"] for image in document["images"]}) == 160


def test_drawings_mirror_the_folders_and_leave_the_pictures_alone(darkcli, picture):
    for folder in ("day", "night"):
        picture(f"p/{folder}/a.png", "0 0.5 0.5 0.5 0.5\n", size=(400, 400))
    before = contents("p")
    darkcli("dataset", "p", "--draw", "drawn")
    changed = np.any(
        np.array(Image.open("drawn/night/a.png")) != Image.open("p/night/a.png"), axis=2
    )
    assert changed[299:301, 200].any() and not changed[200, 200]
    darkcli("dataset", "p", "--draw", "p", status=2)
    assert contents("p") == before


def test_a_messy_folder_becomes_a_project_that_every_fork_reads(darkcli, picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture("p/straw berry.Jpg", b"\xef\xbb\xbf1,0.95,0.5,0.3,0.2\r\n", format="JPEG")
    picture("p/one/a.webp", BOX * 2)
    picture("p/two/A.jpg", BOX, exif=exif)
    picture("p/unlabelled.png")
    Path("p/damaged.png").write_text("not a picture")
    Path("p/classes.txt").write_text("cat\ndog\n")
    before = contents("p")

    result = darkcli("dataset", "p", "--negatives", "-o", "clean")

    assert contents("p") == before and "left out 1 picture" in result.stderr
    os.chdir("clean")
    listed = ["train/a.png", "train/A-2.png", "train/stRaw_berry.jpg", "train/unlabelled.png"]
    assert sorted(Path("train.txt").read_text().split()) == sorted(listed)
    labels = [Path(path).with_suffix(".txt").read_text() for path in listed]
    clean = "0 0.500000 0.500000 0.200000 0.200000\n"
    assert labels == [clean, clean, "1 0.900000 0.500000 0.200000 0.200000\n", ""]
    assert Image.open("train/A-2.png").size == (100, 200)
    assert Path("obj.names").read_text() == "cat\ndog\n" and Path("backup").is_dir()
    for fork in ("alexeyab", "pjreddie", "hank-ai"):
        darkcli("check", "obj.data", "--strict", "--target", fork)


def test_a_project_is_the_same_data_set_again(darkcli):
    darkcli("dataset", SHAPES / "shapes.data", "-o", "copy")
    assert splits(darkcli, "copy/obj.data") == splits(darkcli, SHAPES / "shapes.data")
    assert Path("copy/valid/0004.txt").read_bytes() == (SHAPES / "valid/0004.txt").read_bytes()


def test_difficult_objects_stay_with_the_validation_pictures(darkcli, picture):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>51</xmax><ymax>51</ymax></bndbox>"
    hard = f"<annotation><object><name>a</name><difficult>1</difficult>{box}</object></annotation>"
    for split in ("train", "val"):
        Path(picture(f"voc/{split}/a.png")).with_suffix(".xml").write_text(hard)
    assert "left out of train: 1" in darkcli("dataset", "voc", "-o", "new").stderr
    assert [(s["objects"], s["ignored"]) for s in splits(darkcli, "new/obj.data")] == [
        (0, 0),
        (0, 1),
    ]


def test_setting_pictures_aside_keeps_copies_together(darkcli, picture):
    for number in range(10):
        original = Path(picture(f"p/{number}.png", BOX))
        Path(picture(f"p/copy-{number}.png", BOX)).write_bytes(original.read_bytes())
    darkcli("dataset", "p", "--valid", 0.3, "-o", "new")
    train, valid = (
        [path.read_bytes() for path in Path("new", split).glob("*.png")]
        for split in ("train", "valid")
    )
    assert (len(train), len(valid)) == (14, 6) and not set(train) & set(valid)


def test_a_project_is_written_whole_or_not_at_all(darkcli, picture, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    picture("p/a.png", BOX)
    assert "there already" in darkcli("dataset", "p", "-o", ".", status=2).stderr
    darkcli("dataset", "p", "-o", "copied")
    assert Path("copied/train/a.png").read_bytes() == Path("p/a.png").read_bytes()
    monkeypatch.setattr("darkcli.dataset.writing.label_line", fail)
    assert "no space" in darkcli("dataset", "p", "-o", "new", status=2).stderr
    assert sorted(os.listdir()) == ["copied", "p"]


def test_a_box_of_no_size_stays_out_of_a_project_and_is_counted(darkcli, picture):
    picture("in/a.png", "0 0.5 0.5 0 0.25\n0 0.5 0.5 0.25 0.25\n")
    assert "boxes of no size were left out: 1" in darkcli("dataset", "in", "-o", "out").stderr
    assert Path("out/train/a.txt").read_text() == "0 0.500000 0.500000 0.250000 0.250000\n"
