"""Weights as arrays that can be edited, saved, loaded as a model, and kept in an .npz."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT, SHAPES, write_cfg

from darkcli import DarkcliError, load, read_weights

HEADER = struct.pack("<iiiQ", 0, 2, 5, 640)


@pytest.fixture
def line(here):
    """y = 3 x0 + 4 x1 + 10"""
    write_cfg("m.cfg", "[net] inputs=2 [connected] output=1 activation=linear")
    Path("m.weights").write_bytes(HEADER + struct.pack("<3f", 10, 3, 4))
    return read_weights("m.cfg", "m.weights")


def y(model):
    return model.forward([1, 0.5])[0].flat[0]


def test_edits_reach_the_file_and_a_new_model_but_no_old_one(line):
    before = load("m.cfg", line)
    line[0]["biases"][:] = 0
    line[0]["weights"] *= 2
    line.seen = 0
    line.save("edited.weights")
    wanted = struct.pack("<iiiQ3f", 0, 2, 5, 0, 0, 6, 8)
    assert Path("edited.weights").read_bytes() == wanted
    assert [y(m) for m in (before, load(line), load("m.cfg", "edited.weights"))] == [15, 10, 10]


def test_loading_folds_batch_norm_in_a_copy(detector):
    weights = read_weights("tiny.weights")
    assert list(weights) == [0, 1, 2, 7]
    assert list(weights[0]) == ["biases", "scales", "mean", "variance", "weights"]
    assert load(weights).detect("picture.png") == load(detector).detect("picture.png")
    weights.save("same.weights")
    assert Path("same.weights").read_bytes() == Path("tiny.weights").read_bytes()


def test_what_does_not_fit_is_refused(line):
    with pytest.raises(KeyError, match="layers 0 have"):
        line[1]
    with pytest.raises(KeyError, match="biases and weights"):
        line[0]["bias"] = 0
    with pytest.raises(DarkcliError, match="must be 1x2"):
        line[0]["weights"] = [1, 2, 3]
    write_cfg("wide.cfg", "[net] inputs=3 [connected] output=1")
    with pytest.raises(DarkcliError, match="weights of layer 0 are 1x2, not 1x3"):
        load("wide.cfg", line)


@pytest.mark.parametrize(
    "header", [HEADER, struct.pack("<iiiI", 0, 1, 0, 7), struct.pack("<iiiQ", 0, 1002, 0, 2**40)]
)
def test_an_archive_becomes_the_same_weights_file_again(darkcli, header):
    layers = "[conv] filters=3 flipped=1 [conn] output=2"
    write_cfg("m.cfg", f"[net] width=2 height=2 channels=2 {layers}")
    data = header + np.arange(9 + 26, dtype="<f4").tobytes()
    Path("m.weights").write_bytes(data)
    darkcli("export", "m.weights", "-o", "arrays.npz")
    darkcli("export", "m.cfg", "arrays.npz", "-o", "back.weights")
    assert Path("back.weights").read_bytes() == data


def test_the_first_releases_archive_becomes_its_weights_file(here):
    read_weights(SHAPES / "shapes.cfg", ROOT / "tests/contract/45e6cdf/parameters.npz").save("x")
    assert Path("x").read_bytes() == (SHAPES / "backup/shapes_final.weights").read_bytes()


def test_a_backbone_stays_one(darkcli, detector):
    darkcli("export", "-o", "tiny.conv.2")
    read_weights(detector, "tiny.conv.2").save("cut.npz")
    assert list(read_weights(detector, "cut.npz")) == [0, 1]
    darkcli("export", "cut.npz", "-o", "back.conv.2")
    assert Path("back.conv.2").read_bytes() == Path("tiny.conv.2").read_bytes()
    assert (
        "lack the biases of layer 2" in darkcli("detect", "cut.npz", "picture.png", status=2).stderr
    )


def test_an_archive_from_numpy_needs_no_meta(line):
    np.savez("own.npz", **{"layer_000.biases": [1.0], "layer_000.weights": [[2, 2]]})
    assert y(load("m.cfg", "own.npz")) == 4


@pytest.mark.parametrize(
    "arrays, says",
    [
        ({"layer_000": [1]}, "not named like"),
        ({"layer_000.biases": [1]}, "lack the weights of layer 0"),
        ({"layer_005.biases": [1]}, "layer 5, which takes no such array"),
        ({"meta": json.dumps({"format": 1, "seen": -1})}, "count of images"),
        ({"meta": json.dumps({"format": 1, "version": "9999999999.0.0"})}, "version"),
    ],
)
def test_a_wrong_archive_is_explained(line, arrays, says):
    np.savez("own.npz", **arrays)
    with pytest.raises(DarkcliError, match=says):
        load("m.cfg", "own.npz")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(0, 1200), noise=st.binary(max_size=8))
def test_a_damaged_archive_gives_the_right_weights_or_a_message(line, place, noise):
    line.save("m.npz")
    data = Path("m.npz").read_bytes()
    Path("m.npz").write_bytes(data[:place] + noise + data[place + len(noise) :])
    try:
        assert y(load("m.cfg", "m.npz")) == 15
    except DarkcliError as error:
        assert error.file == "m.npz"
