"""`check` in the lists, pictures and labels that a .data file leads to."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import SHAPES
from support.label_examples import (
    BOM,
    BOTH_CLASSES,
    GOOD,
    LABEL_EXAMPLES,
    as_classifier,
    edit,
    picture,
    rename,
    turned_picture,
    write,
    write_labelled_project,
)
from support.photos import photo

import darkcli
from darkcli.common.progress import watched_by
from darkcli.tools.check.labelled import list_file, survey
from darkcli.tools.check.records import Place

TARGETS = ["alexeyab", "pjreddie", "hank-ai"]


@pytest.fixture
def files(here):
    return write_labelled_project()


def found(*files, **options):
    return darkcli.check(*files, **{"select": "P,A,C", **options}).diagnostics


def codes(*files, **options):
    return [d.code for d in found(*files, **options)]


def counted(monkeypatch, module, name):
    """The first argument of each later call."""
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda first: calls.append(first) or real(first))
    return calls


@pytest.mark.parametrize("example", LABEL_EXAMPLES, ids=lambda example: example.code)
def test_a_spoilt_project_gets_the_one_finding(files, example):
    assert found(*files, target=example.target) == []
    example.spoil()

    every = found(*files, target=example.target)

    (only,) = [d for d in every if d.code == example.code]
    assert str(Place(Path(only.file).as_posix(), only.line)) == example.place
    assert example.says in only.message
    assert only.hint
    assert {d.code for d in every} - {example.code} <= {"C103", "A101"}


@pytest.mark.parametrize("target", TARGETS)
def test_the_example_project_is_healthy(target):
    result = darkcli.check(SHAPES / "shapes.cfg", SHAPES / "shapes.data", target=target)

    assert [d for d in result.diagnostics if d.code[0] in "PAC"] == []
    assert result.checked[0].pictures == 160


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\r\n \n",
        BOM,
        BOM + "\r\n",
        "".encode("utf-16"),
        BOTH_CLASSES.replace(" ", "\t").replace("\n", " \r\n\r\n"),
        BOTH_CLASSES.replace("\n", "\r"),
        BOTH_CLASSES.replace("\n", " "),
        BOTH_CLASSES.replace(" ", "\n"),
        BOTH_CLASSES.strip() + "\x1a",
        "+01 5e-1 .5 1 1.\n",
        "0 0.095 0.5 0.2 0.2\n",  # a pixel over the edge, as Darknet's script for VOC writes
        GOOD + GOOD.replace("0 ", "1 ", 1),  # one object of two classes
    ],
)
def test_what_darknet_reads_as_meant_is_healthy(files, text):
    write("train/1.txt", text)

    assert found(*files) == []


def test_only_pjreddie_minds_crlf_and_only_alexeyab_skips_empty_lines(files):
    edit("train.txt", "\n", "\r\n\r\n")

    assert [codes(*files, target=target) for target in TARGETS] == [[], ["P102", "P103"], ["P103"]]


def test_each_fork_looks_for_labels_in_its_own_place(files):
    rename("train/1.png", "images/1.png")
    os.renames("train/1.txt", "labels/1.txt")

    assert [codes(*files, target=target) for target in TARGETS] == [["P206"], [], ["P206"]]
    assert "inspect_dataset('m.data', output='m-clean')" in found(*files)[0].hint


def test_limits_of_training_do_not_apply_to_validation(files):
    write("valid/1.txt", "".join(f"0 {0.2 + n / 1000} 0.5 0.0001 0.1\n" for n in range(300)))

    assert found(*files) == []


def test_a_letterbox_makes_boxes_smaller(files):
    side = darkcli.read_network("m.cfg").input_shape.h
    write("train/1.txt", f"0 0.5 0.5 0.5 {1.2 / side}\n")
    write("train/1.png", picture(50, size=(400, 100)))
    assert found(*files) == []

    edit("m.cfg", "[net]", "[net]\nletter_box=1")

    assert codes(*files) == ["A106"]


def test_max_is_the_cfgs_and_the_fullest_file_is_shown(files):
    for name, count in (("0", 5), ("1", 9), ("2", 4)):
        write(
            f"train/{name}.txt", "".join(f"{n % 2} 0.{n + 11} 0.5 0.2 0.2\n" for n in range(count))
        )
    edit("m.cfg", "[yolo]", "[yolo]\nmax=4")

    (only,) = found(*files)

    assert (Path(only.file).name, only.line, only.count) == ("1.txt", 5, 2)
    assert "lose 6 boxes" in only.message
    Path("m.cfg").unlink()
    assert found("m.data") == []


def test_a_fault_in_many_files_is_one_finding(here, darkcli, monkeypatch):
    monkeypatch.setattr(survey, "MAX_PLACES", 10)
    files = write_labelled_project(train=30)
    for path in Path("train").glob("*.txt"):
        write(path, BOM + BOTH_CLASSES)

    (only,) = json.loads(darkcli("check", *files, "--json").stdout)["diagnostics"]
    text = " ".join(darkcli("check", *files).stdout.split())
    (annotation,) = darkcli("check", *files, "--format", "github").stdout.splitlines()

    assert "30 files have this fault, and lose 60 boxes" in only["message"]
    assert (only["count"], len(only["others"])) == (30, 9)
    assert only["others"][0] == {"file": os.path.join("train", "1.txt"), "line": 1}
    assert "3.txt:1 and 26 more" in text
    assert "`darkcli dataset m.data -o m-clean`" in text
    assert "0.txt,line=1,title=A001" in annotation and "and 26 more" in annotation


def test_every_kind_of_oddity_in_a_file_is_told_and_the_loss_only_once(files):
    write("train/1.txt", f"{GOOD}1,.5,.5,.2,.2\n1,.4,.5,.2,.2\ndog .5 .5 .2 .2\n")

    commas, name = found(*files, select="A")

    assert (commas.line, name.line) == (2, 4)
    assert "loses 3 of the file's 4 boxes" in commas.message
    assert "loses" not in name.message


def test_text_after_the_last_box_is_only_a_note(files):
    write("train/1.txt", BOTH_CLASSES + "# done\n")

    assert [d.severity for d in found(*files)] == ["note"]


def test_a_classifier_has_names_in_its_paths_and_no_label_files(files):
    as_classifier()
    for number, name in enumerate(["cat", "dog", "dog"]):
        rename(f"train/{number}.png", f"{name}/{number}.Png")
    edit("m.data", "valid=valid.txt\n", "")
    assert found(*files) == found("m.data") == []

    rename("dog/2.Png", "dog/bobcat.png")

    (only,) = found(*files)
    assert (only.code, only.line) == ("P207", 3)
    assert '"cat" and "dog"' in only.message


def test_a_picture_is_trained_as_every_class_of_the_name_in_its_path(files):
    as_classifier()
    write("m.names", "cat\ncat\n")
    for number in range(3):
        rename(f"train/{number}.png", f"cat/{number}.png")
    edit("m.data", "valid=valid.txt\n", "")

    (only,) = [diagnostic for diagnostic in found(*files) if diagnostic.code == "P207"]

    assert '2 class names, "cat" and "cat"' in only.message


def test_paths_count_from_where_darknet_is_started(files, here, monkeypatch):
    write("train/1.txt", "7 .5 .5 .1 .1")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")

    (only,) = found("../m.cfg", "../m.data")

    assert Path(only.file) == Path("../train/1.txt")


def test_with_absolute_paths_in_the_data_file_the_list_shows_the_folder(files, monkeypatch):
    write("far/m.data", f"classes=2\nnames={Path.cwd()}/m.names\ntrain={Path.cwd()}/train.txt\n")
    monkeypatch.chdir("far")

    assert found("m.data") == []


def test_what_follows_a_jpegs_end_is_no_damage_and_a_thumbnails_end_is_no_end(files):
    jpeg = picture(7, "JPEG")
    write("train/1.png", jpeg + bytes(3 * 2**20))
    assert found(*files) == []

    write("train/1.png", jpeg[:2] + b"\xff\xe5\x00\x04\xff\xd9" + jpeg[2:-30])

    assert codes(*files) == ["P202"]


def test_pictures_that_differ_only_at_the_start_are_not_identical(files):
    bitmap = picture(7, "BMP")
    write("train/1.png", bitmap)
    write("valid/0.png", bitmap[:100] + b"\xff" + bitmap[101:])
    assert found(*files) == []

    write("valid/1.png", bitmap)

    assert [(d.code, d.line) for d in found(*files)] == [("C001", 2)]


def test_a_near_copy_is_a_leak_that_its_command_cures(files):
    for seed, path in enumerate([*sorted(Path("train").glob("*.png")), "valid/0.png"]):
        photo(seed).save(path)
    photo(1).resize((160, 160)).save("valid/1.png")

    (leak,) = found(*files)

    assert leak.message.startswith("valid/1.png is a near-copy of train/1.png on line 2")
    assert leak.command == "darkcli dataset m.data --resplit --valid 0.2 -o m-clean"
    darkcli.inspect_dataset("m.data", resplit=True, valid=0.2, output="clean")
    assert codes("m.cfg", "clean/obj.data") == []


def test_variants_within_the_training_list_are_healthy(files):
    photo(0).save("train/0.png")
    photo(0).resize((160, 160)).save("train/1.png")

    assert found(*files) == []


def test_identical_files_are_noted_without_a_valid_list(files):
    edit("m.data", "valid=valid.txt", "")
    shutil.copy("train/0.png", "train/2.png")

    assert [(d.code, d.line, d.severity) for d in found(*files)] == [("C001", 3, "note")]


def test_an_upright_exif_tag_is_healthy(files):
    write("train/1.png", turned_picture(1))

    assert found(*files) == []


def test_no_picture_is_opened_for_other_rules_or_for_a_report(files, monkeypatch):
    opened = counted(monkeypatch, survey, "look_at")

    darkcli.check(*files, ignore="P,A,C")
    darkcli.check(*files, select="H,D")
    darkcli.report(darkcli.load("m.cfg", random_weights=True), "m.html", data="m.data")

    assert opened == []


def test_cfgs_that_share_a_data_file_share_the_work(files, monkeypatch):
    opened = counted(monkeypatch, survey, "look_at")
    shutil.copy("m.cfg", "one.cfg")
    os.rename("m.cfg", "two.cfg")

    result = darkcli.check(".")

    assert [model.pictures for model in result.checked] == [5, 5]
    assert len(opened) == 5


def test_each_list_has_its_progress(files):
    seen = []
    with watched_by(lambda items, what: seen.append((what, len(items))) or items):
        found(*files)

    assert seen == [("comparing pictures", 5), ("checking train.txt", 3), ("checking valid.txt", 2)]


def test_files_over_the_limits_are_said_to_be_unchecked(files, monkeypatch):
    monkeypatch.setattr(list_file, "MAX_LIST_LINES", 2)
    write("valid/1.txt", GOOD * 60_000)

    notes = found(*files)

    assert [(d.code, d.severity) for d in notes] == [("P001", "note"), ("P206", "note")]
    assert all("was not checked" in d.message for d in notes)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes with names")
def test_pipes_and_folders_in_place_of_files_are_not_waited_for(files):
    for path in ("train/0.png", "train/1.txt", "train/2.txt"):
        os.remove(path)
    os.mkfifo("train/0.png")
    os.mkfifo("train/1.txt")
    os.mkdir("train/2.txt")

    assert codes(*files) == ["P201", "P206"]


def test_a_bare_cfg_loads_neither_numpy_nor_pillow(files):
    script = "import darkcli, sys; darkcli.check('m.cfg'); print({'numpy', 'PIL'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_hints_for_a_moved_project_all_count_from_one_folder(here):
    write("p/train/0.png", picture(1))
    write("p/train/0.txt", GOOD)
    write("p/train.txt", "/home/ann/nn/train/0.png\n")
    write("p/m.data", "train=/home/ann/nn/train.txt\n")

    in_data, in_list = (found("p/m.data", select=code) for code in ("D102", "P201"))

    assert any("train=p/train.txt, which works from the current" in d.hint for d in in_data)
    assert "but p/train/0.png does" in in_list[0].message
    assert "work from the current folder" in in_list[0].hint
