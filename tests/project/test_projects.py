"""From paths or a folder to a project, and the paths in its .data file."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import SHAPES, TINY_CLASSIFIER, write_model

import darkcli as library
from darkcli.errors import DarkcliError
from darkcli.project.data_file import read_data
from darkcli.project.kinds import file_type
from darkcli.project.record import find_project

NAMES = tuple((SHAPES / "shapes.names").read_text().split())
SPLITS = [(name, len((SHAPES / f"{name}.txt").read_text().split())) for name in ("train", "valid")]


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def counts(dataset):
    return [(split.name, len(split.pictures)) for split in dataset.splits]


@pytest.fixture
def shapes(here):
    return shutil.copytree(SHAPES, Path("shapes"))


@pytest.mark.parametrize(
    "name, kind",
    [
        ("a.CFG", "cfg"),
        ("yolov4.conv.137", "weights"),
        ("a.cfg/b", "unknown"),
        ("data.yml", "yaml"),
        ("a.b.JPG", "picture"),
        ("a.onnx", "exported"),
        ("cfg", "unknown"),
    ],
)
def test_a_path_is_judged_by_its_ending(name, kind):
    assert file_type(name) == kind


@pytest.fixture
def elsewhere(shapes, monkeypatch):
    """A working directory with another shapes.names."""
    write("shapes/other/shapes.names", "aardvark\nbadger\ncoyote\n")
    monkeypatch.chdir("shapes/other")


@pytest.mark.parametrize(
    "line, written",
    [
        ("detect WEIGHTS PICTURE", None),
        ("backward WEIGHTS PICTURE", None),
        ("eval WEIGHTS --jobs 1", None),
        ("dataset", None),
        ("dataset ../shapes.cfg -o out", "out/obj.names"),
        ("retarget WEIGHTS --set net.batch=2 -o out", "out/shapes.names"),
        ("report WEIGHTS -o out.html", "out.html"),
        ("export WEIGHTS -o out.onnx", "out.onnx"),
    ],
)
def test_the_names_are_the_data_files_from_any_folder(darkcli, elsewhere, line, written):
    labels = max(Path("../valid").glob("*.txt"), key=lambda path: len(path.read_text()))
    picture = str(min(labels.parent.glob(f"{labels.stem}.[jp]*g")))
    line = line.replace("WEIGHTS", "../backup/shapes_final.weights").replace("PICTURE", picture)
    result = darkcli(*line.split(), "../shapes.data")
    shown = Path(written).read_bytes().decode("latin-1") if written else result.stdout
    assert any(name in shown for name in NAMES)
    assert not re.search("aardvark|badger|coyote", shown + result.stderr)


def test_so_are_a_classifiers(darkcli, elsewhere):
    write_model("../sorter", TINY_CLASSIFIER + "[connected] output=3 [softmax]")
    shown = darkcli("classify", "../sorter.cfg", "../shapes.data", min(Path("../valid").glob("*g")))
    assert NAMES[1] in shown.stdout and "badger" not in shown.stdout


@pytest.mark.parametrize("written", ["obj.names", "/content/data/obj.names", "D:\\data\\obj.names"])
def test_another_project_in_the_working_directory_lends_nothing(here, monkeypatch, written):
    write("mine/obj.data", f"names={written}\nlabels=keys.txt\nbackup=backup\n")
    for path in ("mine", "other", "other/data"):
        write(f"{path}/obj.names", path)
        write(f"{path}/keys.txt", path)
    os.mkdir("other/backup")
    monkeypatch.chdir("other")
    data = read_data("../mine/obj.data")
    assert data.names_path().read_text() == "mine"
    assert data.locate(data.entries["labels"]).read_text() == "mine"


def test_lost_names_are_not_replaced_by_those_of_the_working_directory(shapes, monkeypatch):
    os.remove("shapes/shapes.names")
    write("other/shapes.names", "cat\ndog\nbird\n")
    monkeypatch.chdir("other")
    with pytest.raises(DarkcliError, match=r"names=shapes\.names is not in"):
        library.read_dataset("../shapes/shapes.data")
    assert library.read_dataset("../shapes/shapes.data", names=NAMES).names == NAMES


def test_names_that_could_be_either_of_two_are_refused(here, monkeypatch):
    write("mine/obj.data", "names=data/obj.names\n")
    write("mine/obj.names", "disc\n")
    write("other/data/obj.names", "cat\n")
    monkeypatch.chdir("other")
    with pytest.raises(DarkcliError, match=r"could be data.obj\.names or \.\..mine.obj\.names"):
        read_data("../mine/obj.data").names_path()


def test_files_come_in_any_order(shapes):
    files = ["shapes/shapes.cfg", "shapes/shapes.data", "shapes/x.weights"]
    for paths in (files, files[::-1]):
        project = find_project(*paths)
        assert [project.cfg(), project.source, *project.checkpoints] == files
        assert project.names.names == NAMES


def test_a_folder_stands_for_what_check_finds_in_it(shapes):
    project, (checked,) = find_project("shapes"), library.check("shapes", select="D").checked
    assert (project.cfg(), [project.source]) == (checked.cfg, checked.data)
    assert list(project.checkpoints) == checked.weights != []
    own = {"shapes.cfg", "shapes.data", "shapes.names", "train.txt", "valid.txt"}
    assert own <= {Path(path).name for path in project.paths()}


def test_dataset_and_anchors_take_a_folder_in_darknets_layout(darkcli, shapes):
    for name, folder in (("shapes.cfg", "cfg"), ("shapes.data", "data")):
        os.renames(f"shapes/{name}", f"shapes/{folder}/{name}")
    for command in ("dataset", "anchors"):
        named = darkcli(command, "shapes/data/shapes.data", "shapes/cfg/shapes.cfg", "--json")
        assert darkcli(command, "shapes", "--json").stdout == named.stdout


def test_several_projects_are_named_and_a_cfg_chooses(darkcli, shapes):
    shutil.copytree(shapes, "second")
    error = darkcli("dataset", ".", status=2).stderr
    assert "second/shapes.data" in error and "shapes/shapes.data" in error
    assert find_project(".", "second/shapes.cfg").source == "second/shapes.data"


def test_several_cfgs_stop_only_what_needs_one(darkcli, shapes):
    os.rename("shapes/shapes.data", "shapes/obj.data")
    shutil.copy("shapes/shapes.cfg", "shapes/wide.cfg")
    assert "shapes/wide.cfg" in darkcli("anchors", "shapes", status=2).stderr
    assert json.loads(darkcli("dataset", "shapes", "--json").stdout)["cfg"] is None


def test_a_cfg_that_does_not_fit_is_passed_over_by_dataset(darkcli, shapes):
    write("shapes/shapes.cfg", "[net]\n[convolutional]\nfilters=x\n")
    assert json.loads(darkcli("dataset", "shapes", "--json").stdout)["cfg"] is None


def test_a_project_among_labelled_pictures_does_not_hide_them(shapes):
    os.mkdir("photos")
    for path in sorted(Path("shapes/train").iterdir())[:2]:  # a picture and its labels
        shutil.copy(path, "photos")
    shutil.move(shapes, "photos/trained")
    assert find_project("photos").source == "photos"


def test_a_data_file_whose_lists_are_lost_leaves_a_folder_of_pictures(shapes):
    assert counts(library.read_dataset("shapes")) == SPLITS
    os.remove("shapes/train.txt")
    os.remove("shapes/valid.txt")
    assert counts(library.read_dataset("shapes")) == SPLITS
