"""Data sets as labelling tools export them: nothing is lost, doubled or misnamed in silence."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from support import SHAPES

from darkcli import DarkcliError, DarkcliWarning, load, read_dataset
from darkcli.darknet.cfg.yaml_files import MOST_BYTES, yaml_names
from darkcli.project.splits import yaml_places

pytestmark = [pytest.mark.lowest, pytest.mark.filterwarnings("error::darkcli.DarkcliWarning")]

BOX = "0 0.5 0.5 0.2 0.2\n"


def write(path, text=BOX):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def voc(name, size=(200, 100)):
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>51</xmax><ymax>51</ymax></bndbox>"
    return f"<annotation>{sides}<object><name>{name}</name>{box}</object></annotation>"


def coco(names, category):
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": "a.png", "width": 200, "height": 100}],
            "categories": [{"id": i, "name": name} for i, name in enumerate(names)],
            "annotations": [{"image_id": 0, "category_id": category, "bbox": [0, 0, 50, 50]}],
        }
    )


def classes(dataset):
    """Of each split, the classes in each picture."""
    return {s.name: [p.class_ids.tolist() for p in s.pictures] for s in dataset.splits}


@pytest.mark.parametrize(
    "train, valid",
    [
        ("train", "validation"),
        ("Training", "Val"),
        ("images/train2017", "images/val2017"),
        ("obj_Train_data", "obj_Validation_data"),
        ("export/data/train", "export/data/valid"),
        ("obj", "valid"),
    ],
)
def test_folders_that_are_splits(picture, train, valid):
    picture(f"{train}/a.png", BOX * 2)
    picture(f"{valid}/a.png", BOX)
    assert classes(read_dataset(".")) == {"train": [[0, 0]], "valid": [[0]]}


def test_labelled_pictures_beside_the_splits_are_told_of(picture):
    for folder in ("train", "val", "valid", "extra"):
        picture(f"{folder}/a.png", BOX)
    with pytest.warns(DarkcliWarning, match="left out 1 picture .*extra"):
        assert classes(read_dataset(".")) == {"train": [[0]], "valid": [[0], [0]]}


def test_a_folder_of_figures_does_not_hide_the_splits(picture):
    picture("images/figure.png")
    picture("train/a.png", BOX)
    assert classes(read_dataset(".")) == {"train": [[0]]}


def test_pictures_beside_an_images_folder_count_if_they_have_labels(picture):
    picture("p/Images/a.png")
    write("p/Labels/a.txt")
    picture("p/masks/a.png")
    assert classes(read_dataset("p")) == {"p": [[0]]}
    write("p/masks/a.txt")
    assert classes(read_dataset("p")) == {"p": [[0], [0]]}


def test_folders_that_overlap_give_each_picture_once(picture):
    picture("p/day/a.png", BOX)
    assert classes(read_dataset(["p", "./p/day"])) == {"given": [[0]]}


def test_labels_without_a_picture_are_told_of(picture):
    picture("p/a.png", BOX)
    write("p/a.xml", voc("cat"))
    write("p/README.txt", "1 picture, 0.5 MB\n")
    read_dataset("p", labels=".txt")
    Path("p/a.xml").unlink()
    read_dataset("p")
    write("p/b.png.txt")
    with pytest.warns(DarkcliWarning, match=r"for 1 label file, such as p.b\.png\.txt"):
        read_dataset("p")


def test_cvats_names_for_splits_in_a_data_file(picture):
    for split in ("Train", "Validation"):
        write(f"{split}.txt", "data/" + picture(f"obj_{split}_data/a.png", BOX))
    write("obj.data", "classes = 1\nTrain = data/Train.txt\nValidation = data/Validation.txt\n")
    assert classes(read_dataset("obj.data")) == {"train": [[0]], "valid": [[0]]}


def test_one_split_of_voc_keeps_the_classes_of_all(picture):
    for split, name in (("train", "cat"), ("val", "dog")):
        picture(f"JPEGImages/{name}/a.png")
        write(f"Annotations/{name}/a.xml", voc(name))
        write(f"ImageSets/Main/{split}.txt", f"{name}/a\n")
    found = read_dataset(".", split="valid")
    assert (found.names, classes(found)) == (("cat", "dog"), {"valid": [[1]]})
    assert os.path.isfile(found.splits[0].pictures[0].path)


def test_a_folder_with_both_of_labelimgs_formats(picture):
    picture("p/a.png", BOX)
    picture("p/b.png")
    write("p/b.xml", voc("dog"))
    with pytest.raises(DarkcliError, match="other label files number them"):
        read_dataset("p")
    write("p/classes.txt", "cat\ndog\n")
    assert classes(read_dataset("p")) == {"p": [[0], [1]]}


def test_the_names_of_two_folders_have_to_agree_for_unnamed_classes(picture):
    for split, names in (("train", "cat\n"), ("valid", "cat\ndog\n")):
        picture(f"{split}/a.png", BOX)
        write(f"{split}/classes.txt", names)
    assert read_dataset(".").names == ("cat", "dog")
    write("train/classes.txt", "dog\n")
    assert classes(read_dataset(".")) == {"train": [[1]], "valid": [[0]]}
    with pytest.raises(DarkcliError, match="numbers the classes differently"):
        read_dataset(".", names=[None, None])


@pytest.mark.parametrize(
    "pictures, labels",
    [
        ("{}", "{}/_annotations.coco.json"),
        ("{}2017", "annotations/instances_{}2017.json"),
        ("images/{}", "annotations/instances_{}.json"),
    ],
)
def test_a_coco_file_for_each_split(picture, pictures, labels):
    for split, category in (("train", 1), ("val", 2)):
        picture(pictures.format(split) + "/a.png")
        write(labels.format(split), coco(["cat", "cat", "dog"], category))  # as Roboflow repeats it
    assert classes(read_dataset(".")) == {"train": [[1]], "valid": [[2]]}
    write(labels.format("val"), coco(["dog"], 0))
    with pytest.raises(DarkcliError, match="other categories than"):
        read_dataset(".", names=[None] * 3)
    assert classes(read_dataset(".", names=["cat", "dog"])) == {"train": [[0]], "valid": [[1]]}


@pytest.mark.parametrize(
    "layout, text",
    [
        ("{split}/{kind}", "train: ../train/images\nval: ../val/images\ntest: ../test/images"),
        ("{kind}/{split}", "path: ../datasets/pets\ntrain: images/train\nval: [images/val]\ntest:"),
        ("{kind}/{split}", "train: C:\\pets\\images\\train\nval: /content/pets/images/val/"),
    ],
)
@pytest.mark.parametrize("names", ["['cat', no]", "\n  1: no\n  0: cat"])
@pytest.mark.parametrize("source", ["p", "p/data.yaml"])
def test_ultralytics_yaml(picture, layout, text, names, source):
    for split, line in (("train", BOX), ("val", "1" + BOX[1:])):
        picture("p/" + layout.format(kind="images", split=split) + "/a.png")
        write("p/" + layout.format(kind="labels", split=split) + "/a.txt", line)
    write("p/data.yaml", f"\ufeff{text}\nnames: {names}\n")
    found = read_dataset(source)
    assert (found.names, classes(found)) == (("cat", "no"), {"train": [[0]], "valid": [[1]]})
    assert read_dataset("p/" + layout.format(kind="images", split="val")).names == found.names


@pytest.mark.parametrize(
    "text, message",
    [
        ("train: ../train/images", "train: ../train/images is not here"),
        ("train: {a: b}", "is not a path"),
        ("nc: 1", "names no pictures"),
        ("names: {1: cat}", "not numbered from 0 to 0"),
        ("names: cat", "not a list"),
        ("a: b\n c: d", "data.yaml:2: this is not sound YAML"),
        pytest.param("[" * 600, "nested too deeply", id="deep"),
        pytest.param("#" * (MOST_BYTES + 1), "limit of 1 MiB", id="large"),
    ],
)
def test_faults_in_yaml(darkcli, picture, text, message):
    picture("images/a.png", BOX)
    write("data.yaml", text)
    assert message in darkcli("dataset", "data.yaml", status=2).stderr


PIECES = ["names:", "train:", "path:", " ", "\n", "- ", "0: ", "a", "[", "]", "&x ", "*x", "? "]
PIECES += ["!!python/name:os.sep ", '"\\ud800"', '"\\UFFFFFFFF"', '"\\0"', "\x01", "---", ","]


@settings(derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES)))
def test_any_yaml_is_read_or_refused(here, pieces):
    write("data.yaml", "".join(pieces))
    try:
        assert all(name is None or name.encode() for name in yaml_names("data.yaml"))
        assert all(map(os.path.exists, yaml_places("data.yaml")["train"]))
    except DarkcliError as error:
        assert "data.yaml" in error.headline


@pytest.mark.parametrize(
    "arguments, hint",
    [
        (["p", "p/classes.txt"], "give it with --names"),
        (["p", "--labels", "all.xml"], "describes no picture"),
        (["p/b.png", "--names", "p/classes.txt", "-o", "new"], "not one labelled object"),
    ],
)
def test_mistaken_arguments(darkcli, picture, arguments, hint):
    picture("p/b.png")
    write("p/classes.txt", "cat\n")
    write("all.xml", "<annotations/>")
    assert hint in darkcli("dataset", *arguments, status=2).stderr


def test_labels_that_were_drawn_on_another_shape(darkcli, picture):
    picture("p/a.png")
    write("p/a.xml", voc("cat", (400, 200)))
    assert "labels say" not in darkcli("dataset", "p").stderr
    write("p/a.xml", voc("cat", (100, 200)))
    assert "is 200x100, but its labels say 100x200" in darkcli("dataset", "p").stderr


def test_a_project_says_what_would_spoil_training(darkcli, picture):
    write("p/all.txt", f"{picture('p/a.png', BOX)}\n{picture('p/b.png')}\n")
    write("x.data", "train=p/all.txt\nvalid=p/all.txt\n")
    said = darkcli("dataset", "x.data", "-o", "new").stderr
    assert "moved 2 of valid's 2 pictures" in said and "labels were left out: 1" in said


def test_valid_is_taken_from_train_and_test_stays(darkcli, picture):
    for path in ("p/train/a.png", "p/train/b.png", "p/test/c.png"):
        picture(path, BOX)
    assert "nothing was set aside" in darkcli("dataset", "p", "-o", "plain").stderr
    darkcli("dataset", "p", "--valid", 0.5, "-o", "new")
    assert classes(read_dataset("new/obj.data")) == {"train": [[0]], "valid": [[0]], "test": [[0]]}
    assert "there is one already" in darkcli("dataset", "new", "--valid", 0.5, status=2).stderr


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_picture_that_was_cut_short_stays_out_of_a_project(darkcli, picture, suffix):
    for stem in ("cut", "padded"):
        Image.effect_noise((200, 100), 50).save(picture(f"p/{stem}.{suffix}", BOX))
    whole = Path(f"p/cut.{suffix}").read_bytes()
    Path(f"p/cut.{suffix}").write_bytes(whole[: len(whole) // 2])
    Path(f"p/padded.{suffix}").write_bytes(whole + b"a camera's trailer")
    assert "left out 1 picture" in darkcli("dataset", "p", "-o", "new").stderr
    assert Path("new/train.txt").read_text() == f"train/padded.{suffix}\n"


def test_drawings_never_replace_a_projects_pictures(darkcli, picture):
    picture("p/train/a.png", BOX)
    said = darkcli("dataset", "p", "-o", "new", "--draw", "./new", status=2).stderr
    assert "a folder of its own" in said and not os.path.exists("new")


def test_a_model_takes_its_names_from_yaml_too(here):
    write("data.yaml", "names:\n  0: a\n  1: b\n  2: c\n")
    model = load(SHAPES / "shapes.cfg", names="data.yaml", lazy=True)
    assert model.names == ("a", "b", "c")
