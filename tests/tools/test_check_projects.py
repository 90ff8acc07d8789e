"""Whole projects: which files go together, and where Darknet would look for their paths."""

import os
import sys
from pathlib import Path

import pytest
from support import ROOT, TINY_CLASSIFIER, TINY_DETECTOR, write_cfg, write_model

import darkcli

TWO = TINY_DETECTOR.replace("[net]", "[net] batch=8 max_batches=100")
ONE = TWO.replace("classes=2", "classes=1").replace("filters=14", "filters=12")

pytestmark = pytest.mark.usefixtures("here")


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_project(top="p", cfg="cfg/my.cfg", data="data", weights="backup/my_last.weights"):
    """Healthy, for a Darknet that is started in `top`."""
    write(f"{top}/{data}/obj.names", "cat\ndog\n")
    write(f"{top}/{data}/train.txt")
    lines = f"classes=2\nnames={data}/obj.names\ntrain={data}/train.txt\nbackup=backup/\n"
    write(f"{top}/{data}/obj.data", lines)
    Path(top, "backup").mkdir()
    write_model("new", TWO)
    for old, new in (("new.cfg", cfg), ("new.weights", weights)):
        write(f"{top}/{new}")
        os.replace(old, f"{top}/{new}")


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def check(*paths, **options):
    """Without the rules about lists and labels, which these projects lack."""
    result = darkcli.check(*paths, select="T,K,S,H,L,I,W,N,D10", **options)
    return result, [(d.code, d.file) for d in result.diagnostics]


def pairs(result):
    return {m.cfg: sorted([*m.data, *m.names, *m.weights]) for m in result.checked if m.cfg}


@pytest.mark.parametrize("weights", ["backup/my_last.weights", "weights/best.weights"])
@pytest.mark.parametrize("data", ["data", "data/custom", "cfg"])
@pytest.mark.parametrize("cfg", ["my.cfg", "cfg/my.cfg", "data/my.cfg"])
def test_the_usual_layouts_are_paired_and_quiet(cfg, data, weights):
    write_project("p", cfg, data, weights)

    result, found = check("p")

    assert found == []
    assert result.to_dict()["checked"] == [
        {
            "cfg": f"p/{cfg}",
            "weights": [f"p/{weights}"],
            "names": [f"p/{data}/obj.names"],
            "data": [f"p/{data}/obj.data"],
            "working_directory": "p",
            "pictures": 0,
        }
    ]


@pytest.mark.parametrize("current", [".", "p", "p/data", "p/backup"])
def test_a_healthy_project_is_quiet_from_anywhere(monkeypatch, current):
    write_project()
    files = [os.path.relpath(path, current) for path in ("p/cfg/my.cfg", "p/data/obj.data")]
    monkeypatch.chdir(current)

    assert check(*files)[1] == []


def test_the_example_is_quiet_though_its_run_has_finished():
    folder = ROOT / "examples" / "shapes"

    assert darkcli.check(folder).passed(strict=True)
    assert not darkcli.check(folder, folder / "backup/shapes_final.weights").passed(strict=True)


def test_projects_side_by_side_keep_their_own_files():
    write_project("a")
    write_project("b")
    write_project("c", cfg="cfg/other.txt")

    result, _ = check(".")

    own = ["backup/my_last.weights", "data/obj.data", "data/obj.names"]
    assert pairs(result) == {f"{p}/cfg/my.cfg": [f"{p}/{f}" for f in own] for p in "ab"}
    assert result.unpaired == ["c/backup/my_last.weights", "c/data/obj.data"]


@pytest.mark.parametrize("data", ["obj.data", "my.data"])
def test_spare_names_are_not_held_against_a_cfg_that_has_its_own(data):
    write_project()
    os.rename("p/data/obj.data", f"p/data/{data}")
    write("p/data/coco.names", "a\nb\nc\n")

    result, found = check("p")

    assert (found, result.unpaired) == ([], ["p/data/coco.names"])


def test_among_several_cfgs_the_contents_decide():
    write_project(weights="best.weights")
    write_cfg("p/cfg/other.cfg", ONE)
    write("p/data/one.names", "owl\n")
    write("p/data/three.names", "a\nb\nc\n")

    result, found = check("p")

    assert found == []
    assert pairs(result) == {
        "p/cfg/my.cfg": ["p/best.weights", "p/data/obj.data", "p/data/obj.names"],
        "p/cfg/other.cfg": ["p/data/one.names"],
    }
    assert result.unpaired == ["p/data/three.names"]


def test_weights_to_start_from_are_not_blamed_for_being_another_networks():
    write_project()
    write_model("p/coco", ONE)
    os.remove("p/coco.cfg")
    Path("p/coco.conv.1").write_bytes(Path("p/coco.weights").read_bytes()[: 20 + 4 * (32 + 216)])

    result, found = check("p")

    assert found == [("W102", "p/coco.conv.1")]
    assert result.unpaired == ["p/coco.weights"]


def test_the_only_weights_are_the_only_cfgs_even_if_cut():
    write_project(weights="model.weights")
    os.truncate("p/model.weights", 500)

    assert check("p")[1] == [("W101", "p/model.weights")]


def test_a_folder_of_checkpoints_goes_with_the_given_cfg():
    write_project()
    os.truncate("p/backup/my_last.weights", 500)

    assert check("p/cfg/my.cfg", "p/backup")[1] == [("W101", "p/backup/my_last.weights")]


def test_what_was_paired_left_over_and_skipped_is_said(darkcli):
    write_project()
    write("p/iris.data", "5.1,3.5,setosa\n")
    write("p/iris.names", "Title\n\nIris\n")
    write("p/old.names", "owl\n")

    assert darkcli("check", "p", "--select", "W,N").stdout.splitlines() == [
        "checked cfg/my.cfg with data/obj.data, data/obj.names and backup/my_last.weights in p",
        "checked p/old.names alone, since no cfg goes with it",
        "skipped p/iris.data and p/iris.names: not Darknet's",
        "no faults found in 1 cfg, 1 .data file, 2 names files and 1 weights file, "
        "by the chosen rules",
    ]


def test_work_grows_as_the_number_of_files_does():
    def calls_to_check(count):
        for n in range(count):
            write(f"{count}/backup/m{n}_last.weights")
            write(f"{count}/backup/m0_{n}.weights")
            write(f"{count}/backup/x{n}.weights")
            write(f"{count}/x{n}.data", "classes=2\n")
            write_cfg(f"{count}/m{n}.cfg", TWO)
        calls = []
        sys.setprofile(lambda *_: calls.append(None))
        try:
            darkcli.check(str(count))
        finally:
            sys.setprofile(None)
        return len(calls)

    calls_to_check(1)  # imports the rules
    assert calls_to_check(60) < 4.2 * calls_to_check(15)


@pytest.mark.parametrize(
    "stale",
    [
        "/content/darknet/data/train.txt",
        "train.txt",
        "data\\train.txt",
        "C:\\Users\\me\\darknet\\data\\train.txt",
        "~/darknet/data/train.txt",
        "../../old/data/train.txt",
    ],
)
def test_a_stale_path_is_reported_with_one_that_works(stale):
    write_project()
    edit("p/data/obj.data", "data/train.txt", stale)

    (found,) = check("p")[0].diagnostics

    assert (found.code, found.line, found.severity) == ("D102", 3, "warning")
    assert found.hint == "write train=data/train.txt, which works from p"


def test_a_project_from_another_machine_is_placed_by_the_ends_of_its_paths():
    write_project()
    edit("p/data/obj.data", "=data/", "=/content/darknet/data/")
    edit("p/data/obj.data", "=backup/", "=/mydrive/backup/")

    assert [d.hint for d in check("p")[0].diagnostics] == [
        f"write {line}, which works from p"
        for line in ("names=data/obj.names", "train=data/train.txt", "backup=backup")
    ]


def test_names_behind_a_stale_path_are_an_error_and_are_still_read():
    write_project()
    edit("p/data/obj.data", "names=", "names=/content/")
    edit("p/data/obj.names", "dog", "cat")

    result, found = check("p")

    assert found == [("D102", "p/data/obj.data"), ("N103", "p/data/obj.names")]
    assert not result.passed()


@pytest.mark.parametrize(("old", "new"), [("backup/", "data/train.txt"), ("/train.txt", "")])
def test_a_file_for_a_folder_and_the_reverse(old, new):
    write_project()
    edit("p/data/obj.data", old, new)

    (found,) = check("p")[0].diagnostics

    assert "where Darknet needs" in found.message


def test_a_tree_is_not_searched_for_either():
    write("p/a.tree", "a -1\nb 0\n")
    layers = "[connected] output=2 [softmax] tree=data/a.tree"
    write_cfg("p/a.cfg", f"[net] width=4 height=4 channels=3 {layers}")

    (found,) = darkcli.check("p", select="S").diagnostics

    assert (found.code, found.hint) == ("S010", "write tree=p/a.tree")


@pytest.mark.parametrize(
    ("cfg", "codes"),
    [
        (ONE, ["H011", "H011"]),
        (TWO.replace("classes=2", "classes=80"), ["H001", "H001"]),
        (TWO.replace("classes=2", "classes=1", 1).replace("=14", "=12", 1), ["H002"]),
        (TINY_CLASSIFIER, ["H011"]),
    ],
)
def test_the_cfg_is_blamed_when_data_and_names_agree(cfg, codes):
    write_project()
    write_cfg("p/cfg/my.cfg", cfg)

    result, found = check("p/cfg/my.cfg", "p/data/obj.data")

    assert found == [(code, "p/cfg/my.cfg") for code in codes]
    assert not any(d.source == "classes=2" for d in result.diagnostics)


@pytest.mark.parametrize(
    ("names", "net", "count"),
    [
        ("turn left\nturn right\n", "", 1),
        ("turn left\nturn right\n", "flip=0", 0),
        ("left luggage\nright whale\n", "", 0),
        ("l_eye\nr_eye\n", "", 1),
        ("hand (R)\nhand (L)\n", "", 1),
        ("eyeL\neyeR\n", "", 1),
        ("LHand\nRHand\n", "", 1),
        ("lock\nrock\n", "", 0),
        ("LOCK\nROCK\n", "", 0),
        ("L\nR\n", "", 0),
    ],
)
def test_left_and_right(names, net, count):
    write("a.names", names)
    write_cfg("a.cfg", TWO.replace("[net]", f"[net] {net}"))

    assert check("a.cfg", "a.names")[1] == [("I005", "a.cfg")] * count


def test_the_letters_of_an_alphabet_are_not_left_and_right():
    write("a.names", "sign_K\nsign_L\nsign_R\n")
    write_cfg("a.cfg", TWO.replace("classes=2", "classes=3"))

    assert ("I005", "a.cfg") not in check("a.cfg", "a.names")[1]


@pytest.mark.parametrize("given", [["p"], ["p/cfg", "p/data", "p/backup"]])
def test_cfgs_that_all_differ_from_the_only_data_file_are_all_blamed(given):
    write_project()
    os.remove("p/backup/my_last.weights")
    write("p/backup/notes.names", "a\nb\nc\n")
    for name in ("my", "test"):
        write_cfg(f"p/cfg/{name}.cfg", ONE)

    assert set(check(*given)[1]) == {("H011", "p/cfg/my.cfg"), ("H011", "p/cfg/test.cfg")}


def test_a_data_file_that_suits_none_of_several_different_cfgs_is_warned_of():
    write_project()
    write_cfg("p/cfg/my.cfg", ONE)
    write_cfg("p/cfg/other.cfg", TINY_CLASSIFIER)

    with pytest.warns(darkcli.DarkcliWarning, match="no cfg has as many classes as p/data/obj"):
        assert check("p")[0].unpaired == ["p/data/obj.data"]


def test_given_files_that_are_named_like_no_cfg_are_paired_by_their_contents():
    write_project(weights="best.weights")
    write_cfg("p/cfg/other.cfg", ONE)

    result, _ = check("p/cfg/other.cfg", "p/cfg/my.cfg", "p/data/obj.data", "p/best.weights")

    own = ["p/best.weights", "p/data/obj.data", "p/data/obj.names"]
    assert pairs(result) == {"p/cfg/my.cfg": own, "p/cfg/other.cfg": []}


def test_classifiers_may_share_one_long_list_of_names_as_darknets_own_do():
    for count in (2, 5):
        layers = f"[connected] output={count} [softmax]"
        write_cfg(f"net{count}.cfg", f"[net] width=4 height=4 channels=3 {layers}")
    write("short.list", "cat\ndog\nleft-hander\nright-hander\ncat\n")
    write("small.data", "classes=2\nnames=short.list\nlabels=gone.list\n")

    result, _ = check(".")

    assert pairs(result) == {"net2.cfg": ["short.list", "small.data"], "net5.cfg": []}
    found = [(d.code, d.severity) for d in result.diagnostics if d.code[0] != "K"]
    assert found == [("D102", "warning"), ("N101", "note")]


def test_a_detector_may_not_have_spare_names():
    write_project()
    edit("p/data/obj.names", "dog", "dog\nowl")

    assert [(d.code, d.severity) for d in check("p")[0].diagnostics] == [("N101", "error")]


def test_hundreds_of_repeated_names_make_ten_findings():
    write("a.names", "cat\n" * 301)

    found = check("a.names")[0].diagnostics

    assert [d.line for d in found] == list(range(2, 12))
    assert found[-1].message.endswith("there are 290 more below")


@pytest.mark.parametrize(("iterations", "codes"), [(100, []), (104, []), (400, ["W106"])])
def test_a_folders_checkpoint_is_reported_once_it_is_past_max_batches(here, iterations, codes):
    write_model("m", TINY_DETECTOR.replace("[net]", "[net] batch=8 max_batches=100"))
    weights = Path("m.weights").rename("m_last.weights")
    data = weights.read_bytes()
    weights.write_bytes(data[:12] + (8 * iterations).to_bytes(8, "little") + data[20:])

    assert [d.code for d in darkcli.check(".").diagnostics] == codes


def test_a_data_file_is_checked_with_its_projects_only_cfg(here):
    for folder in ("cfg", "data"):
        Path(folder).mkdir()
    write_model("cfg/a", TINY_DETECTOR)
    Path("data/obj.data").write_text("classes=2\n")

    assert darkcli.check("data/obj.data").checked[0].cfg == "cfg/a.cfg"
    assert darkcli.check("data/obj.data", fix=True).checked[0].cfg is None
    write_model("cfg/b", TINY_DETECTOR)
    assert darkcli.check("data/obj.data").checked[0].cfg is None
