import json
import re
from pathlib import Path

import pytest
from support import ROOT
from support.file_examples import FILE_EXAMPLES, write_project
from support.label_examples import LABEL_EXAMPLES
from support.rule_examples import BRANCH, CONV, DETECTOR, EXAMPLES, NET, YOLO, bytes_of, lines_of

import darkcli
from darkcli import read_network
from darkcli.darknet.bundled import FOLDER
from darkcli.darknet.cfg.document import parse_document, read_document
from darkcli.darknet.dialects import FORK_NAMES
from darkcli.darknet.misreadings import misreadings
from darkcli.darknet.network import network_of
from darkcli.tools.check.registry import rules
from darkcli.tools.check.subject import Setting, check_document

FAULTS = ROOT / "tests" / "data" / "faults"
FORKS = {name: fork for fork, name in FORK_NAMES.items()}


def check(short, target=None):
    return check_document(parse_document(bytes_of(short)), Setting(target=FORKS.get(target)))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.code)
def test_rule_fires_on_exactly_the_marked_lines(example):
    marked = [n for n, line in enumerate(lines_of(example.cfg), 1) if line.startswith("!")]
    found = [d for d in check(example.cfg, example.target) if d.code == example.code]

    assert marked
    assert [d.line for d in found] == marked
    assert any(example.says in f"{d.message} {d.hint}" for d in found), found


@pytest.mark.parametrize("example", FILE_EXAMPLES, ids=lambda example: example.code)
def test_a_rule_about_other_files_fires_once_they_are_spoilt(here, example):
    files = write_project()
    assert darkcli.check(*files).diagnostics == []
    Path(example.file).write_bytes(example.spoil(Path(example.file).read_bytes()))

    options = {"target": example.target, "gpu": example.gpu}
    found = darkcli.check(*files, **options, select=example.code).diagnostics

    assert {d.file for d in found} == {example.blamed or example.file}
    assert example.says in found[0].message


def test_every_rule_has_an_example_and_is_documented():
    assert {rule.code for rule in rules()} == {
        e.code for e in (*EXAMPLES, *FILE_EXAMPLES, *LABEL_EXAMPLES)
    }
    assert all(rule.paragraphs[0].endswith(".") for rule in rules())


@pytest.mark.parametrize(
    "case", json.loads((FAULTS / "index.json").read_text()), ids=lambda case: case["file"]
)
def test_a_reported_fault_gives_one_finding(case):
    found = check_document(read_document(FAULTS / case["file"]))

    if case["severity"] == "none":
        assert found == []
    else:
        (only,) = found
        assert only.severity == case["severity"]
        assert only.line in case["lines"]
        numbers = re.findall(r"\d+(?:\.\d+)?", case["says"])
        assert set(numbers[:2]) <= set(re.findall(r"\d+(?:\.\d+)?", f"{only.message} {only.hint}"))


def test_one_run_finds_independent_faults_and_no_echoes():
    cfg = (
        f"{NET} batch=10 !subdivisions=4 {CONV} !strid=2 [route] !layers=9 {CONV} groups=5 "
        "[convolutional] !filters=15 activation=linear [yolo] classes=2 num=2 anchors=4,5,6,8"
    )
    marked = [n for n, line in enumerate(lines_of(cfg), 1) if line.startswith("!")]

    assert [d.line for d in check(cfg)] == marked


def test_a_half_edited_cfg_is_told_about_every_head():
    head = "[convolutional] filters=85 activation=linear [yolo] anchors=4,5"
    found = check(f"{NET} {head} classes=3 {head} classes=80")

    assert [d.code for d in found] == ["H001", "H002"]
    assert not any(d.fixable for d in found)


@pytest.mark.parametrize("target", [None, *FORKS])
def test_a_plain_detector_suits_every_fork(target):
    assert check(f"{NET} {DETECTOR}", target) == []


@pytest.mark.parametrize(
    ("cfg", "target"),
    [
        (f"{NET} angle=0 {DETECTOR} max=300 jitter=.3 {BRANCH} {YOLO} max=300", None),
        (f"{NET} {DETECTOR} max=90 jitter=.6", "pjreddie"),
        (f"[net] width=32 height=32 channels=1 {DETECTOR}", "hank-ai"),
        (f"[net] width=32 height=32 channels=4 angle=7 {CONV} [avgpool] [softmax]", None),
    ],
)
def test_what_the_loaders_can_do_is_not_reported(cfg, target):
    assert [d for d in check(cfg, target) if d.code.startswith("I")] == []


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.cfg")), ids=lambda path: path.name)
def test_bundled_cfgs_are_quiet(path):
    assert {d.code for d in check_document(read_document(path))} <= {
        "H005"
    }  # true of the tiny ones
    assert misreadings(read_network(path)) == []


def test_published_cfgs_have_errors_only_where_they_are_broken(shared):
    found = {
        (path.stem, d.code)
        for path in shared.glob("networks/*/*.cfg")
        for d in check_document(read_document(path))
        if d.severity == "error"
    }
    shufflenets = {name for name, code in found if code == "T103"}

    assert all(name.startswith("gmayday1997") for name in shufflenets)
    assert {pair for pair in found if pair[1] != "T103"} == {("cspx-p7-mish", "H003")}


def test_misreadings_are_about_the_numbers_and_said_once():
    relu = "[convolutional] activation=leaky~#~note"
    cfg = f"{NET} mosiac=1 batch=1 batch=2 {relu} {relu} Filters=4 {DETECTOR} jiter=.3"
    first, second = misreadings(network_of(parse_document(bytes_of(cfg), "a.cfg")))

    assert first.startswith("a.cfg:9: ")
    assert first.endswith("uses relu instead (and on 1 more line)")
    assert second.startswith('a.cfg:12: "Filters"')
