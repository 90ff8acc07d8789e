"""Each command that `check` gives runs as it is pasted, and its result is free of the fault."""

import json
import shlex
from pathlib import Path

import pytest
from support import TINY_DETECTOR, write_cfg, write_model
from support.file_examples import FILE_EXAMPLES, write_project
from support.label_examples import BOM, GOOD, edit, write, write_labelled_project
from support.rule_examples import EXAMPLES, bytes_of


def findings(darkcli, *args):
    return json.loads(darkcli("check", *args, "--json", status=None).stdout)["diagnostics"]


def paste(darkcli, command):
    """Returns the folder that it wrote, if any."""
    program, *words = shlex.split(command)
    assert program == "darkcli"
    result = darkcli(*words, status=None)
    assert result.exit_code in ((0, 1) if "--fix" in words else (0,)), result.output
    return Path(words[-1]) if "-o" in words else None


def targeting(example):
    return ["--target", example.target] if example.target else []


def test_every_command_for_a_cfg_cures_its_fault(darkcli):
    cured = set()
    for number, example in enumerate(EXAMPLES):
        cfg = f"it's {number}.cfg"
        Path(cfg).write_bytes(bytes_of(example.cfg))
        flags = ["--select", example.code, *targeting(example)]
        before = findings(darkcli, cfg, *flags)
        if commands := [d["command"] for d in before if d["command"]]:
            folder = paste(darkcli, commands[0]) or Path()
            assert len(findings(darkcli, folder / cfg, *flags)) <= len(before) - len(commands)
            cured.add(example.code)

    assert cured >= {"T101", "H001", "H009", "F003", "L003", "L005", "L006", "I001", "I002"}


@pytest.mark.parametrize("code", ["L007", "L009", "I005", "H011", "W108"])
def test_a_command_that_needs_the_other_files(darkcli, code):
    example, files = next(e for e in FILE_EXAMPLES if e.code == code), write_project()
    Path(example.file).write_bytes(example.spoil(Path(example.file).read_bytes()))
    flags = ["--select", code, "--gpu", "2GB", *targeting(example)]

    folder = paste(darkcli, findings(darkcli, *files, *flags)[0]["command"])

    assert findings(darkcli, *folder.glob("m.[cw]*"), "m.data", *flags) == []


def test_one_command_cures_all_the_settings_of_a_cfg(darkcli):
    net = "[net] batch=64 subdivisions=24 max_batches=100 policy=steps steps=400 scales=.1"
    write_cfg("a.cfg", TINY_DETECTOR.replace("[net]", net))
    write("a-fixed/a.cfg", "mine")

    (command,) = {d["command"] for d in findings(darkcli, "a.cfg")}

    assert f"to fix L001 and L004: {command}\n" in darkcli("check", "a.cfg").stdout
    assert findings(darkcli, paste(darkcli, command)) == []
    assert Path("a-fixed/a.cfg").read_text() == "mine"


def test_the_fix_command_keeps_the_weights_that_decide(darkcli):
    write_model("a", TINY_DETECTOR)
    right = Path("a.cfg").read_text()
    edit("a.cfg", "classes=2", "classes=3")

    paste(darkcli, findings(darkcli, ".")[0]["command"])

    assert Path("a.cfg").read_text() == right


def test_a_cfg_from_a_stream_has_no_command(darkcli):
    text = write_cfg("a.cfg", TINY_DETECTOR.replace("[net]", "[net] batch=8 subdivisions=3"))

    result = darkcli("check", "--cfg", "-", "--json", input=text.read_text())

    assert [d["command"] for d in json.loads(result.stdout)["diagnostics"]] == [None]


def test_one_clean_copy_cures_a_neglected_data_set(darkcli):
    files = write_labelled_project()
    write("train/0.txt", BOM + GOOD)
    write("train/1.txt", GOOD + GOOD + "1 .2 .2 .2 .2\n")
    write("m.names", BOM + "cat\ndog\n")
    edit("valid.txt", "valid/", "/content/valid/")
    edit("m.data", "train=", "train=/content/")

    found = findings(darkcli, *files)

    assert {d["code"] for d in found} == {"A001", "A107", "N105", "P201", "D102"}
    assert {d["command"] for d in found} == {"darkcli dataset m.data -o m-clean"}
    assert "`darkcli dataset m.data -o m-clean`" in darkcli("check", *files).stdout
    folder = paste(darkcli, found[0]["command"])
    assert findings(darkcli, "m.cfg", folder / "obj.data") == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: write("train/1.txt", "1 80 60 30 24\n"),
        lambda: write("train/1.txt", "1 .5 .5 .2\n"),
        lambda: edit("valid.txt", "valid/", "/gone/for/good-"),
        lambda: edit("m.data", "valid.txt", "gone.txt"),
    ],
)
def test_no_copy_is_the_command_while_it_would_be_refused(darkcli, spoil):
    files = write_labelled_project()
    write("train/0.txt", BOM + GOOD)
    spoil()

    assert {d["command"] for d in findings(darkcli, *files)} == {None}
    darkcli("dataset", "m.data", "-o", "clean", status=2)


@pytest.mark.parametrize("valid", ["train.txt", "leaky.txt"])
def test_the_copy_of_a_data_set_that_leaks_is_split_anew(darkcli, valid):
    files = write_labelled_project(train=10)
    write("train/0.txt", BOM + GOOD)
    write("leaky.txt", "valid/0.png\ntrain/1.png\n")
    edit("m.data", "valid.txt", valid)

    (command,) = {d["command"] for d in findings(darkcli, *files)}

    assert findings(darkcli, "m.cfg", paste(darkcli, command) / "obj.data") == []


def test_no_copy_is_the_command_if_it_would_lose_the_pictures_that_moved(darkcli):
    files = write_labelled_project()
    write("train/0.txt", BOM + GOOD)
    edit("train.txt", "train/1", "/content/train/1")

    found = findings(darkcli, *files)

    assert [(d["code"], d["command"]) for d in found] == [("A001", None), ("P201", None)]
