import json
import struct
from pathlib import Path

import numpy as np
import pytest
from support import TINY_CLASSIFIER, TINY_DETECTOR, write_cfg, write_model

from darkcli import read_network
from darkcli.darknet.weights_file import PUBLISHED, Header, explain_misfit

# Floats in the convolutions of TINY_DETECTOR: layers 0, 1, 2 and 7.
FLOATS = [4 * 8 + 8 * 27, 4 * 8 + 8 * 72, 14 + 14 * 8, 14 + 14 * 16]
DENSE = "[net] width=32 height=32 channels=1 [conv] filters=2 [connected] output=3"


def findings(darkcli, *files):
    result = darkcli("check", *files, "--json", status=None)
    found = json.loads(result.stdout)["diagnostics"]
    assert result.exit_code == any(d["severity"] == "error" for d in found)
    return [(d["code"], d["severity"], d["message"]) for d in found]


def misfit_of(cfg, trained_as):
    size = read_network(write_cfg("trained.cfg", trained_as)).weights_bytes
    return explain_misfit(read_network(write_cfg("a.cfg", cfg)), Header(), size - 20)


def overwrite(offset, values):
    with open("tiny.weights", "r+b") as file:
        file.seek(20 + 4 * offset)
        file.write(np.asarray(values, "<f4").tobytes())


def test_sound_weights_give_nothing(darkcli, detector):
    assert Path("tiny.weights").stat().st_size == 20 + 4 * sum(FLOATS)
    assert findings(darkcli, "tiny.weights", "tiny.cfg", "tiny.names") == []


@pytest.mark.parametrize(
    ("cfg", "old", "new", "says", "usable"),
    [
        (TINY_DETECTOR, "filters=14", "filters=170", "if classes=80", 2),
        (TINY_DETECTOR, "filters=14", "filters=12", "if classes=1", 2),
        (TINY_CLASSIFIER, "filters=6", "filters=4", "has 4 outputs", 2),
        (TINY_DETECTOR, "channels=3", "channels=1", "if channels=1", 0),
        (TINY_CLASSIFIER, "batch_normalize=1", "", "layer 0 had batch_normalize=0", 0),
        (TINY_CLASSIFIER, "filters=6", "filters=6 batch_normalize=1", "batch_normalize=1", 2),
        (TINY_DETECTOR, "batch_normalize=1", "", "no layer had batch_normalize", 0),
        (DENSE, "=32", "=28", "the input is 28x28", 1),
        (DENSE.replace("filters=2", "filters=2 dontload=1"), "dontload=1", "", "complete", 0),
        (TINY_DETECTOR.replace("leaky", "leaky dontloadscales=1"), "dontloads", "x", "complete", 0),
        (TINY_DETECTOR, "size=3", "size=7", "too long", 0),
    ],
)
def test_a_size_is_explained_and_no_shifted_layer_is_vouched_for(here, cfg, old, new, says, usable):
    misfit = misfit_of(cfg, cfg.replace(old, new))

    assert says in f"{misfit.message} {misfit.hint}"
    assert misfit.usable == usable


def test_a_backbone_that_has_another_explanation_is_trusted_only_so_far(here):
    cfg = "[net] width=8 height=8 channels=2 [conv] filters=2 batch_normalize=1 [conv] filters=2"
    misfit = misfit_of(cfg, cfg.replace("batch_normalize=1", ""))

    assert misfit.backbone
    assert misfit.usable == 0


@pytest.mark.parametrize(
    ("header", "extra"), [(Header(0, 1, 0, 9, 16), 4), (Header(seen=2**60), -4)]
)
def test_a_header_of_the_wrong_length(detector, header, extra):
    misfit = explain_misfit(read_network(detector), header, 4 * sum(FLOATS) + extra)

    assert f"its header has {header.size + extra} bytes" in misfit.message
    assert misfit.usable == 0


def test_published_sizes_are_darknets(shared):
    for payload, name in PUBLISHED.items():
        recorded = json.loads((shared / "networks" / "alexeyab" / f"{name}.json").read_text())
        assert recorded["weights_bytes"] == payload + 20


def test_the_tiny_models_weights_are_not_taken_for_a_partial_download():
    misfit = explain_misfit(read_network("yolov3.cfg"), Header(), 35434956 - 20)

    assert "yolov3-tiny.cfg" in misfit.message
    assert misfit.usable == 0


def test_a_cut_file_is_explained_alike_by_check_and_forward(darkcli, detector):
    data = Path("tiny.weights").read_bytes()
    Path("tiny.weights").write_bytes(data[: 20 + 4 * FLOATS[0] + FLOATS[1] + 1])
    says = "cut short inside layer 1, of which 25% is present"

    ((code, severity, message),) = findings(darkcli, "tiny.cfg", "tiny.weights")

    assert (code, severity) == ("W101", "error")
    assert says in message
    assert says in darkcli("forward", "tiny.cfg", "picture.png", status=2).stderr
    darkcli("forward", "tiny.cfg", "picture.png", "--until", 0)


def test_a_backbone_is_a_note_unless_its_values_are_out_of_step(darkcli, detector):
    data = Path("tiny.weights").read_bytes()
    Path("tiny.weights").write_bytes(data[: 20 + 4 * sum(FLOATS[:2])])

    ((code, severity, message),) = findings(darkcli, "tiny.cfg", "tiny.weights")
    assert (code, severity) == ("W102", "note")
    assert "backbone only, layers 0 to 1" in message

    overwrite(24, [-1])
    ((code, _, message),) = findings(darkcli, "tiny.cfg", "tiny.weights")
    assert code == "W101"
    assert "another network" in message


@pytest.mark.parametrize(
    ("offset", "values", "code", "says"),
    [
        (FLOATS[0] + 40, [np.nan] * 2, "W103", "2 NaNs in layer 1"),
        (0, [-np.inf], "W103", "1 infinite value in layer 0, first among the biases"),
        (FLOATS[0] + 24, [-0.5], "W104", "negative variance in layer 1"),
        (sum(FLOATS[:2]), [0] * sum(FLOATS[2:]), "W105", "weights of layers 2 and 7"),
        (8, [0] * 8, "W105", "scales of layer 0"),
    ],
)
def test_bad_values(darkcli, detector, offset, values, code, says):
    overwrite(offset, values)

    (found,) = findings(darkcli, "tiny.cfg", "tiny.weights")

    assert found[0] == code
    assert says in found[2]


def test_a_variance_just_below_zero_is_harmless(darkcli, detector):
    overwrite(24, [-7e-44])

    assert findings(darkcli, "tiny.cfg", "tiny.weights") == []


@pytest.mark.parametrize(("seen", "codes"), [(6399, []), (6400, ["W106"])])
def test_seen_against_max_batches(darkcli, seen, codes):
    write_model("a", TINY_DETECTOR.replace("[net]", "[net] batch=64 max_batches=100"))
    with open("a.weights", "r+b") as file:
        file.write(struct.pack("<iiiQ", 0, 2, 5, seen))

    assert [found[0] for found in findings(darkcli, "a.cfg", "a.weights")] == codes


@pytest.mark.parametrize(
    ("data", "code", "says"),
    [
        (b"", "W001", "empty"),
        (b"\n<!DOCTYPE html><html>Quota exceeded", "W001", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "W001", "Git LFS pointer"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl", "W001", "PyTorch"),
        (b"PK\x03\x04" + bytes(60), "W001", "zip"),
        (b"Not Found, and then some", "W107", "no Darknet writes"),
    ],
)
def test_other_files_under_that_name_need_no_cfg(darkcli, data, code, says):
    Path("a.weights").write_bytes(data)

    (found,) = findings(darkcli, "a.weights")

    assert found[0] == code
    assert says in found[2]


def test_trained_models_have_no_errors(darkcli, shared):
    found = findings(darkcli, shared / "trained")

    assert {code for code, _, _ in found if code[0] in "WN"} == {"W102", "W106"}


@pytest.mark.parametrize("first", [0.0, 0.5, -0.5])
def test_weights_without_a_header_give_one_finding(darkcli, detector, first):
    overwrite(0, [first] * 5)
    Path("tiny.weights").write_bytes(Path("tiny.weights").read_bytes()[20:])

    ((code, _, message),) = findings(darkcli, "tiny.cfg", "tiny.weights")

    assert code == "W101"
    assert "no header" in message


def test_a_file_cut_by_the_length_of_a_header_still_has_one(detector):
    misfit = explain_misfit(read_network(detector), Header(), 4 * sum(FLOATS) - 20)

    assert "cut short" in misfit.message


@pytest.mark.parametrize(
    ("name", "layers", "expected"),
    [
        ("a.weights", 4, []),
        ("a.conv.2", 2, [("warning", "--complete")]),
        ("a.weights", 2, [("error", "--complete")]),
        ("a.backup", 4, [("warning", "rename")]),
        ("a.WEIGHTS", 4, [("warning", "rename")]),
    ],
)
def test_hank_ai_takes_only_whole_files_named_weights(darkcli, detector, name, layers, expected):
    Path(name).write_bytes(Path("tiny.weights").read_bytes()[: 20 + 4 * sum(FLOATS[:layers])])

    result = darkcli("check", "tiny.cfg", name, "--target", "hank-ai", "--json", status=None)
    found = json.loads(result.stdout)["diagnostics"]

    assert [(d["code"], d["severity"]) for d in found] == [("W108", s) for s, _ in expected]
    assert all(cure in d["hint"] for d, (_, cure) in zip(found, expected))
