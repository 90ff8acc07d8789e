import io
import json
from pathlib import Path

import numpy as np
import pytest
from support import write_model

import darkcli as library


def test_statistics_describe_the_dump(darkcli, detector):
    result = json.loads(darkcli("forward", "picture.png", "--dump", "d.npz", "--json").stdout)
    darkcli("preprocess", "picture.png", "-o", "x.npy")
    with np.load("d.npz") as dump:
        assert dump.files == ["input", *(f"layer_{i:03}" for i in range(9)), "meta"]
        np.testing.assert_array_equal(dump["input"], np.load("x.npy"), strict=True)
        about = {"input": "picture.png", "cfg": "tiny.cfg", "weights": "tiny.weights"}
        assert json.loads(str(dump["meta"])) == {"format": 1, **about, "dialect": "alexeyab"}
        for row in result["layers"]:
            y = dump[f"layer_{row['index']:03}"]
            assert (list(y.shape), y.dtype) == (row["output"], np.float32)
            found = [row[key] for key in ("min", "max", "mean", "std", "zeros")]
            assert found == pytest.approx([y.min(), y.max(), y.mean(), y.std(), 0], abs=1e-5)


def test_a_leading_axis_is_a_sequence_for_a_recurrent_network(darkcli, rng):
    model = library.load(write_model("m", "[net] inputs=4 [gru] output=3"))
    np.save("x.npy", steps := rng.random((5, 4), np.float32))
    darkcli("forward", "x.npy", "--dump", "d.npz", "-o", "y.npy")
    expected = np.stack([model.forward(step)[0] for step in steps])
    np.testing.assert_array_equal(np.load("d.npz")["layer_000"], expected, strict=True)
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)
    first, second = darkcli("forward", "x.npy", "x.npy", "--json").stdout.splitlines()
    assert first == second  # each input starts afresh


def test_one_array_needs_one_layer(darkcli, detector):
    assert "layers 3 and 8" in darkcli("forward", "picture.png", "-o", "y.npy", status=2).stderr
    darkcli("forward", "picture.png", "-o", "y.npy", "--layers", "1")
    picture = Path("picture.png").read_bytes()
    piped = darkcli("forward", "-", "-o", "-", "--until", "1", input=picture).stdout_bytes
    np.testing.assert_array_equal(np.load(io.BytesIO(piped)), np.load("y.npy"))
    assert np.load("y.npy").shape == (8, 8, 8)
    assert (
        "single input" in darkcli("forward", *["picture.png"] * 2, "--dump=d.npz", status=2).stderr
    )


def test_the_first_nan_is_found_even_in_a_hidden_layer(darkcli, detector):
    slot = next(
        s
        for s in library.read_network(detector).slots
        if s[:1] == (1,) and s.param.name == "variance"
    )
    with open("tiny.weights", "r+b") as file:
        file.seek(20 + 4 * slot.offset)
        file.write(np.float32(-1).tobytes())
    result = darkcli("forward", "picture.png", "--layers", "2", "--json")
    document = json.loads(result.stdout)
    assert document["first_nonfinite"] == 1 and "NaN or infinity is layer 1" in result.stderr
    assert (document["layers"][0]["nan"], document["layers"][0]["mean"]) == (14 * 64, None)


def test_time_accounts_for_every_layer(darkcli, detector):
    result = json.loads(darkcli("forward", "picture.png", "--time", "--threads=1", "--json").stdout)
    assert sum(row["time_share"] for row in result["layers"]) == pytest.approx(1)
    first = result["layers"][0]
    assert first["gflops_per_second"] * first["ms"] * 1e6 == pytest.approx(2 * 27 * 8 * 256)
    assert "GFLOP/s" in darkcli("forward", "picture.png", "--time").stdout


def test_memory_is_planned_before_it_is_taken(darkcli, detector):
    assert (
        "--max-memory allows"
        in darkcli("forward", "picture.png", "--max-memory=9kB", status=2).stderr
    )
    for command in ("forward", "detect", "preprocess -o x.npy"):
        result = darkcli(*command.split(), "picture.png", "--size", "4000000", status=2)
        assert "of memory" in result.stderr
