"""Which pictures a data set has, and where their labels and names lie."""

import shutil
from pathlib import Path

import pytest
from support import SHAPES

from darkcli import DarkcliError, DarkcliWarning, read_dataset
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.project.label_paths import label_path

BOX = "0 0.5 0.5 0.2 0.2\n"


def counts(dataset):
    return {
        s.name: (len(s.pictures), sum(len(p.boxes) for p in s.pictures)) for s in dataset.splits
    }


def write(path, text=BOX):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize("source", ["shapes.data", "."])
def test_the_example_from_any_folder(here, source):
    train = sum(len(path.read_text().splitlines()) for path in SHAPES.glob("train/*.txt"))
    dataset = read_dataset(SHAPES / source)
    assert dataset.names == ("disc", "square", "triangle")
    assert counts(dataset) == {"train": (100, train), "valid": (60, 107)}
    assert counts(read_dataset(SHAPES / "valid.txt")) == {"valid": (60, 107)}
    assert list(counts(read_dataset(SHAPES / source, split="valid"))) == ["valid"]
    with pytest.raises(DarkcliError, match="there is train and valid"):
        read_dataset(SHAPES / source, split="test")


def test_a_project_from_another_machine(here):
    shutil.copytree(SHAPES, "moved")
    lines = Path("moved/valid.txt").read_text()
    Path("moved/valid.txt").write_text(lines.replace("valid/", "C:\\darknet\\data\\valid\\"))
    Path("moved/shapes.data").write_text("valid=C:\\darknet\\data\\valid.txt\n")
    assert counts(read_dataset("moved/shapes.data")) == {"valid": (60, 107)}


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
def test_ultralytics_layouts(picture, layout):
    for split in ("train", "val"):
        picture(layout.format(kind="images", split=split) + "/a.png")
        write(layout.format(kind="labels", split=split) + "/a.txt", BOX * len(split))
    assert counts(read_dataset(".")) == {"train": (1, 5), "valid": (1, 3)}


def test_a_folder_of_labels_may_mirror_the_pictures_folders(picture):
    paths = [picture("photos/day/a.png"), picture("photos/night/a.png")]
    write("boxes/a.txt")
    with pytest.raises(DarkcliError, match=r"could hold the labels of .*day.* or of .*night"):
        read_dataset(paths, labels="boxes")
    write("boxes/night/a.txt", BOX * 2)
    assert counts(read_dataset("photos", labels="boxes")) == {"photos": (2, 3)}


def test_a_classes_file_among_the_labels_gives_the_names(picture):
    picture("photos/a.png", BOX)
    assert read_dataset("photos").names == (None,)
    write("photos/classes.txt", "cat\ndog\n")
    assert read_dataset("photos").names == ("cat", "dog")
    with pytest.raises(DarkcliError, match=r'this is "cat".* would be "hen"'):
        read_dataset("photos", names=["hen"])


def test_no_label_file_is_not_an_empty_one(picture):
    with pytest.warns(DarkcliWarning, match="no labels for 1 of 2 pictures, such as b.png"):
        found = read_dataset([picture("a.png", ""), picture("b.png")]).splits[0].pictures
    assert [own.label_file for own in found] == ["a.txt", None]


def test_a_data_files_difficult_list(picture):
    write("valid.txt", picture("a.png", BOX))
    write("hard.txt", picture("hard/a.png", BOX * 2))
    write("x.data", "valid=valid.txt\ndifficult=hard.txt\n")
    assert read_dataset("x.data").splits[0].pictures[0].difficult.tolist() == [False, True, True]


def test_a_classifiers_class_is_in_the_path(picture):
    write("valid.txt", f"{picture('1_dog.png')}\n{picture('cat/2.png')}")
    write("x.names", "cat\ndog\n")
    write("x.data", "valid=valid.txt\nlabels=x.names\n")
    dataset = read_dataset("x.data")
    assert [own.class_ids.tolist() for own in dataset.splits[0].pictures] == [[1], [0]]
    assert not dataset.has_boxes


@pytest.mark.parametrize(
    "path, alexeyab, pjreddie, hank_ai",
    [
        ("d/a.jpg", "d/a.txt", "d/a.txt", "d/a.txt"),
        ("d/JPEGImages/a.jpg", "d/labels/a.txt", "d/labels/a.txt", "d/JPEGImages/a.txt"),
        ("d/images/a.png", "d/images/a.txt", "d/labels/a.txt", "d/images/a.txt"),
        ("d/images/val2017/a.JPG", *["d/labels/val2017/a.txt"] * 2, "d/images/val2017/a.txt"),
        ("d/a.jpeg", "d/a.txt", None, "d/a.txt"),
        ("d/a.Jpg", None, None, "d/a.txt"),
    ],
)
def test_where_each_fork_looks(path, alexeyab, pjreddie, hank_ai):
    assert [label_path(path, fork) for fork in (AB, PJ, HK)] == [alexeyab, pjreddie, hank_ai]


def test_a_project_is_not_mixed_with_namesakes_in_the_working_directory(picture):
    for top, name, count in ((".", "old", 1), ("clean", "new", 2)):
        picture(f"{top}/train/a.png")
        Path(top, "train/a.txt").write_text("0 0.5 0.5 0.1 0.1\n" * count)
        Path(top, "train.txt").write_text("train/a.png\n")
        Path(top, "obj.names").write_text(f"{name}\n")
        Path(top, "obj.data").write_text("train=train.txt\nnames=obj.names\n")
    found = read_dataset("clean/obj.data")
    (only,) = found.splits[0].pictures
    assert (found.names, Path(only.path), len(only.boxes)) == (
        ("new",),
        Path("clean/train/a.png"),
        2,
    )


VOC = """<annotation><object><name>cat</name>
<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>"""


def test_vocs_image_sets_are_splits(picture):
    for stem in "abcd":
        picture(f"voc/JPEGImages/{stem}.png")
        write(f"voc/annotations/{stem}.xml", VOC)
    for name, text in (("train", "a\r\nb\r\n"), ("trainval", "a\nb\nc\n"), ("val", "c\n\n")):
        write(f"voc/ImageSets/Main/{name}.txt", text)
    with pytest.warns(DarkcliWarning) as said:
        assert counts(read_dataset("voc")) == {"train": (2, 2), "valid": (1, 1)}
    assert "left out 1 picture that no split" in str(said[0].message)


def test_names_may_lie_beside_the_folder_of_labels(picture):
    picture("data/img/a.png", BOX)
    write("data/obj.names", "cat\n")
    assert read_dataset("data/img").names == ("cat",)


def test_a_missing_picture_is_not_called_unlabelled(picture):
    write("list.txt", f"{picture('a.png', BOX)}\nb.png\n")
    with pytest.warns(DarkcliWarning, match="neither the file nor labels are there for 1 of 2"):
        read_dataset("list.txt")


def test_the_folders_above_a_classifiers_project_name_no_class(picture):
    picture("cats/p/dog_1.png")
    write("cats/p/valid.txt", "dog_1.png\n")
    write("cats/p/labels.txt", "cat\ndog\n")
    write("cats/p/pets.data", "valid=valid.txt\nlabels=labels.txt\n")
    assert read_dataset("cats/p/pets.data").splits[0].pictures[0].class_ids.tolist() == [1]
