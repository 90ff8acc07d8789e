"""Which scored pictures were trained on, and how many objects of each class."""

import json
import logging
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import ImageOps
from support.photos import photo

import darkcli as dk
from darkcli.common.wording import in_shell
from darkcli.dataset.reading import dataset_project
from darkcli.errors import InputError
from darkcli.project.data_file import read_data
from darkcli.tools.evaluate.pictures import open_pictures

pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
BOX = "{} 0.5 0.5 0.2 0.2\n"


@pytest.fixture(autouse=True)
def _project(picture):
    """valid/2.bmp is a copy of a training picture. All the files are of one size."""
    for name in ("train/a", "train/b", "valid/1", "valid/2", "valid/3"):
        picture(f"set/{name}.bmp", BOX.format(0) * 2 if "train" in name else BOX.format(1))
    shutil.copy("set/train/b.bmp", "set/valid/2.bmp")
    for split, class_id, count in (("train", 0, 2), ("valid", 1, 1)):
        paths = sorted(Path("set", split).glob("*.bmp"))
        Path(f"set/{split}.txt").write_text("".join(f"{path}\n" for path in paths))
        box = {"category_id": class_id, "bbox": [1, 1, 9, 9]}
        document = {
            "images": [{"id": i, "file_name": f"{split}/{p.name}"} for i, p in enumerate(paths)],
            "annotations": [{"image_id": i, **box} for i in range(len(paths))] * count,
            "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
        }
        Path(f"set/instances_{split}.json").write_text(json.dumps(document))
    Path("set/obj.data").write_text("classes=2\ntrain=set/train.txt\nvalid=set/valid.txt\n")
    Path("set/data.yaml").write_text("train: train\nval: valid\nnames: [cat, dog]\n")


def opened(source, data=None, split=None):
    project = dataset_project(source, None, None, ["cat", "dog"])
    return open_pictures(None, project, split, project.data or data)


@pytest.mark.parametrize(
    "source", ["obj.data", "data.yaml", "", "valid", "valid.txt", "instances_valid.json"]
)
def test_a_copy_is_found_from_any_source(source):
    pictures = opened(f"set/{source}")
    assert pictures.leaked.tolist() == [False, True, False]
    assert pictures.training_counts == [4, 0]


def test_pictures_beside_a_data_file():
    shutil.copytree("set/valid", "photos")
    assert opened("photos", read_data("set/obj.data")).leaked.tolist() == [False, True, False]
    assert not opened("photos").leaked.any()
    assert opened("photos").training_counts is None


@pytest.mark.parametrize("split", [None, "valid"])
def test_a_dataset(split):
    pictures = open_pictures(None, dk.read_dataset("set/data.yaml", split=split), None, None)
    assert (pictures.leaked.tolist(), pictures.training_counts) == ([False, True, False], [4, 0])


def test_the_training_split_itself():
    assert opened("set/obj.data", split="train").leaked.tolist() == [True, True]
    assert opened("set/instances_train.json").leaked.tolist() == [True, True]


def test_a_picture_that_fails_is_left_out():
    pictures = opened("set/obj.data")
    pictures.leave_out({0: InputError("broken")})
    assert pictures.leaked.tolist() == [True, False]


def test_broken_training_labels_do_not_stop_scoring():
    Path("set/train/a.txt").write_text("nonsense\n")
    pictures = opened("set/obj.data")
    assert (pictures.leaked.sum(), pictures.training_counts) == (1, None)


def test_a_near_copy_is_leaked_and_the_note_has_the_cure(caplog):
    caplog.set_level(logging.INFO, "darkcli")
    photo(0).save("set/train/a.bmp")
    ImageOps.mirror(photo(0)).resize((160, 160)).save("set/valid/3.bmp")

    with in_shell():
        assert opened("set/obj.data").leaked.tolist() == [False, True, True]
    assert "`darkcli dataset set/obj.data -o set/obj-clean`" in caplog.text


@pytest.mark.parametrize("source", ["valid", "valid.txt", "instances_valid.json"])
def test_the_cure_for_a_split_that_was_given_alone(darkcli, caplog, source):
    caplog.set_level(logging.INFO, "darkcli")
    with in_shell():
        assert opened(f"set/{source}").leaked.sum() == 1
    *_, output = words = shlex.split(re.findall("`darkcli (dataset .*)`", caplog.text)[0])

    darkcli(*words)

    splits = dk.read_dataset(f"{output}/obj.data").splits
    stems = [[Path(picture.path).stem for picture in split.pictures] for split in splits]
    assert stems == [["a", "b", "2"], ["1", "3"]]
