"""What retarget writes must work in Darknet: in each fork, from a backbone, with a .data file."""

import json
import struct
from pathlib import Path

import pytest
from support import TINY_DETECTOR, write_cfg, write_model

import darkcli as library

SCHEDULED = TINY_DETECTOR.replace(
    "[net]", "[net] batch=64 adam=1 B1=.9 max_batches=900 policy=steps steps=10,700 scales=10,.1"
)


def loads_everywhere(darkcli, *files):
    for fork in ("alexeyab", "pjreddie", "hank-ai"):
        darkcli("check", *files, "--target", fork)


@pytest.mark.parametrize(
    "setting, line",
    [
        ("net.learning_rate=1e-4", "learning_rate=0.0001"),
        ("net.batch=+32", "batch=32"),
        ("net.scales=1E+1, 1e-1", "scales=10, 0.1"),
        ("net.policy=poly", "policy=poly"),
        ("net.policy=", "max_batches=900"),
        ("net.adam=0", "adam=0"),
    ],
)
def test_an_edit_loads_in_every_fork(darkcli, setting, line):
    loads_everywhere(darkcli, write_cfg("m.cfg", SCHEDULED))

    darkcli("retarget", "m.cfg", "--set", setting, "-o", "new")

    assert line in Path("new/m.cfg").read_text().splitlines()
    loads_everywhere(darkcli, "new/m.cfg")


def test_numbers_from_python_and_from_the_recipe_have_no_exponent(here):
    write_cfg("m.cfg", SCHEDULED.replace("10,700 scales=10", "5,10,700 scales=.00001,100000"))

    library.retarget("m.cfg", "new", classes=3, set={"net.decay": 1e-05})

    lines = Path("new/m.cfg").read_text().splitlines()
    assert {"decay=0.00001", "scales=.00001,100000,.1,.1"} <= {*lines}


def test_a_bare_key_does_not_become_a_repeat(darkcli):
    write_cfg("m.cfg", SCHEDULED.replace("batch=64", "batch batch=64"))
    darkcli("retarget", "m.cfg", "--set", "net.batch=8", "-o", "new")
    loads_everywhere(darkcli, "new/m.cfg")


def test_a_number_beyond_a_float_is_refused(darkcli):
    write_cfg("m.cfg", SCHEDULED)
    result = darkcli("retarget", "m.cfg", "--set", "net.decay=1e39", "-o", "new", status=2)
    assert "float32" in result.stderr


def test_an_edit_that_one_fork_refuses_names_it(darkcli):
    write_cfg("m.cfg", SCHEDULED)
    result = darkcli("retarget", "m.cfg", "--size", "48", "-o", "new")
    assert "the hank-ai fork loads the old cfg, but not the new" in result.stderr


def test_classes_are_not_counted_in_the_wrong_dialect(darkcli):
    write_cfg("m.cfg", SCHEDULED.replace("mask=2,3", "mask=2,3,"))
    command = ["retarget", "m.cfg", "--classes", 5, "-o", "new"]

    assert "--dialect hank-ai" in darkcli(*command, status=2).stderr
    darkcli(*command, "--dialect", "hank-ai")

    assert Path("new/m.cfg").read_text().count("filters=20") == 2


@pytest.mark.parametrize("more", [[], ["--to", "a,b,c"]])
def test_a_backbone_is_completed(darkcli, detector, more):
    floats = Path("tiny.weights").read_bytes()[20:][: 4 * (4 * 8 + 8 * 27)]
    Path("tiny.conv.1").write_bytes(struct.pack("<iiiQ", 0, 2, 5, 640) + floats)

    darkcli("retarget", detector, "tiny.conv.1", "--complete", *more, "-o", "new")

    data = Path("new/tiny.weights").read_bytes()
    assert data.startswith(struct.pack("<iiiQ", 0, 2, 5, 0) + floats)
    assert len(data) == library.read_network("new/tiny.cfg").weights_bytes
    added = library.read_weights("new/tiny.cfg")[1]
    assert 0 < abs(added["weights"]).max() <= (2 / 72) ** 0.5
    assert not added["biases"].any() and (added["scales"] == 1).all()


def test_completing_needs_weights_and_keeps_whole_ones(darkcli, detector):
    refused = darkcli("retarget", detector, "--complete", "--no-weights", "-o", "new", status=2)
    assert "needs weights" in refused.stderr
    assert "complete already" in darkcli("retarget", detector, "--complete", "-o", "new").stderr
    assert Path("new/tiny.weights").read_bytes() == Path("tiny.weights").read_bytes()


@pytest.mark.parametrize(
    "to, names",
    [("dog, fire truck,St. Bernard", ["dog", "fire truck", "St. Bernard"]), ("hat", ["hat"])],
)
def test_new_names_may_be_listed(darkcli, detector, to, names):
    darkcli("retarget", detector, "--to", to, "-o", "new")
    assert Path("new/tiny.names").read_text().splitlines() == names


@pytest.mark.parametrize("to", ["a,,b", "a,b,a", "missing.names", "data/missing", ","])
def test_a_wrong_list_of_names_is_refused(darkcli, detector, to):
    said = darkcli("retarget", detector, "--to", to, "-o", "new", status=2).stderr
    assert "--to" in said or to in said
    assert not Path("new").exists()


@pytest.fixture
def project(here):
    """A model in the folder old, whose .data file has paths that lead from there."""
    Path("old/backup").mkdir(parents=True)
    write_model("old/m", TINY_DETECTOR)
    Path("old/obj.names").write_text("cat\ndog\n")
    Path("old/train.txt").touch()
    text = "# pets\r\nclasses = 2\r\ntrain=train.txt\r\nnames = obj.names\r\nbackup = backup/\r\n"
    Path("old/obj.data").write_bytes(text.encode("utf-8-sig"))
    return ["retarget", "old/m.cfg", "old/obj.data", "--to", "cat,dog,hen", "--json"]


@pytest.mark.parametrize("stem, backup", [("m", "new/backup"), ("other", "old/backup")])
def test_a_data_file_is_written_anew(darkcli, project, stem, backup):
    before = Path("old/obj.data").read_bytes()

    result = json.loads(darkcli(*project, "--name", stem, "-o", "new").stdout)

    expected = f"classes = 3\ntrain=old/train.txt\nnames = new/{stem}.names\nbackup = {backup}\n"
    assert Path(result["written"]["data"]) == Path(f"new/{stem}.data")
    assert Path(f"new/{stem}.data").read_bytes() == f"# pets\n{expected}".encode()
    assert Path(backup).is_dir() and Path("old/obj.data").read_bytes() == before


@pytest.mark.parametrize(
    ("classes", "train"),
    [
        ("--to CAT,dog,hen", "old/train.txt"),
        ("--keep cat,dog", "old/train.txt"),
        ("--classes 3", "old/train.txt"),
        ("--keep dog,cat", "new/m_train.txt"),
        ("--keep cat", "new/m_train.txt"),
        ("--to cat,fox,dog", "new/m_train.txt"),
        ("--to cat,fox", "new/m_train.txt"),
        ("--classes 1", "new/m_train.txt"),
    ],
)
def test_lists_stay_only_if_their_labels_mean_the_same(darkcli, project, classes, train):
    darkcli(*project[:3], *classes.split(), "-o", "new")
    assert f"train={train}" in Path("new/m.data").read_text().splitlines()


def test_a_data_file_is_never_rewritten_in_place(darkcli, project):
    Path("old/obj.data").rename("old/next.data")
    project[2] = "old/next.data"
    assert "also an input" in darkcli(*project, "--name", "next", "-o", "old", status=2).stderr


def test_paths_that_will_not_work_are_named(darkcli, project):
    Path("old/train.txt").unlink()
    said = darkcli(*project, "-o", "my model").stderr
    assert "nothing is found at train" in said and "deletes the blanks" in said


def test_the_library_takes_the_data_file_of_the_model(project):
    model = library.load("old/m.cfg", names="old/obj.data")
    assert (
        "classes = 1" in Path(library.retarget(model, "new", keep="dog").written.data).read_text()
    )


def test_a_path_from_another_machine_is_found_again(darkcli, project):
    Path("old/lists").mkdir()
    Path("old/lists/valid.txt").touch()
    Path("old/obj.data").write_text("names=obj.names\nvalid=/content/darknet/lists/valid.txt\n")

    darkcli(*project, "-o", "new")

    expected = "names=new/m.names\nvalid=old/lists/valid.txt\nclasses = 3\n"
    assert Path("new/m.data").read_text() == expected


def test_lists_that_count_from_another_folder_are_written_anew(darkcli, project, monkeypatch):
    Path("old/pictures").mkdir()
    Path("old/pictures/1.png").touch()
    Path("old/train.txt").write_text("pictures/1.png\n")

    darkcli(*project, "-o", "new")
    assert "train=new/m.train.txt" in Path("new/m.data").read_text().splitlines()
    assert Path("new/m.train.txt").read_text() == "old/pictures/1.png\n"

    monkeypatch.chdir("old")
    darkcli("retarget", "m.cfg", "obj.data", "--to", "cat,dog,hen", "-o", "next")
    assert "train=train.txt" in Path("next/m.data").read_text().splitlines()


def test_a_classifiers_paths_gain_no_class_name(darkcli):
    Path("cats").mkdir()
    write_cfg("cats/m.cfg", "[net] width=8 height=8 channels=3 [connected] output=2 [softmax]")
    Path("cats/m.labels").write_text("cat\ndog\n")
    Path("cats/m.data").write_text("classes=2\nlabels=m.labels\ntrain=train.txt\n")
    Path("cats/train.txt").write_text("dog.png\n")
    Path("cats/dog.png").touch()

    words = ["retarget", "cats/m.cfg", "cats/m.data", "--set", "net.batch=8", "-o", "new"]
    assert "run this in cats" in darkcli(*words, status=2).stderr
    assert not Path("new").exists()
