"""A class is its name, and a picture gets only labels that are surely its own."""

import json
import shutil
from pathlib import Path

import pytest
from support import SHAPES

import darkcli as dk
from darkcli import DarkcliError, read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
NAMES = ["disc", "square", "triangle"]
WEIGHTS = SHAPES / "backup/shapes_final.weights"
FINAL = json.loads((SHAPES / "scores.json").read_text())[2]
BOX = "{} 0.5 0.5 0.2 0.2\n"  # 80, 40 to 120, 60 in a picture of 200x100


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def voc(name, corners=(81, 41, 121, 61)):
    box = "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), corners))
    return f"<annotation><object><name>{name}</name><bndbox>{box}</bndbox></object></annotation>"


def coco(path, file_name, names, category, **more):
    document = {
        "images": [{"id": 1, "file_name": file_name}],
        "annotations": [{"image_id": 1, "category_id": category, "bbox": [80, 40, 40, 20]}],
        "categories": [{"id": i, "name": name} for i, name in enumerate(names)],
    }
    write(path, json.dumps(document | more))
    return path


def named(dataset):
    pictures = (own for split in dataset.splits for own in split.pictures)
    return [[dataset.names[i] for i in own.class_ids] for own in pictures]


def renumbered(order):
    """The example's valid pictures, whose labels go by these names."""
    shutil.copytree(SHAPES / "valid", "more")
    numbers = {name.lower(): number for number, name in enumerate(order)}
    for path in Path("more").glob("*.txt"):
        rows = [(NAMES[int(line[0])], line[1:]) for line in path.read_text().splitlines()]
        path.write_text("".join(f"{numbers[n]}{rest}\n" for n, rest in rows if n in numbers))
    write("more/classes.txt", "\n".join(order))


@pytest.mark.parametrize("way", ["folder", "Dataset", "data"])
def test_labels_in_another_order_get_darknets_score(here, way):
    renumbered(["Triangle", "star", "DISC", "square"])
    with open("more/0004.txt", "a") as file:
        file.write(BOX.format(1))
    source, model = "more", WEIGHTS
    if way == "Dataset":
        source = read_dataset("more")
    elif way == "data":
        shutil.move("more/classes.txt", "other.names")
        write("all.txt", "".join(f"{path}\n" for path in sorted(Path("more").glob("*.png"))))
        write(source := "other.data", "classes=4\nvalid=all.txt\nnames=other.names\n")
        model = dk.load(WEIGHTS, names=source)
    with pytest.warns(dk.DarkcliWarning, match="left out 1 object of star"):
        assert dk.evaluate(model, source, jobs=1).map == pytest.approx(FINAL["map"], abs=2e-6)


def test_labels_with_only_some_of_the_classes(here):
    renumbered(["triangle", "disc"])
    for source in ("more", read_dataset("more")):
        (split,) = dk.inspect_dataset(source, SHAPES / "shapes.cfg").splits
        counts = [(row.name, row.objects) for row in split.classes]
        assert counts == [("disc", 50), ("square", 0), ("triangle", 23)]


@pytest.mark.parametrize(
    "own, meant",
    [
        (["disk", "square", "triangle"], "disc"),
        (["Kreis", "Quadrat", "Dreieck"], "disc"),
        (["SQUARE", "disk", "triangle"], "square"),
        (["disk", "triangle", "square"], None),
        (["disk", "square"], None),
        (["star", "disc", "square", "triangle"], None),
    ],
)
@pytest.mark.parametrize("form", ["text", "coco"])
def test_other_names_pair_up_only_in_order(picture, own, meant, form):
    picture("p/a.png", BOX.format(0) if form == "text" else None)
    write("p/classes.txt", "\n".join(own))
    labels = coco("a.json", "a.png", own, 0) if form == "coco" else None
    if meant:
        assert named(read_dataset("p", names=NAMES, labels=labels)) == [[meant]]
    else:
        with pytest.raises(DarkcliError, match=f'"{own[0]}", and no class is called that'):
            read_dataset("p", names=NAMES, labels=labels)


@pytest.mark.parametrize("source", ["all.txt", "m.data"])
@pytest.mark.parametrize("file", ["classes.txt", "_darknet.labels"])
def test_each_folder_goes_by_its_own_names(darkcli, picture, source, file):
    write("all.txt", "".join(picture(f"{own}/1.png", BOX.format(0)) + "\n" for own in "ab"))
    write(f"a/{file}", "cat\ndog\n")
    write(f"b/{file}", "dog\ncat\n")
    write("m.names", "cat\ndog\n")
    write("m.data", "classes=2\ntrain=all.txt\nnames=m.names\n")
    assert named(read_dataset(source)) == [["cat"], ["dog"]]
    assert "C105" in {found.code for found in dk.check("m.data").diagnostics}
    darkcli("dataset", source, "-o", "clean")
    assert "C105" not in {found.code for found in dk.check("clean/obj.data").diagnostics}
    assert named(read_dataset("clean/obj.data")) == [["cat"], ["dog"]]


@pytest.mark.parametrize("source", ["p/set.yaml", "m.data"])
def test_given_names_do_not_change_what_a_sources_numbers_mean(picture, source):
    write("all.txt", picture("p/train/a.png", BOX.format(0)))
    write("p/set.yaml", "train: train\nnames: [dog, cat]\n")
    write("m.names", "dog\ncat\n")
    write("m.data", "train=all.txt\nnames=m.names\n")
    assert named(read_dataset(source, names=["cat", "dog"])) == [["dog"]]


def test_another_models_names_nearby_renumber_nothing(picture):
    picture("data/obj/a.png", BOX.format(0))
    write("data/coco.names", "person\nbicycle\ncar\n")
    assert named(read_dataset("data/obj", names=["helmet", "person"])) == [["helmet"]]


def test_roboflows_root_category_is_no_class(picture):
    categories = [
        {"id": 0, "name": "cat", "supercategory": "none"},
        {"id": 1, "name": "dog", "supercategory": "cat"},
        {"id": 2, "name": "cat", "supercategory": "cat"},
    ]
    picture("p/a.png")
    coco("p/_annotations.coco.json", "a.png", [], 2, categories=categories)
    assert read_dataset("p").names == ("dog", "cat") and named(read_dataset("p")) == [["cat"]]


@pytest.mark.parametrize("other", [voc("dog"), voc("cat", (60, 41, 121, 61)), "<annotation/>"])
def test_two_formats_that_disagree(picture, other):
    write("all.txt", picture("p/a.png", BOX.format(0)))
    write("p/classes.txt", "cat\ndog\n")
    write("p/a.xml", voc("cat"))
    assert named(read_dataset("p")) == [["cat"]]
    write("p/a.xml", other)
    with pytest.raises(DarkcliError, match="different labels"):
        read_dataset("p")
    assert read_dataset("p", labels=".xml").splits[0].pictures[0].label_file.endswith(".xml")
    write("m.data", "train=all.txt\n")
    assert named(read_dataset("p", labels=".txt")) == named(read_dataset("m.data")) == [["cat"]]


def test_text_against_coco_and_against_text(picture):
    picture("p/images/a.png", BOX.format(0))
    coco("p/images/_annotations.coco.json", "a.png", ["dog", "cat"], 1)
    assert named(read_dataset("p", names=["cat", "dog"])) == [["cat"]]
    with pytest.raises(DarkcliError, match="json give it different labels"):
        read_dataset("p", names=["dog", "cat"])
    write("p/labels/a.txt", "0 0.3 0.3 0.2 0.2\n")
    with pytest.raises(DarkcliError, match="txt give it different labels"):
        read_dataset("p", names=["cat", "dog"])


@pytest.mark.parametrize(
    "names, number, agrees",
    [(None, 0, True), (None, 1, False), ("dog\ncat", 1, True), ("dog\ncat", 0, False)],
)
def test_two_text_files_are_compared_by_class(picture, names, number, agrees):
    picture("p/images/a.png", BOX.format(0))
    write("p/images/classes.txt", "cat\ndog")
    write("p/labels/a.txt", BOX.format(number))
    if names:
        write("p/labels/classes.txt", names)
    if agrees:
        assert named(read_dataset("p/images")) == [["cat"]]
    else:
        with pytest.raises(DarkcliError, match="different labels"):
            read_dataset("p/images")


def test_converted_labels_need_no_names_to_agree(picture):
    picture("p/a.png", BOX.format(0))
    write("p/a.xml", voc("cat"))
    assert named(read_dataset("p")) == [[None]]
    write("p/a.txt", "")
    assert named(read_dataset("p", names=["dog"])) == [[]]  # the converter left cats out
    with pytest.raises(DarkcliError, match="different labels"):
        read_dataset("p")


def test_a_refusal_names_the_classes_that_found_no_match(picture):
    picture("p/a.png")
    labels = coco("a.json", "a.png", ["moon", "disk", "square", "triangle"], 0)
    with pytest.raises(DarkcliError, match='"moon"') as caught:
        read_dataset("p", names=NAMES, labels=labels)
    assert "it has no name for disc" in caught.value.hint


@pytest.mark.parametrize("file_name", ["valid/1.png", "1.png"])
def test_coco_labels_stay_in_their_folder(picture, file_name):
    picture("set/train/1.png", size=(300, 100))
    picture("set/valid/1.png")
    labels = coco("set/valid.json", file_name, ["cat"], 0)
    assert named(read_dataset("set", labels=labels)) == [[], ["cat"]]
    assert named(read_dataset("set/train", labels=labels)) == [[]]


def test_a_data_yaml_says_which_folder_it_reads(darkcli, picture):
    picture("p/valid/a.png", BOX.format(0))
    write("p/data.yaml", "Validation: elsewhere/valid\nNames: [cat]\n")
    assert named(read_dataset("p/data.yaml", split="valid")) == [["cat"]]
    assert "valid is read in place of elsewhere/valid" in darkcli("dataset", "p/data.yaml").stderr


@pytest.mark.parametrize(
    "source, negatives, scored, written",
    [("p", False, 1, 1), ("p", True, 2, 2), ("data.yaml", False, 2, 2), ("all.txt", False, 2, 1)],
)
def test_a_picture_without_labels(picture, source, negatives, scored, written):
    write("all.txt", f"{picture('p/a.png', BOX.format(0))}\n{picture('p/b.png')}\n")
    write("data.yaml", "val: p\nnames: [cat]\n")
    write("none.json", "[]")
    for given in (source, read_dataset(source)):
        found = dk.evaluate(None, given, results="none.json", negatives=negatives)
        assert (found.pictures, found.unlabelled) == (scored, 2 - written)
    info = dk.inspect_dataset(source, output="new", negatives=negatives)
    assert len(list(Path("new").rglob("*.png"))) == len(info.dataset.to_coco()["images"]) == written


def test_a_voc_box_at_the_very_edge(picture):
    picture("p/a.png")
    write("p/a.xml", voc("cat", (0, 11, 1, 31)))
    (found,) = read_dataset("p").splits[0].pictures
    assert found.boxes[0].tolist() == pytest.approx([0.5 / 200, 0.2, 1 / 200, 0.2])


def test_cvats_export_without_pictures(here):
    write("export/obj_train_data/a.txt", BOX.format(0))
    write("export/train.txt", "data/obj_train_data/a.png\n")
    write("export/obj.names", "cat\n")
    write("export/obj.data", "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\n")
    assert named(read_dataset("export/obj.data")) == [["cat"]]


def test_a_projects_data_file_and_stale_names_beside_its_cfg_are_not_chosen_between(darkcli):
    shutil.copytree(SHAPES, ".", dirs_exist_ok=True)
    shutil.move("shapes.names", "trained.names")
    write("shapes.names", "triangle\ndisc\nsquare\n")
    write("shapes.data", Path("shapes.data").read_text().replace("shapes.names", "trained.names"))
    line = ["eval", "shapes.data", "backup/shapes_final.weights"]

    assert "trained with either" in darkcli(*line, status=2).stderr
    assert "95.65%" in darkcli(*line, "--names", "trained.names").stdout


def test_a_data_file_does_not_reorder_the_names_that_are_exported(darkcli):
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    write("other.names", "triangle\ndisc\nsquare\n")
    write("other.data", "classes=3\nnames=other.names\n")

    darkcli("export", "other.data", WEIGHTS, "--no-verify", "-o", "m.onnx")

    assert list(dk.load("m.onnx").names) == NAMES
