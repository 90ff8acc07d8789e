"""The hank-ai dialect. Verdicts are recorded from that fork, or follow its darknet_cfg.cpp."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

import darkcli as library
from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.misreadings import misreadings
from darkcli.darknet.network import draft_network, network_of
from darkcli.tools.check.subject import Setting, check_document

RECORDED = json.loads((ROOT / "tests" / "data" / "hank-ai.json").read_text())
BASE = RECORDED[0]["cfg"]


def spelt(old, new):
    assert old in BASE
    return BASE.replace(old, new, 1)


def network(text, dialect="hank-ai"):
    return network_of(parse_document(text.encode()), dialect)


def findings(text, dialect="hank-ai"):
    return check_document(parse_document(text.encode()), Setting(dialect))


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_recorded_verdicts_and_shapes(darkcli, case):
    Path("m.cfg").write_bytes(case["cfg"].encode())
    darkcli("check", "m.cfg", "--target", "hank-ai", status=0 if case["loads"] else 1)
    if case["loads"]:
        for layer, shape in zip(network(case["cfg"]).layers, case["outputs"], strict=True):
            assert list(layer.shape) == shape or 0 in shape  # it records none for [dropout]


@pytest.mark.parametrize(
    "old, new, loads",
    [
        ("scales=.1,.1", "scales=1e-1,1e-1", True),
        ("scales=.1,.1", "scales=none", False),
        ("scales=.1,.1", "scales= # none", False),
        ("mask=0,1,2", "mask= # all", True),
        ("mask=0,1,2", "mask=-", False),
        ("mask=0,1,2", "mask=0,\xa01,\xa02", True),
        ("layers=-1,-2", "layers=last", False),
        ("pad=1", "pad=1\ngroups=#none", True),
        ("pad=1", "pad=1\nfoo= # none", False),
        ("pad=1", "pad=1\n;a=", True),
        ("pad=1", "pad=1\n;a= # b", False),
        ("pad=1", "pad\t=\t1\t", True),
        ("pad=1", "pad=true", False),
        ("pad=1", "\xa0pad=1", False),
        ("leaky", "leaky ; note", False),
        ("leaky", "leaky\xa0", False),
        ("leaky", "Leaky", False),
        ("=0.001", "=0.001f", False),
        ("=0.001", "=1" + "0" * 40, False),
        ("[maxpool]", "[maxpool] halves", True),
        ("[maxpool]", "[cost]\ntype=l1\n[route]\nlayers=-2\n[maxpool]", True),
        ("[net]", "\xa0\n[net]", True),
        ("num=3", "num=3\niou_thresh_kind=mse", True),
    ],
)
def test_other_spellings(old, new, loads):
    errors = [found for found in findings(spelt(old, new)) if found.severity == "error"]
    assert bool(errors) != loads, errors


@pytest.mark.parametrize(
    "old, new, layer, key, value",
    [
        ("=leaky", "=leaky # was mish", 0, "activation", "leaky"),
        ("batch_normalize", "batch _normalize", 0, "batch_normalize", 0),
        ("pad=1", "pad\npad=1", 0, "pad", 1),
        ("layers=-1,-2", "layers=-1 -2 # a, b", 2, "layers", (-1, -2)),
        ("mask=0,1,2", "mask=0;;1;2,-,7", 5, "mask", (0, 1, 2)),
        ("mask=0,1,2", "mask=all", 5, "mask", (0, 1, 2)),
        ("10,14, 23,27, 37,58", "(1e1,.5)", 5, "anchors", (1, 1, 0.5)),
        ("4800,5400", "4800.0,5400.0", None, "steps", (4800, 0, 5400, 0)),
        ("=6000", "=16777217", None, "max_batches", 2**24),
        ("=6000", "=6000.9", None, "max_batches", 6000),
    ],
)
def test_values(old, new, layer, key, value):
    read = network(spelt(old, new))
    assert (read.net if layer is None else read.layers[layer]).value(key) == value


@pytest.mark.parametrize(
    "old, new, dialect, phrases",
    [
        ("=leaky", "=leaky # a", "auto", ["hank-ai fork reads leaky", "pjreddie's", "uses relu"]),
        ("=-1,-2", "=-1,-2,", "auto", ["as -1,-2,0 by AlexeyAB's", "hank-ai fork reads -1,-2"]),
        ("=8", "=1 6", "auto", ["as 16 by AlexeyAB's", "hank-ai fork refuses"]),
        ("=8", "=1 6", "hank-ai", ["refuses the file", "pjreddie's forks read 16"]),
        ("=leaky", "=silu", "hank-ai", ["refuses the file", "use relu"]),
        ("batch_n", "batch _n", "hank-ai", ["skips this line", "forks read 1"]),
        ("pad=1", "pad\npad=1", "auto", ["uses its default", "hank-ai fork skips a bare pad"]),
    ],
)
def test_a_warning_says_how_each_fork_reads_the_line(old, new, dialect, phrases):
    said = misreadings(network(spelt(old, new), dialect))
    assert any(all(phrase in message for phrase in phrases) for message in said), said


def test_comments_change_neither_the_numbers_nor_the_warnings(detector):
    clean = library.load(detector).forward("picture.png")
    lines = detector.read_text().splitlines()
    detector.write_text("".join(f"{line} # 1, 2\n" for line in lines))

    model = library.load(detector, dialect="hank-ai")

    assert not misreadings(model.network)
    for index, output in model.forward("picture.png").items():
        np.testing.assert_array_equal(output, clean[index])


@pytest.mark.parametrize(
    "target, dialect, status",
    [("hank-ai", "alexeyab", 0), ("hank-ai", "hank-ai", 0), ("alexeyab", "hank-ai", 2)],
)
def test_the_target_decides_the_dialect(darkcli, target, dialect, status):
    Path("m.cfg").write_text(spelt("mask=0,1,2", "mask=0 1 2"))
    darkcli("check", "m.cfg", "--target", target, "--dialect", dialect, status=status)


@pytest.mark.parametrize(
    "key, after",
    [
        ("thresh=.3", "num=3"),
        ("nms_threshold=.4", "num=3"),
        ("activation=leaky", "layers=-1,-2"),
    ],
)
def test_keys_that_opencv_reads_are_not_to_be_deleted(key, after):
    (found,) = (f for f in findings(spelt(after, f"{after}\n{key}"), "auto") if f.code == "K001")
    assert "OpenCV" in found.hint and "delete" not in found.hint


@given(st.sampled_from(range(BASE.count("\n"))), st.text("0129-+.e,;#= \t\xa0[]a", max_size=9))
def test_any_value_can_be_judged(line, text):
    lines = BASE.split("\n")
    lines[line] = "".join(lines[line].partition("=")[:2]) + text
    document = parse_document("\n".join(lines).encode())
    assert bytes(draft_network(document, "hank-ai").document) == bytes(document)
    for dialect in ("hank-ai", "alexeyab", "pjreddie"):
        assert all(found.message for found in check_document(document, Setting(dialect)))
