import json
from pathlib import Path

import pytest
from support import ROOT, TINY_DETECTOR, cfg_text, write_model
from support.rule_examples import CONV, EXAMPLES, NET, bytes_of

FAULTS = ROOT / "tests" / "data" / "faults"
MENDED = {
    "filters-before-yolo.cfg": (b"filters=255", b"filters=21"),
    "filters-before-region.cfg": (b"filters=75", b"filters=21"),
    "filters-counted-from-num.cfg": (b"filters=42", b"filters=21"),
    "classes-edited-in-one-head.cfg": (b"classes=80", b"classes=2"),
    "comment-after-section-header.cfg": (b"[convolutional] # 1", b"# 1\n[convolutional]"),
    "utf8-bom.cfg": (b"\xef\xbb\xbf", b""),
}
RIGHT = cfg_text(TINY_DETECTOR)


def diagnostics(darkcli, *args):
    """What `check a.cfg` finds. It may well find errors, but it must run."""
    result = darkcli("check", "a.cfg", "--json", *args, status=None)
    assert result.exit_code in (0, 1), result.output
    return json.loads(result.stdout)["diagnostics"]


@pytest.mark.parametrize("path", sorted(FAULTS.glob("*.cfg")), ids=lambda path: path.name)
def test_fix_changes_only_what_is_certain(darkcli, path):
    before = expected = path.read_bytes()
    if path.name in MENDED:
        expected = before.replace(*MENDED[path.name])
    elif path.name == "utf16-encoding.cfg":
        expected = before.decode("utf-16").encode()
    Path("a.cfg").write_bytes(before)

    errors = [d for d in diagnostics(darkcli, "--fix") if d["severity"] == "error"]

    assert Path("a.cfg").read_bytes() == expected
    if path.name in (*MENDED, "utf16-encoding.cfg"):
        assert expected != before and errors == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.code)
def test_fix_does_what_is_called_fixable_and_no_more(darkcli, example):
    before = bytes_of(example.cfg)
    Path("a.cfg").write_bytes(before)
    target = ["--target", example.target] if example.target else []
    fixable = any(d["fixable"] for d in diagnostics(darkcli, *target))

    left = diagnostics(darkcli, "--fix", *target)
    once = Path("a.cfg").read_bytes()

    assert (once != before) == fixable
    assert not any(d["fixable"] for d in left)
    assert diagnostics(darkcli, "--fix", *target) == left
    assert Path("a.cfg").read_bytes() == once


@pytest.mark.parametrize("wrong", [("classes=2", "classes=3"), ("filters=14", "filters=170")])
def test_the_weights_decide_between_filters_and_classes(darkcli, wrong):
    write_model("a", TINY_DETECTOR).write_text(RIGHT.replace(*wrong))

    darkcli("check", "a.cfg", "a.weights", "--fix")

    assert Path("a.cfg").read_text() == RIGHT


@pytest.mark.parametrize("weights", ["beside", "of neither size", "a web page"])
def test_weights_that_do_not_decide_prevent_the_fix(darkcli, weights):
    wrong = RIGHT.replace("classes=2", "classes=3")
    write_model("a", TINY_DETECTOR).write_text(wrong)
    if weights != "beside":
        data = Path("a.weights").read_bytes()
        Path("a.weights").write_bytes(b"<html>" if weights == "a web page" else data + bytes(40))

    darkcli("check", "a.cfg", *["a.weights"] * (weights != "beside"), "--fix", status=1)

    assert Path("a.cfg").read_text() == wrong


def test_a_backbone_does_not_stand_in_the_way(darkcli):
    write_model("a", TINY_DETECTOR).write_text(RIGHT.replace("classes=2", "classes=3"))
    Path("a.conv.1").write_bytes(Path("a.weights").read_bytes()[: 20 + 4 * (8 * 27 + 4 * 8)])

    darkcli("check", "a.cfg", "a.conv.1", "--fix")

    assert Path("a.cfg").read_text().count("filters=16") == 2


def test_a_stock_class_count_needs_a_witness(darkcli):
    wrong = RIGHT.replace("classes=2", "classes=80")
    Path("a.cfg").write_text(wrong)
    Path("a.names").write_text("cat\ndog\n")

    darkcli("check", "a.cfg", "--fix", status=1)
    assert Path("a.cfg").read_text() == wrong
    darkcli("check", "a.cfg", "a.names", "--fix")
    assert Path("a.cfg").read_text() == RIGHT


@pytest.mark.parametrize("mask", ["mask=2", "mask=1,2,3"])
def test_filters_are_not_bent_to_suit_a_wrong_mask(darkcli, mask):
    wrong = RIGHT.replace("mask=2,3", mask)
    Path("a.cfg").write_text(wrong)

    assert "should probably give 2 anchors" in darkcli("check", "a.cfg", "--fix", status=1).stdout
    assert Path("a.cfg").read_text() == wrong


def test_endings_comments_and_odd_bytes_survive(darkcli):
    right = b"# caf\xe9\r\n" + RIGHT.replace("filters=14", "filters = 14  # head").encode()
    right = right.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n").rstrip()
    Path("a.cfg").write_bytes(right.replace(b"= 14", b"= 170"))

    darkcli("check", "a.cfg", "--fix")

    assert Path("a.cfg").read_bytes() == right


def test_one_fix_brings_the_next_to_light(darkcli):
    wrong = (
        RIGHT.replace("[yolo]", "[yollo]").replace("=14", "=170").replace("num=4", "num=4\nnum=4")
    )
    Path("a.cfg").write_bytes(wrong.replace("[yollo]", "[Yolo]").encode("utf-16"))
    Path("b.cfg").write_text(
        wrong.replace("yollo", "yolo").replace("convolutional", "convolutonal")
    )

    darkcli("check", ".", "--fix")

    assert Path("a.cfg").read_text() == Path("b.cfg").read_text() == RIGHT


def test_diff_and_ignored_rules_write_nothing(darkcli):
    before = bytes_of(f"{NET} {CONV} [Maxpool]")
    Path("a.cfg").write_bytes(before)

    patch = darkcli("check", "a.cfg", "--diff", "--fix", status=1).stdout
    darkcli("check", "a.cfg", "--fix", "--ignore", "T102")

    assert patch.startswith("--- a.cfg\n+++ a.cfg\n@@")
    assert patch.endswith("-[Maxpool]\n+[maxpool]\n")
    assert Path("a.cfg").read_bytes() == before


@pytest.mark.parametrize("mask", ["0,1,2,", "0 1 2", "0,,1,2", "0;1;2"])
def test_a_miscounted_mask_is_mended_and_not_the_filters(darkcli, mask):
    right = cfg_text(f"{NET} [conv] filters=21 [yolo] classes=2 num=3 mask=0,1,2")
    wrong = right.replace("0,1,2", mask)
    Path("a.cfg").write_text(wrong)

    darkcli("check", "a.cfg", "--fix", "--target", "hank-ai")
    assert Path("a.cfg").read_text() == wrong  # that fork reads it as it was meant
    darkcli("check", "a.cfg", "--fix")
    assert Path("a.cfg").read_text() == right


def test_a_miscounted_mask_that_loads_may_have_been_trained(darkcli):
    text = cfg_text(f"{NET} [conv] filters=28 [yolo] classes=2 num=3 mask=0,1,2,")
    Path("a.cfg").write_text(text)

    darkcli("check", "a.cfg", "--fix")

    assert Path("a.cfg").read_text() == text


@pytest.mark.parametrize(
    "line, mended",
    [("batch=+8", "batch=8"), ("batch=8 ; few", "batch=8 # few"), ("hue=1E-2", "hue=0.01")],
)
def test_numbers_are_spelt_for_hank_ai(darkcli, line, mended):
    text = cfg_text(f"{NET} LINE {CONV}")
    Path("a.cfg").write_text(text.replace("LINE", line))

    darkcli("check", "a.cfg", "--fix", "--target", "hank-ai")

    assert Path("a.cfg").read_text() == text.replace("LINE", mended)


def test_filters_are_never_fitted_to_a_miscounted_mask(darkcli, here):
    text = cfg_text(f"{NET} [conv] filters=21 [yolo] classes=2 num=3 mask=0,1,2,")
    Path("m.cfg").write_text(text)
    darkcli("check", "m.cfg", "--fix", "--select", "H001", status=1)
    assert Path("m.cfg").read_text() == text
